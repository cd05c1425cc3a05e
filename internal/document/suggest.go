package document

import (
	"fmt"
	"strings"
)

// maxSuggested bounds the quadratic comparison. Longer words are not typos of a name.
const maxSuggested = 128

// Suggest returns ` (did you mean "x"?)` for the known word nearest to word, or
// "" when none is near. Among equals it takes the first in alphabetical order.
func Suggest(word string, known []string) string {
	if word == "" || len(word) > maxSuggested {
		return ""
	}
	word = strings.ToLower(word)
	near := max(1, len(word)/3)
	best, least := "", near+2
	for _, candidate := range known {
		lower, d := strings.ToLower(candidate), near+1
		if len(lower) <= len(word)+near && len(word) <= len(lower)+near {
			d = distance(word, lower)
		}
		if d > near {
			if min(len(word), len(lower)) < 4 || !strings.Contains(lower, word) && !strings.Contains(word, lower) {
				continue
			}
			d = near + 1
		}
		if d < least || d == least && candidate < best {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, last, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = last[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
