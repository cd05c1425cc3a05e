package journal

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	sqliteReaders = 4
	maxGroup      = 128
	// syncWithin is how long a commit of writeSoon stays unsynced if no other follows it.
	syncWithin = 20 * time.Millisecond
)

// sqlite has one writing connection. Whoever holds it commits all the writes
// that are queued, so concurrent steps share one sync.
type sqlite struct {
	pool    *sql.DB
	conn    *sql.Conn
	readers *prepared
	writer  *prepared

	turn   chan struct{} // holds a token while the writer is free
	mu     sync.Mutex
	queued []*queuedWrite

	// unsynced says that commits do not wait for the disk. Like syncer, it belongs to whoever holds the turn.
	unsynced bool
	syncer   *time.Timer
}

type queuedWrite struct {
	fn   func(querier) error
	soon bool
	err  error
	done chan struct{}
}

func newSQLite(ctx context.Context, pool *sql.DB) (database, error) {
	pool.SetMaxOpenConns(sqliteReaders + 1)
	pool.SetMaxIdleConns(sqliteReaders + 1)
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &sqlite{
		pool: pool, conn: conn, turn: make(chan struct{}, 1),
		readers: &prepared{prepare: pool.PrepareContext}, writer: &prepared{prepare: conn.PrepareContext},
	}
	s.syncer = time.AfterFunc(time.Hour, s.sync)
	s.syncer.Stop()
	s.turn <- struct{}{}
	return s, nil
}

func (s *sqlite) reader(context.Context) querier { return s.readers }
func (s *sqlite) forUpdate() string              { return "" }

// pollEvery is long because one process owns the file, and its writes notify watchers.
func (s *sqlite) pollEvery() time.Duration { return 5 * time.Second }

func (s *sqlite) write(_ context.Context, fn func(querier) error) error {
	return s.enqueue(&queuedWrite{fn: fn})
}

func (s *sqlite) writeSoon(_ context.Context, fn func(querier) error) error {
	return s.enqueue(&queuedWrite{fn: fn, soon: true})
}

// sync commits a change of nothing. A commit's sync covers the whole write-ahead log.
func (s *sqlite) sync() {
	_ = s.enqueue(&queuedWrite{fn: func(q querier) error { // if it fails, so does the next write
		_, err := q.exec(`PRAGMA user_version = 0`)
		return err
	}})
}

func (s *sqlite) enqueue(w *queuedWrite) error {
	w.done = make(chan struct{})
	s.mu.Lock()
	s.queued = append(s.queued, w)
	s.mu.Unlock()
	for {
		select {
		case <-w.done:
			return w.err
		case <-s.turn:
			s.commitQueued()
		}
	}
}

func (s *sqlite) commitQueued() {
	defer func() { s.turn <- struct{}{} }()
	s.mu.Lock()
	size := min(len(s.queued), maxGroup)
	group := s.queued[:size:size]
	s.queued = s.queued[size:]
	s.mu.Unlock()
	if size == 0 {
		return
	}
	err := errors.New("a journal write panicked")
	defer func() {
		if err != nil {
			_, _ = s.writer.exec(`ROLLBACK`) // fails when SQLite has rolled back already
		}
		for _, w := range group {
			if w.err == nil {
				w.err = err
			}
			close(w.done)
		}
	}()
	err = s.commit(group)
}

func (s *sqlite) commit(group []*queuedWrite) error {
	if err := s.skipSync(!slices.ContainsFunc(group, func(w *queuedWrite) bool { return !w.soon })); err != nil {
		return err
	}
	if _, err := s.writer.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	if len(group) == 1 {
		if err := group[0].fn(s.writer); err != nil {
			return err
		}
	} else {
		for _, w := range group {
			if err := s.isolated(w); err != nil {
				return err
			}
		}
	}
	_, err := s.writer.exec(`COMMIT`)
	if s.unsynced {
		s.syncer.Reset(syncWithin)
	} else if err == nil {
		s.syncer.Stop()
	}
	return err
}

func (s *sqlite) skipSync(skip bool) error {
	if s.unsynced == skip {
		return nil
	}
	pragma := `PRAGMA synchronous = FULL`
	if skip {
		pragma = `PRAGMA synchronous = NORMAL`
	}
	// This pragma acts when it is compiled, so it is not prepared.
	_, err := s.conn.ExecContext(context.Background(), pragma)
	if err == nil {
		s.unsynced = skip
	}
	return err
}

// isolated runs one write of a group, so that its failure undoes only itself.
func (s *sqlite) isolated(w *queuedWrite) error {
	if _, err := s.writer.exec(`SAVEPOINT w`); err != nil {
		return err
	}
	if w.err = w.fn(s.writer); w.err != nil {
		if _, err := s.writer.exec(`ROLLBACK TO w`); err != nil {
			return err
		}
	}
	_, err := s.writer.exec(`RELEASE w`)
	return err
}

func (s *sqlite) close() error {
	<-s.turn
	defer func() { s.turn <- struct{}{} }()
	s.syncer.Stop()
	s.writer.close()
	s.readers.close()
	return errors.Join(s.conn.Close(), s.pool.Close())
}

// prepared compiles each query once. It takes no context: the queries are
// short, and the driver spends a goroutine on every cancellable one.
type prepared struct {
	prepare    func(context.Context, string) (*sql.Stmt, error)
	statements sync.Map
}

func (p *prepared) statement(query string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := p.prepare(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if known, raced := p.statements.LoadOrStore(query, statement); raced {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (p *prepared) exec(query string, args ...any) (int64, error) {
	statement, err := p.statement(query)
	if err != nil {
		return 0, err
	}
	return changed(statement.Exec(args...))
}

func (p *prepared) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}

func (p *prepared) close() {
	for _, statement := range p.statements.Range {
		_ = statement.(*sql.Stmt).Close() // the connection closes next
	}
	p.statements.Clear()
}
