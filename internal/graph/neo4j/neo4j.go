// Package neo4j is the production graph store, on Neo4j 5.26 or later.
//
// Every node has its own label and one common label, under which ids are unique.
// Nodes without the common label are never read or changed. Properties whose
// names start with "_" feed the indexes.
package neo4j

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"time"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"
	driverconfig "github.com/neo4j/neo4j-go-driver/v5/neo4j/config"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	commonLabel = "Tidemark"
	// connectLimit bounds a connection attempt, the retries of a transaction, and the wait in Open.
	connectLimit = 3 * time.Second
	// readLimit and commitLimit end a call to a server that has gone silent.
	readLimit   = 30 * time.Second
	commitLimit = 2 * time.Minute
)

// Store is a graph in a Neo4j database. It reads from the leader, so that a
// worker sees whatever any worker has committed.
type Store struct {
	driver   driver.DriverWithContext
	address  string
	database string
	label    string
	// schemaTurn is held while schema is made. prepared has the names of the parts that are done.
	schemaTurn chan struct{}
	prepared   sync.Map
}

var _ graph.Store = (*Store)(nil)

// Open fails on a bad URL or refused credentials, but not on a server that is
// down: calls then fail with CodeUnavailable until it is back.
func Open(ctx context.Context, cfg config.Graph) (*Store, error) {
	return OpenUnder(ctx, cfg, commonLabel)
}

// OpenUnder is Open with another common label, which gives a separate graph in the same database.
func OpenUnder(ctx context.Context, cfg config.Graph, label string) (*Store, error) {
	if err := graph.CheckNames(label); err != nil {
		return nil, err
	}
	address, err := url.Parse(cfg.URL)
	if err != nil || address.Host == "" || address.User != nil {
		return nil, errors.New("graph.url must look like neo4j://host:7687, with credentials in graph.username and graph.password")
	}
	auth := driver.NoAuth()
	if cfg.Username != "" || cfg.Password != "" {
		auth = driver.BasicAuth(cmp.Or(cfg.Username, "neo4j"), cfg.Password, "")
	}
	connections, err := driver.NewDriverWithContext(cfg.URL, auth, func(c *driverconfig.Config) {
		c.TelemetryDisabled = true
		c.NotificationsMinSeverity = "OFF"
		c.SocketConnectTimeout = connectLimit
		c.MaxTransactionRetryTime = connectLimit
		c.ConnectionAcquisitionTimeout = 5 * connectLimit
		c.ConnectionLivenessCheckTimeout = time.Minute
		c.FetchSize = driver.FetchAll
	})
	if err != nil {
		return nil, fmt.Errorf("graph.url: %w", err)
	}
	s := &Store{driver: connections, address: address.Host, database: cfg.Database, label: label, schemaTurn: make(chan struct{}, 1)}
	brief, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	if err := s.failure(ctx, s.prepareSchema(brief)); err != nil && ontology.CodeOf(err) != ontology.CodeUnavailable {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the connections.
func (s *Store) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), connectLimit)
	defer cancel()
	return s.driver.Close(ctx)
}

// call runs work once the schema is in place, and gives its error a code.
func (s *Store) call(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := s.prepareSchema(limited)
	if err == nil {
		err = work(limited)
	}
	return s.failure(ctx, err)
}

func (s *Store) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	refusal, refused := errors.AsType[*driver.Neo4jError](err)
	if refused && !refusal.IsRetriable() || driver.IsUsageError(err) {
		return fmt.Errorf("graph: Neo4j at %s: %w", s.address, err)
	}
	return ontology.Failf(ontology.CodeUnavailable, "the graph at %s is unavailable: %v", s.address, err)
}

// cypher fills in the common label. Values are always parameters: a statement
// holds no text from outside but names that passed graph.CheckNames.
func (s *Store) cypher(statement string) string {
	return strings.ReplaceAll(statement, "<Common>", s.label)
}

type params = map[string]any

// query runs one statement in a managed transaction.
func (s *Store) query(ctx context.Context, statement string, args params) ([]*driver.Record, error) {
	result, err := driver.ExecuteQuery(ctx, s.driver, s.cypher(statement), args, driver.EagerResultTransformer,
		driver.ExecuteQueryWithDatabase(s.database), driver.ExecuteQueryWithoutBookmarkManager())
	if err != nil {
		return nil, err
	}
	return result.Records, nil
}

// read is query as a whole call.
func (s *Store) read(ctx context.Context, statement string, args params) (records []*driver.Record, err error) {
	err = s.call(ctx, readLimit, func(ctx context.Context) error {
		records, err = s.query(ctx, statement, args)
		return err
	})
	return records, err
}

var errDeadlock = errors.New("deadlock")

// transact runs work in a managed transaction, again after a lost connection or
// a deadlock. Overlapping batches often deadlock, and the driver would wait a
// second or more each time, so those are retried here.
func (s *Store) transact(ctx context.Context, work func(*write)) error {
	session := s.driver.NewSession(ctx, driver.SessionConfig{DatabaseName: s.database})
	defer session.Close(ctx)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		_, err := session.ExecuteWrite(ctx, func(tx driver.ManagedTransaction) (any, error) {
			w := &write{ctx: ctx, store: s, tx: tx, fresh: map[string]bool{}}
			work(w)
			if refusal, ok := errors.AsType[*driver.Neo4jError](w.err); ok && refusal.Title() == "DeadlockDetected" {
				return nil, errDeadlock
			}
			return nil, w.err
		})
		if !errors.Is(err, errDeadlock) {
			return err
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
