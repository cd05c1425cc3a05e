package ontology

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Joiners shape emoji and several scripts, so prose keeps them.
const Joiners = "\u200c\u200d"

// hides reports whether a terminal or a browser would obey r, or show nothing for it:
// controls, bidirectional marks, zero-width and tag characters, line separators.
func hides(r rune) bool {
	if r < 0x7f {
		return r < ' '
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point)
}

// Escape spells each hiding character that is not in keep as JSON would,
// so that a person sees all that a text holds.
func Escape(text, keep string) string {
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
