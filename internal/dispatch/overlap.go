package dispatch

import (
	"iter"
	"slices"
	"strings"
)

// claim is a scope, and whose it is.
type claim struct{ owner, scope, folder string }

func claimsOf(owner string, scopes []string) (claims []claim) {
	for _, scope := range scopes {
		claims = append(claims, claim{owner, scope, folder(scope)})
	}
	return claims
}

// overlaps yields each claim that lies within the outermost claim of another owner.
// If any two owners' claims overlap, it yields at least one pair.
func overlaps(claims []claim) iter.Seq2[claim, claim] {
	return func(yield func(outer, inner claim) bool) {
		slices.SortStableFunc(claims, func(a, b claim) int { return strings.Compare(a.folder, b.folder) })
		outer := 0
		for i, inner := range claims {
			if !strings.HasPrefix(inner.folder, claims[outer].folder) {
				outer = i
			} else if inner.owner != claims[outer].owner && !yield(claims[outer], inner) {
				return
			}
		}
	}
}
