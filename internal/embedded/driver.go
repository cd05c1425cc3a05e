package embedded

import (
	"context"
	"database/sql/driver"
	"errors"

	lru "github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"
)

const cachedStatements = 256

// connector opens SQLite connections that compile each statement once. Left
// alone, the server compiles every statement on every use, which costs more
// than running it.
type connector struct{ dsn string }

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	inner, err := c.Driver().Open(c.dsn)
	if err != nil {
		return nil, err
	}
	cache, err := lru.NewLRU(cachedStatements, func(_ string, s *statement) { _ = s.Close() })
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	return &conn{Conn: inner, cache: cache}, nil
}

// conn runs a statement to its end even if the caller gives up: the driver
// spends a goroutine on each statement that it might have to interrupt.
// database/sql uses a conn from one goroutine at a time.
type conn struct {
	driver.Conn
	cache *lru.LRU[string, *statement]
}

type statement struct {
	driver.Stmt
	reading bool // its rows are open
}

func (c *conn) prepared(query string) (*statement, error) {
	if s, ok := c.cache.Get(query); ok {
		if s.reading {
			return nil, driver.ErrSkip // database/sql then prepares one of its own
		}
		return s, nil
	}
	inner, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	s := &statement{Stmt: inner}
	c.cache.Add(query, s)
	return s, nil
}

func (c *conn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.prepared(query)
	if err != nil {
		return nil, err
	}
	return s.Stmt.(driver.StmtExecContext).ExecContext(context.Background(), args)
}

func (c *conn) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.prepared(query)
	if err != nil {
		return nil, err
	}
	inner, err := s.Stmt.(driver.StmtQueryContext).QueryContext(context.Background(), args)
	if err != nil {
		return nil, err
	}
	s.reading = true
	return rows{inner, s}, nil
}

func (c *conn) BeginTx(_ context.Context, options driver.TxOptions) (driver.Tx, error) {
	return c.Conn.(driver.ConnBeginTx).BeginTx(context.Background(), options)
}

// ResetSession and IsValid let database/sql keep the connection, and its
// statements, after a cancelled transaction.
func (c *conn) ResetSession(ctx context.Context) error {
	return c.Conn.(driver.SessionResetter).ResetSession(ctx)
}

func (c *conn) IsValid() bool { return c.Conn.(driver.Validator).IsValid() }

func (c *conn) Close() error {
	c.cache.Purge()
	return c.Conn.Close()
}

type rows struct {
	driver.Rows
	from *statement
}

func (r rows) Close() error {
	r.from.reading = false
	return r.Rows.Close()
}
