// Package sqlitefile opens a SQLite file for many goroutines. The journal, the
// graph and the embedded Temporal server each keep one.
//
// One connection writes, and writes that arrive together share a commit and its
// sync. Reads see only what is committed, and never wait for a write. A statement
// is compiled once, and runs to its end even if its caller gives up.
package sqlitefile

import (
	"database/sql"
	"errors"
	"net/url"
	"slices"

	"modernc.org/sqlite"

	"github.com/tidemark-run/tidemark/internal/config"
)

// idleSessions is how many sessions database/sql keeps. They hold nothing.
const idleSessions = 64

// File is a pool whose Exec and Begin write, and whose Query reads. It is safe for concurrent use.
type File struct {
	*sql.DB
	// Within runs the statements of a Write or WriteSoon, one at a time, and is for nothing else. It is a pool
	// apart because a Result locks the session that made it, which in DB may by then be waiting to write.
	Within *sql.DB

	writer  *writer
	readers *readers
}

// SmallPages is a pragma for a file whose commits each change a few short rows: a commit writes
// and syncs whole pages. It slows long reads. A file keeps the size that it was made with.
const SmallPages = "page_size(2048)"

// Options are what one file needs and the others do not.
type Options struct {
	// Pragmas, such as "secure_delete(FAST)", apply to every connection.
	Pragmas []string
	// Rewrite, if set, changes a statement before it is compiled.
	Rewrite func(query string) string
}

// Open opens or creates a file that only its owner can read.
func Open(path string, options Options) (*File, error) {
	if err := config.CreatePrivate(path); err != nil {
		return nil, err
	}
	_, _ = sqlite.Fdatasync(true) // as durable as fsync, which stays in use where the system lacks this
	open := func(own ...string) (*connection, error) {
		query := url.Values{"_time_format": {"sqlite"}, "_pragma": slices.Concat([]string{"busy_timeout(10000)", "temp_store(MEMORY)"}, own, options.Pragmas)}
		return connect("file:"+url.PathEscape(path)+"?"+query.Encode(), options.Rewrite)
	}
	writing, err := open("synchronous(FULL)", "cache_size(-16000)", "wal_autocheckpoint(6000)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	// The driver sorts its pragmas, and this one must follow the page size.
	if err := writing.run(`PRAGMA journal_mode = WAL`); err != nil {
		return nil, errors.Join(err, writing.close())
	}
	reading := func() (*connection, error) { return open("query_only(true)", "cache_size(-4000)") }
	f := &File{writer: newWriter(writing), readers: newReaders(reading)}
	f.DB, f.Within = sql.OpenDB(connector{file: f}), sql.OpenDB(connector{file: f, writing: true})
	f.SetMaxIdleConns(idleSessions)
	return f, nil
}

// Write makes the statements that fn runs on f.Within one transaction, which is
// on disk when Write returns. fn must start no other write.
func (f *File) Write(fn func() error) error { return f.writer.do(true, fn) }

// WriteSoon is Write for what may safely be done again. Its transaction outlives
// this process when it returns, but may reach the disk up to 20 ms later.
func (f *File) WriteSoon(fn func() error) error { return f.writer.do(false, fn) }

// Close waits for the reads and writes under way.
func (f *File) Close() error {
	return errors.Join(f.DB.Close(), f.readers.close(), f.writer.close(), f.Within.Close())
}

var errClosed = errors.New("the database is closed")
