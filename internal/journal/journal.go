// Package journal is a run's encrypted working memory: its plan, each model turn
// and tool call, its requests, and the outbox of its provenance. One set of
// queries serves SQLite and PostgreSQL.
//
// Every change to a run is one transaction that holds the run's row, so changes
// to one run are serial and each advances its position.
package journal

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/sqlitefile"
	"github.com/tidemark-run/tidemark/ontology"
)

// Errors that tell an attempt to stop, or to look again.
var (
	ErrClosed       = errors.New("the run is closed")
	ErrStale        = errors.New("a later attempt has taken over the step")
	ErrResultExists = errors.New("the call already has a result")
)

//go:embed migrations/*.sql
var migrations embed.FS

// Journal is safe for concurrent use.
type Journal struct {
	db       database
	keys     *seal.Keyring
	boxes    *lru.Cache[ontology.RunID, *seal.Box]
	watchers watchers
	notices  atomic.Bool
}

// OpenSQLite opens or creates the journal in a file.
func OpenSQLite(ctx context.Context, path string, keys *seal.Keyring) (*Journal, error) {
	// LIKE minds case, as in PostgreSQL and as the ACL matches names.
	file, err := sqlitefile.Open(path, sqlitefile.Options{Pragmas: []string{sqlitefile.SmallPages, "secure_delete(FAST)", "case_sensitive_like(true)"}})
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	return open(ctx, sqlite{file}, file.DB, keys, goose.DialectSQLite3)
}

// OpenPostgres opens or creates the journal in a PostgreSQL database that several workers may share.
func OpenPostgres(ctx context.Context, url string, keys *seal.Keyring) (*Journal, error) {
	pool, err := postgresPool(url)
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return open(ctx, newPostgres(pool), pool, keys, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func open(ctx context.Context, db database, pool *sql.DB, keys *seal.Keyring, dialect goose.Dialect, options ...goose.ProviderOption) (*Journal, error) {
	j := &Journal{db: db, keys: keys}
	j.boxes, _ = lru.New[ontology.RunID, *seal.Box](4096) // fails only for a size below 1
	if err := migrate(ctx, pool, dialect, options); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal: %w", err), j.Close())
	}
	if err := j.checkKeys(ctx); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect, options []goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, pool, files, append(options, goose.WithTableName("journal_version"))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("its format is version %d and this Tidemark knows up to %d: upgrade Tidemark", stored, known)
	}
	return err
}

// Ping reports whether the database answers.
func (j *Journal) Ping(ctx context.Context) error {
	_, err := one(j.db.reader(ctx), scanValue[int], `SELECT 1`)
	return err
}

// Close releases the database.
func (j *Journal) Close() error { return j.db.close() }

// micros is a time as the database holds it.
type micros int64

func toMicros(t time.Time) micros {
	if t.IsZero() {
		return 0
	}
	return micros(t.UnixMicro())
}

func (m micros) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(m)).UTC()
}
