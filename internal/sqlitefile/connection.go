package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"
)

const cachedStatements = 256

// boundLimit has SQLite plan its statement again at every use, unless a plus sign hides the value.
// Only a last clause matches, since that cannot be inside a string.
var boundLimit = regexp.MustCompile(`\bLIMIT ([?$]\d*\s*)$`)

// connection is a real connection and its compiled statements, for one goroutine at a time.
// It passes on no context: the driver spends a goroutine on each statement that it might have to interrupt.
type connection struct {
	conn    driver.Conn
	idle    *lru.LRU[string, *statement]
	rewrite func(string) string
}

// statement has no Stmt while it is in use, so that a query may run inside itself.
type statement struct{ driver.Stmt }

func connect(source string, rewrite func(string) string) (*connection, error) {
	conn, err := (&sqlite.Driver{}).Open(source)
	if err != nil {
		return nil, err
	}
	idle, err := lru.NewLRU(cachedStatements, func(_ string, s *statement) {
		if s.Stmt != nil {
			_ = s.Close()
		}
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &connection{conn: conn, idle: idle, rewrite: rewrite}, nil
}

func (c *connection) borrow(query string) (compiled driver.Stmt, err error) {
	if s, ok := c.idle.Get(query); ok && s.Stmt != nil {
		compiled, s.Stmt = s.Stmt, nil
		return compiled, nil
	}
	if c.rewrite != nil {
		query = c.rewrite(query)
	}
	return c.conn.Prepare(boundLimit.ReplaceAllString(query, `LIMIT +$1`))
}

func (c *connection) giveBack(query string, compiled driver.Stmt) {
	switch s, known := c.idle.Peek(query); {
	case known && s.Stmt == nil:
		s.Stmt = compiled
	case known:
		_ = compiled.Close()
	default:
		c.idle.Add(query, &statement{compiled})
	}
}

func (c *connection) exec(query string, args []driver.NamedValue) (driver.Result, error) {
	if strings.HasPrefix(query, "PRAGMA") { // it may act when it is compiled
		return c.conn.(driver.ExecerContext).ExecContext(context.Background(), query, args)
	}
	compiled, err := c.borrow(query)
	if err != nil {
		return nil, err
	}
	defer c.giveBack(query, compiled)
	return compiled.(driver.StmtExecContext).ExecContext(context.Background(), args)
}

// run executes statements that take no arguments, up to the first that fails.
func (c *connection) run(queries ...string) error {
	for _, query := range queries {
		if _, err := c.exec(query, nil); err != nil {
			return err
		}
	}
	return nil
}

// query calls done once the connection is free of the query.
func (c *connection) query(query string, args []driver.NamedValue, done func()) (driver.Rows, error) {
	compiled, err := c.borrow(query)
	if err != nil {
		done()
		return nil, err
	}
	finish := func() { c.giveBack(query, compiled); done() }
	found, err := compiled.(driver.StmtQueryContext).QueryContext(context.Background(), args)
	if err != nil {
		finish()
		return nil, err
	}
	return &rows{found, finish}, nil
}

// wrotePages reports whether any page has been written since it was last asked.
func (c *connection) wrotePages() bool {
	pages, _, _ := c.conn.(sqlite.DBStatus).Status(sqlite.DBStatusCacheWrite, true) // fails only for an unknown counter
	return pages > 0
}

func (c *connection) close() error {
	c.idle.Purge()
	return c.conn.Close()
}

type rows struct {
	driver.Rows
	finish func()
}

func (r *rows) Close() error {
	defer r.finish()
	return r.Rows.Close()
}
