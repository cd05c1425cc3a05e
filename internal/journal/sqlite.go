package journal

import (
	"context"
	"time"

	"github.com/tidemark-run/tidemark/internal/sqlitefile"
)

// sqlite has one writer, so a transaction holds every row.
type sqlite struct{ file *sqlitefile.File }

// reader ignores cancellation: the queries are short, and database/sql spends a goroutine on every cancellable one.
func (s sqlite) reader(context.Context) querier { return bound{context.Background(), s.file} }
func (s sqlite) forUpdate() string              { return "" }
func (s sqlite) close() error                   { return s.file.Close() }

// pollEvery is long because one process owns the file, and its writes notify watchers.
func (s sqlite) pollEvery() time.Duration { return 5 * time.Second }

func (s sqlite) write(_ context.Context, fn func(querier) error) error {
	return s.file.Write(func() error { return fn(bound{context.Background(), s.file.Within}) })
}

func (s sqlite) writeSoon(_ context.Context, fn func(querier) error) error {
	return s.file.WriteSoon(func() error { return fn(bound{context.Background(), s.file.Within}) })
}
