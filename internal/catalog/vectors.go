package catalog

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	embedBatch = 32
	// maxEmbedded keeps a text inside the window of a small embedding model.
	maxEmbedded  = 900
	embedTimeout = 30 * time.Second
)

// embed gives nodes their vectors, and reports whether all got one. Vectors are
// optional: a node that gets none is still found by text, and Reindex tries again.
func (c *Catalog) embed(ctx context.Context, nodes []graph.Node) bool {
	if c.options.Embed == nil {
		return false
	}
	for chunk := range slices.Chunk(nodes, embedBatch) {
		texts := make([]string, len(chunk))
		for i, node := range chunk {
			texts[i] = strings.ReplaceAll(ontology.Slug(node.Text.Name), "_", " ") + ": " + node.Text.Description
		}
		vectors := c.vectors(ctx, embedTimeout, texts)
		if vectors == nil {
			return false
		}
		for i := range chunk {
			chunk[i].Vector, chunk[i].Props[propEmbedding] = vectors[i], c.options.EmbeddingModel
		}
	}
	return true
}

// vectors returns a vector for each text, or nil if the embedding route fails.
func (c *Catalog) vectors(ctx context.Context, timeout time.Duration, texts []string) [][]float32 {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for i := range texts {
		texts[i], _ = ontology.Clip(texts[i], maxEmbedded)
	}
	vectors, err := c.options.Embed(ctx, texts)
	if err != nil || len(vectors) != len(texts) {
		c.options.Log.Warn("the embedding route failed; using full text alone", "code", ontology.CodeOf(err))
		return nil
	}
	return vectors
}

// Reindex gives a vector to each entry that has none from the configured model.
func (c *Catalog) Reindex(ctx context.Context) error {
	if c.options.Embed == nil {
		return nil
	}
	for _, kind := range append([]Kind{KindTool}, storedKinds...) {
		query := graph.Query{Label: kind.label(), Where: graph.Props{propKind: string(kind)}, Whole: true}
		for more := true; more; more = query.Cursor != "" {
			var err error
			if query.Cursor, err = c.reindexPage(ctx, query); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Catalog) reindexPage(ctx context.Context, query graph.Query) (next string, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	nodes, next, err := c.store.Find(ctx, query)
	nodes = slices.DeleteFunc(nodes, func(node graph.Node) bool {
		return node.Vector != nil && node.Props.String(propEmbedding) == c.options.EmbeddingModel
	})
	if err != nil || len(nodes) == 0 {
		return next, err
	}
	if !c.embed(ctx, nodes) {
		return "", ontology.Failf(ontology.CodeModelUnavailable, "the embedding route gave no vectors")
	}
	return next, c.store.Commit(ctx, graph.Batch{Put: nodes})
}
