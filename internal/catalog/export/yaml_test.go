package export_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestYAMLReadsBackAsItsJSON(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", " ", "\n", "\t", "\r", "#", ": ", "-", "<<", "~", "0", "1e3", "true", "'", `"`, `\`, "\x7f", "\u0085", "\u0092", "\u2028", "\ufeff", "😀",
	})
	text := rapid.Custom(func(t *rapid.T) (joined string) {
		for _, piece := range rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces") {
			joined += piece
		}
		return joined
	})
	rapid.Check(t, func(t *rapid.T) {
		s := text.Draw(t, "text")
		want := ontology.JSON(map[string]any{"steps": []any{map[string]any{"task": s, "args": map[string]any{s: []any{s, 1.5, nil, true}}}}})
		written, err := export.YAML(want)
		require.NoError(t, err)
		doc, faults := document.Parse("f.yaml", []byte(written))
		require.Empty(t, faults, written)
		require.Equal(t, string(want), string(doc.JSON()), written)
	})
}
