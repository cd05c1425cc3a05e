package auth

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// CheckStanding refuses to act for a named token, verified at since, that has been
// revoked or has expired. A later token of the same name is another token.
func CheckStanding(ctx context.Context, store Store, who ontology.Principal, since time.Time) error {
	name, named := strings.CutPrefix(who.ID, "token:")
	if !named || who.ID == ontology.Home().ID {
		return nil
	}
	var token Token
	switch found, err := store.Item(ctx, tokenKind, name, &token); {
	case err != nil:
		return err
	case !found || token.CreatedAt.After(since):
		return unauthenticated("the token %s has been revoked", name)
	default:
		return token.checkExpiry()
	}
}
