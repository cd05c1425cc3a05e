package cli

import (
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

var escape = ontology.Escape

// visible makes text from a model, a tool or a file safe to show. Its lines and tabs stay.
func visible(text string) string { return escape(text, "\n\t"+ontology.Joiners) }

// oneLine is visible for a table's cell: each run of white space becomes one space.
func oneLine(text string) string {
	return escape(strings.Join(strings.Fields(text), " "), ontology.Joiners)
}

// visibleJSON returns the same JSON value with no hiding character left unescaped.
func visibleJSON(encoded []byte) string { return escape(string(encoded), "\n") }
