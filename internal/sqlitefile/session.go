package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

type connector struct{ file *File }

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) { return &session{file: c.file}, nil }

// session is what database/sql takes for a connection. It leads each statement to the writer or to a reader.
type session struct {
	file *File
	inTx bool
}

func (s *session) writes(ctx context.Context) bool {
	return s.inTx || ctx.Value(writing{s.file}) != nil
}

func (s *session) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	w := s.file.writer
	if s.writes(ctx) {
		return w.exec(query, args)
	}
	err = w.do(true, func() error {
		result, err = w.exec(query, args)
		return err
	})
	return result, err
}

func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if s.writes(ctx) {
		return s.file.writer.query(query, args)
	}
	return s.file.readers.query(ctx, query, args)
}

func (s *session) Begin() (driver.Tx, error) {
	if err := s.file.writer.begin(true); err != nil {
		return nil, err
	}
	s.inTx = true
	return s, nil
}

func (s *session) Commit() error   { return s.end(true) }
func (s *session) Rollback() error { return s.end(false) }

func (s *session) end(keep bool) error {
	s.inTx = false
	return s.file.writer.end(keep)
}

func (s *session) Prepare(string) (driver.Stmt, error) {
	return nil, errors.New("statements are compiled once without being prepared: use Exec or Query")
}

func (s *session) Close() error { return nil }
