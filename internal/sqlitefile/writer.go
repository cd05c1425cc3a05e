package sqlitefile

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
)

const (
	// maxGroup bounds how many writes share a commit, and so how long the first one waits.
	maxGroup = 128
	// syncWithin is how long a commit of WriteSoon stays unsynced if no other follows it.
	syncWithin = 20 * time.Millisecond
)

var errUndone = errors.New("the transaction was rolled back")

// writer is the writing connection. A write that ends while another waits leaves
// its transaction open for that one to join, and the last one commits for all.
type writer struct {
	// turn holds a token while nobody writes. The fields below waiting belong to whoever took it.
	turn    chan struct{}
	waiting atomic.Int32

	conn  *connection
	group *group
	// unsynced says that commits do not wait for the disk, and owed that one has not reached it.
	unsynced, owed bool
	syncer         *time.Timer
}

// group is the writes of one open transaction. Each but the first has a savepoint, so that its failure undoes only itself.
type group struct {
	size int
	// err is set early if SQLite gives up the transaction, as it may on a full disk.
	err  error
	done chan struct{}
}

func newWriter(conn *connection) *writer {
	// A process that was killed may have left a commit unsynced.
	w := &writer{conn: conn, turn: make(chan struct{}, 1), owed: true}
	w.syncer = time.AfterFunc(syncWithin, w.sync)
	conn.conn.(sqlite.HookRegisterer).RegisterRollbackHook(func() {
		if w.group != nil {
			w.group.err = errUndone
		}
	})
	w.turn <- struct{}{}
	return w
}

// sync tries until what is owed has reached the disk.
func (w *writer) sync() {
	if err := w.do(true, func() error { return nil }); err != nil && !errors.Is(err, errClosed) {
		w.syncer.Reset(syncWithin)
	}
}

// exec runs a statement of the write that has the turn. Once the transaction is lost, it would commit alone.
func (w *writer) exec(query string, args []driver.NamedValue) (driver.Result, error) {
	if w.group.err != nil {
		return nil, w.group.err
	}
	result, err := w.conn.exec(query, args)
	if w.group.err != nil {
		w.group.err = cmp.Or(err, errUndone)
	}
	return result, err
}

func (w *writer) query(query string, args []driver.NamedValue) (driver.Rows, error) {
	if w.group.err != nil {
		return nil, w.group.err
	}
	return w.conn.query(query, args, func() {})
}

// do runs fn as one write.
func (w *writer) do(sync bool, fn func() error) (err error) {
	if err := w.begin(sync); err != nil {
		return err
	}
	err = errUndone // unless fn returns
	defer func() { err = cmp.Or(w.end(err == nil), err) }()
	return fn()
}

// begin waits for the turn and starts a write, which end must follow.
func (w *writer) begin(sync bool) error {
	w.waiting.Add(1)
	<-w.turn
	crowded := w.waiting.Add(-1) > 0
	if w.conn == nil {
		w.turn <- struct{}{}
		return errClosed
	}
	if w.group != nil {
		w.group.size++
		if err := w.conn.run(`SAVEPOINT write`); err != nil {
			return w.finish(err)
		}
		return nil
	}
	w.group = &group{size: 1, done: make(chan struct{})}
	err := w.skipSync(!sync && !crowded)
	if err == nil {
		err = w.conn.run(`BEGIN IMMEDIATE`)
	}
	if err != nil {
		return w.finish(err)
	}
	return nil
}

// end keeps or undoes the write, and returns once its group has committed. Even
// an undone write waits: its reason may rest on what the others have written.
func (w *writer) end(keep bool) (err error) {
	g := w.group
	switch {
	case g.size == 1 && !keep:
		_ = w.finish(errUndone)
		return nil
	case g.err != nil:
		err = g.err
	case !keep:
		err = w.conn.run(`ROLLBACK TO write`, `RELEASE write`)
	case g.size > 1:
		err = w.conn.run(`RELEASE write`)
	}
	if err != nil || w.unsynced || g.size == maxGroup || w.waiting.Load() == 0 {
		return w.finish(err)
	}
	w.turn <- struct{}{}
	<-g.done
	return g.err
}

// finish commits the group or, after an error, rolls it back. It gives up the turn.
func (w *writer) finish(err error) error {
	if err == nil {
		err = w.conn.run(`COMMIT`)
	}
	// A commit's sync covers the whole write-ahead log, but one that changed no page makes none.
	if changed := w.conn.wrotePages(); err == nil && !changed && w.owed && !w.unsynced {
		err = w.conn.run(`PRAGMA user_version = 0`)
	}
	switch {
	case err != nil:
		_ = w.conn.run(`ROLLBACK`) // fails when SQLite has rolled back already
	case !w.unsynced:
		w.owed = false
		w.syncer.Stop()
	case !w.owed:
		w.owed = true
		w.syncer.Reset(syncWithin)
	}
	w.group.err = err
	close(w.group.done)
	w.group = nil
	w.turn <- struct{}{}
	return err
}

func (w *writer) skipSync(skip bool) error {
	if w.unsynced == skip {
		return nil
	}
	pragma := `PRAGMA synchronous = FULL`
	if skip {
		pragma = `PRAGMA synchronous = NORMAL`
	}
	err := w.conn.run(pragma)
	if err == nil {
		w.unsynced = skip
	}
	return err
}

// close takes its turn after the writes that wait, and commits a group that was left open for them.
func (w *writer) close() error {
	<-w.turn
	for w.group != nil {
		_ = w.finish(nil) // its writes hear of a failure
		<-w.turn
	}
	defer func() { w.turn <- struct{}{} }()
	w.syncer.Stop()
	conn := w.conn
	if w.conn = nil; conn == nil {
		return nil
	}
	return conn.close()
}
