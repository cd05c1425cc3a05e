package embedded

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"
)

const (
	cachedStatements = 256
	// appendHistory starts the statement that adds events to a workflow's history.
	appendHistory = "REPLACE INTO history_node "
)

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
	// inTx says that a transaction is open, and unsynced that commits do not wait for the disk.
	inTx, unsynced bool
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
	if err := c.skipSync(strings.HasPrefix(query, appendHistory)); err != nil {
		return nil, err
	}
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
	if err := c.skipSync(false); err != nil {
		return nil, err
	}
	inner, err := c.Conn.(driver.ConnBeginTx).BeginTx(context.Background(), options)
	if err != nil {
		return nil, err
	}
	c.inTx = true
	return tx{inner, c}, nil
}

// skipSync says whether the next commit may return before it is on disk. Only
// appendHistory may: its events count for nothing until the transaction that
// follows refers to them, and that one's sync covers the whole write-ahead log.
// So a change to a workflow is as durable as before, for one sync instead of two.
func (c *conn) skipSync(skip bool) error {
	if c.inTx || c.unsynced == skip {
		return nil
	}
	pragma := "PRAGMA synchronous = FULL"
	if skip {
		pragma = "PRAGMA synchronous = NORMAL"
	}
	// A pragma acts when it is compiled, so it bypasses the cache.
	_, err := c.Conn.(driver.ExecerContext).ExecContext(context.Background(), pragma, nil)
	if err == nil {
		c.unsynced = skip
	}
	return err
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

type tx struct {
	driver.Tx
	on *conn
}

func (t tx) Commit() error {
	t.on.inTx = false
	return t.Tx.Commit()
}

func (t tx) Rollback() error {
	t.on.inTx = false
	return t.Tx.Rollback()
}

type rows struct {
	driver.Rows
	from *statement
}

func (r rows) Close() error {
	r.from.reading = false
	return r.Rows.Close()
}
