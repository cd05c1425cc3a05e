package journal

import (
	"context"
	"database/sql"
	"time"
)

// database is what differs between SQLite and PostgreSQL.
type database interface {
	reader(ctx context.Context) querier
	// write runs fn in a transaction that is on disk when it returns. Cancelling ctx does not stop it.
	write(ctx context.Context, fn func(querier) error) error
	// writeSoon is write for what may safely be done again. Its transaction outlives
	// this process when it returns, but may reach the disk a few milliseconds later.
	writeSoon(ctx context.Context, fn func(querier) error) error
	// forUpdate is the clause that makes a SELECT hold its rows.
	forUpdate() string
	// pollEvery is how often to look for other processes' changes.
	pollEvery() time.Duration
	close() error
}

type querier interface {
	exec(query string, args ...any) (changed int64, err error)
	query(query string, args ...any) (*sql.Rows, error)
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
	result, err := b.on.ExecContext(b.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (b bound) query(query string, args ...any) (*sql.Rows, error) {
	return b.on.QueryContext(b.ctx, query, args...)
}

// all scans each row of a query.
func all[T any](q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		found = append(found, value)
	}
	return found, rows.Err()
}

// one scans a query's only row, or returns sql.ErrNoRows.
func one[T any](q querier, scan func(*sql.Rows) (T, error), query string, args ...any) (value T, err error) {
	found, err := all(q, scan, query, args...)
	if err != nil {
		return value, err
	}
	if len(found) == 0 {
		return value, sql.ErrNoRows
	}
	return found[0], nil
}

func exists(q querier, query string, args ...any) (bool, error) {
	return one(q, scanValue[bool], `SELECT EXISTS (`+query+`)`, args...)
}

// execEach runs statements that take the same arguments.
func execEach(q querier, queries []string, args ...any) error {
	for _, query := range queries {
		if _, err := q.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}
