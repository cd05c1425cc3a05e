package cli

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// hides reports whether a terminal would obey r, or show nothing for it:
// controls, bidirectional marks, zero-width and tag characters, line separators.
func hides(r rune) bool {
	if r < 0x7f {
		return r < ' '
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point)
}

// escape spells each hiding character that is not in keep as JSON would.
func escape(text, keep string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if !hides(r) || strings.ContainsRune(keep, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// joiners shape emoji and several scripts, so prose keeps them.
const joiners = "\u200c\u200d"

// visible makes text from a model, a tool or a file safe to show. Its lines and tabs stay.
func visible(text string) string { return escape(text, "\n\t"+joiners) }

// oneLine is visible for a table's cell: each run of white space becomes one space.
func oneLine(text string) string { return escape(strings.Join(strings.Fields(text), " "), joiners) }

// visibleJSON returns the same JSON value with no hiding character left unescaped.
func visibleJSON(encoded []byte) string { return escape(string(encoded), "\n") }
