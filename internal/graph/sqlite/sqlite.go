// Package sqlite is the embedded graph store: one file, with no server.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"runtime"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is a graph in a SQLite file. Reads never wait for a commit.
type Store struct {
	writer, readers *pool
	vectors         vectorCache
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
	if err := config.CreatePrivate(path); err != nil {
		return nil, err
	}
	writer, err := openPool(path, 1, "_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(full)"+
		"&_pragma=cache_size(-16000)&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	readers, err := openPool(path, min(max(4, runtime.GOMAXPROCS(0)), 16), "_pragma=query_only(true)&_pragma=cache_size(-4000)")
	if err != nil {
		return nil, errors.Join(err, writer.db.Close())
	}
	store := &Store{writer: writer, readers: readers}
	if err = migrate(writer.db); err == nil {
		err = writer.prepareAll(writeStatements)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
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
func (s *Store) Close() error { return errors.Join(s.readers.db.Close(), s.writer.db.Close()) }

// pool is a set of connections and the statements prepared on them.
type pool struct {
	db         *sql.DB
	statements sync.Map
}

func openPool(path string, size int, options string) (*pool, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(30000)&_pragma=temp_store(memory)&"+options)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &pool{db: db}, nil
}

func (p *pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement, ok := p.statements.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if first, raced := p.statements.LoadOrStore(query, statement); raced {
		return first.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (p *pool) prepareAll(queries []string) error {
	for _, query := range queries {
		if _, err := p.prepare(context.Background(), query); err != nil {
			return err
		}
	}
	return nil
}

// each runs a query and calls scan for every row.
func (p *pool) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	statement, err := p.prepare(ctx, query)
	if err != nil {
		return err
	}
	// Reads are short, and a context that can be cancelled costs two goroutines a query.
	if err := ctx.Err(); err != nil {
		return err
	}
	rows, err := statement.QueryContext(context.WithoutCancel(ctx), args...)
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
func (p *pool) one(ctx context.Context, query string, args []any, into ...any) error {
	return p.each(ctx, query, args, func(rows *sql.Rows) error { return rows.Scan(into...) })
}
