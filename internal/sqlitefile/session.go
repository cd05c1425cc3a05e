package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

// connector is the pattern of a pool's sessions.
type connector session

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) { return new(session(c)), nil }

// session is what database/sql takes for a connection. It leads each statement to the writer or to a reader.
type session struct {
	file *File
	// writing says that its user has the writer's turn.
	writing bool
}

func (s *session) ExecContext(_ context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	w := s.file.writer
	if s.writing {
		return w.exec(query, args)
	}
	err = w.do(true, func() error {
		result, err = w.exec(query, args)
		return err
	})
	return result, err
}

func (s *session) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if s.writing {
		return s.file.writer.query(query, args)
	}
	return s.file.readers.query(ctx, query, args)
}

func (s *session) Begin() (driver.Tx, error) {
	if err := s.file.writer.begin(true); err != nil {
		return nil, err
	}
	s.writing = true
	return s, nil
}

func (s *session) Commit() error   { return s.end(true) }
func (s *session) Rollback() error { return s.end(false) }

func (s *session) end(keep bool) error {
	s.writing = false
	return s.file.writer.end(keep)
}

func (s *session) Prepare(string) (driver.Stmt, error) {
	return nil, errors.New("statements are compiled once without being prepared: use Exec or Query")
}

func (s *session) Close() error { return nil }
