package catalog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
)

// stamped is a store that remembers when it was last written to.
type stamped struct {
	graph.Store
	written atomic.Int64
}

func (s *stamped) Commit(ctx context.Context, batch graph.Batch) error {
	defer func() { s.written.Store(time.Now().UnixNano()) }()
	return s.Store.Commit(ctx, batch)
}

// Changed is when this process last wrote to the catalog. What was found in it before then may be out of date.
func (c *Catalog) Changed() time.Time { return time.Unix(0, c.store.written.Load()) }
