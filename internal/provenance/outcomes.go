package provenance

import (
	"context"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// OutcomeFilter selects a page of outcomes.
type OutcomeFilter struct {
	// Steps selects the outcomes of steps instead of those of runs.
	Steps bool
	// Since is the earliest end to include. Zero is no bound.
	Since  time.Time
	Cursor string
	// Limit defaults to 100 and is capped at 1,000.
	Limit int
}

// Outcomes pages through closed traces in the order in which they ended, for offline use.
func (r *Recorder) Outcomes(ctx context.Context, filter OutcomeFilter) (o.Page[RunTrace], error) {
	order := orderRun
	if filter.Steps {
		order = orderStep
	}
	nodes, next, err := r.store.Find(ctx, graph.Query{
		Label: o.LabelTrace, From: order + timestamp(filter.Since), Before: order + "~",
		Cursor: filter.Cursor, Limit: min(filter.Limit, batchRecords),
	})
	page := o.Page[RunTrace]{Items: make([]RunTrace, len(nodes)), Next: next}
	for i, node := range nodes {
		page.Items[i] = readTrace(node)
	}
	return page, err
}
