package journal

import (
	"context"
	"database/sql"
	"time"
)

const (
	postgresConnections = 16
	// postgresWriteLimit ends a transaction whose connection has gone silent.
	postgresWriteLimit = 30 * time.Second
)

// postgres gives each write its own transaction: the server groups their syncs.
type postgres struct{ pool *sql.DB }

func newPostgres(_ context.Context, pool *sql.DB) (database, error) {
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return postgres{pool}, nil
}

func (p postgres) reader(ctx context.Context) querier { return bound{ctx, p.pool} }
func (p postgres) forUpdate() string                  { return " FOR UPDATE" }
func (p postgres) pollEvery() time.Duration           { return 100 * time.Millisecond }
func (p postgres) close() error                       { return p.pool.Close() }

func (p postgres) write(ctx context.Context, fn func(querier) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgresWriteLimit)
	defer cancel()
	tx, err := p.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(bound{ctx, tx}); err != nil {
		return err
	}
	return tx.Commit()
}

// bound is a pool or a transaction with the context of its queries.
type bound struct {
	ctx context.Context
	on  interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (b bound) exec(query string, args ...any) (int64, error) {
	return changed(b.on.ExecContext(b.ctx, query, args...))
}

func (b bound) query(query string, args ...any) (*sql.Rows, error) {
	return b.on.QueryContext(b.ctx, query, args...)
}
