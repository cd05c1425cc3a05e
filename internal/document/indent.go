package document

import (
	"bytes"
	"encoding/json"
)

// Indent lays out a JSON object or list. Any other text, and JSON that is nested very deeply, stays as it is.
func Indent(text string) string {
	const maxDepth = 20 // indenting grows with the square of the depth
	var out bytes.Buffer
	if depth := nesting(text); depth == 0 || depth > maxDepth || json.Indent(&out, []byte(text), "", "  ") != nil {
		return text
	}
	return out.String()
}

// nesting is the greatest depth of brackets.
func nesting(text string) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest
}
