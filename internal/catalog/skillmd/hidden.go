package skillmd

import (
	"iter"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"

	"github.com/tidemark-run/tidemark/ontology"
)

// hiddenHeadings yields the offset of each line in a block that reads like a step's heading
// and is none to Markdown, with the end of a sentence that says why. Code and comments quote one on purpose.
func hiddenHeadings(block ast.Node, source []byte) iter.Seq2[int, string] {
	return func(yield func(offset int, why string) bool) {
		_ = ast.Walk(block, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
			if !entering || node.Type() == ast.TypeInline || quotes(node, source) {
				return ast.WalkContinue, nil
			}
			for _, segment := range node.Lines().Sliced(0, node.Lines().Len()) {
				start, end := lineAround(source, segment.Start)
				if line := string(source[start:end]); grammar().lookalike.MatchString(line) && !yield(start, whyHidden(node, line)) {
					return ast.WalkStop, nil
				}
			}
			return ast.WalkContinue, nil
		})
	}
}

// quotes reports whether a block is a comment, or code that ends where its author meant it to.
func quotes(node ast.Node, source []byte) bool {
	lines := node.Lines()
	closed := lines.Len() == 0 || lines.At(lines.Len()-1).Stop < len(source) // the closing line is not among them
	switch node := node.(type) {
	case *ast.HTMLBlock:
		return node.HTMLBlockType == ast.HTMLBlockType2 && closed
	case *ast.FencedCodeBlock:
		return closed
	}
	return node.Kind() == ast.KindCodeBlock
}

func whyHidden(node ast.Node, line string) string {
	switch node.Kind() {
	case ast.KindHTMLBlock:
		return ", because it belongs to the HTML above it: close that, and leave a blank line after it"
	case ast.KindFencedCodeBlock:
		return ", because the code fence above it is never closed"
	}
	characters := strings.Split(line, "")
	if at := slices.IndexFunc(characters, func(c string) bool { return ontology.Escape(c, "\t\n") != c }); at >= 0 {
		return ", because it holds the invisible character " + ontology.Escape(characters[at], "")
	}
	if line[0] == ' ' || line[0] == '\t' {
		return ", because it is indented"
	}
	return `: write it as "### Step N: title"`
}
