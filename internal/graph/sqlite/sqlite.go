// Package sqlite is the embedded graph store: one file, with no server.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/sqlitefile"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is a graph in a SQLite file. Reads never wait for a commit.
type Store struct {
	file    *sqlitefile.File
	vectors vectorCache
}

var _ graph.Store = (*Store)(nil)

// Open opens or creates the file, and brings its schema up to date.
func Open(path string) (*Store, error) {
	store, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("open the graph %s: %w", path, err)
	}
	return store, nil
}

func open(path string) (*Store, error) {
	file, err := sqlitefile.Open(path, sqlitefile.Options{})
	if err != nil {
		return nil, err
	}
	if err := migrate(file.DB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Store{file: file}, nil
}

func migrate(db *sql.DB) error {
	ctx := context.Background()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil || current == known {
		return err
	}
	if current > known {
		return fmt.Errorf("its schema is version %d and this program knows only %d: upgrade Tidemark", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close waits for the queries under way.
func (s *Store) Close() error { return s.file.Close() }

// each runs a query and calls scan for every row.
func (s *Store) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	// Reads are short, and a context that can be cancelled costs a goroutine a query.
	if err := ctx.Err(); err != nil {
		return err
	}
	rows, err := s.file.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// one runs a query that gives at most one row.
func (s *Store) one(ctx context.Context, query string, args []any, into ...any) error {
	return s.each(ctx, query, args, func(rows *sql.Rows) error { return rows.Scan(into...) })
}
