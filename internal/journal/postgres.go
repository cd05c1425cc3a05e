package journal

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	postgresConnections = 16
	// postgresWriteLimit ends a transaction whose connection has gone silent.
	postgresWriteLimit   = 30 * time.Second
	postgresConnectLimit = 10 * time.Second
	// limitIdleTransactions has the server free the run that a frozen or cut-off worker holds,
	// which it would otherwise keep until TCP gave up. An operator's own limit stays.
	limitIdleTransactions = `SELECT set_config('idle_in_transaction_session_timeout', '10s', false)
		WHERE current_setting('idle_in_transaction_session_timeout') = '0'`
)

func postgresPool(url string) (*sql.DB, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, postgresConnectLimit)
	return stdlib.OpenDB(*settings, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, limitIdleTransactions)
		return err
	})), nil
}

// ReachPostgres reports whether a database accepts a connection. It changes nothing there.
func ReachPostgres(ctx context.Context, url string) error {
	pool, err := postgresPool(url)
	if err != nil {
		return err
	}
	defer pool.Close()
	return pool.PingContext(ctx)
}

// postgres gives each write its own transaction: the server groups their syncs.
type postgres struct{ pool *sql.DB }

func newPostgres(pool *sql.DB) postgres {
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return postgres{pool}
}

func (p postgres) reader(ctx context.Context) querier { return bound{ctx, p.pool} }
func (p postgres) forUpdate() string                  { return " FOR UPDATE" }
func (p postgres) pollEvery() time.Duration           { return 100 * time.Millisecond }
func (p postgres) close() error                       { return p.pool.Close() }

// writeSoon waits for the disk too: workers outlive a crash of the database, and must not hold an epoch that it has lost.
func (p postgres) writeSoon(ctx context.Context, fn func(querier) error) error {
	return p.write(ctx, fn)
}

func (p postgres) write(ctx context.Context, fn func(querier) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgresWriteLimit)
	defer cancel()
	tx, err := p.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(bound{ctx, tx}); err != nil {
		return err
	}
	return tx.Commit()
}
