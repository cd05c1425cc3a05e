// Package provenance records what runs did in the graph, with no content, and
// reads it back: traces, their seals, rewards and statistics.
package provenance

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Outbox holds records until the graph has them.
type Outbox interface {
	// Pending returns undelivered records of one run, or of any when run is
	// empty: oldest first within a run, with Attribution and Targets filled.
	Pending(ctx context.Context, run o.RunID, limit int) ([]o.Record, error)
	// Sequences returns the Step and Sequence of a step's calls, or the run's when step is empty, in order, delivered or not.
	Sequences(ctx context.Context, run o.RunID, step string) ([]o.CallRecord, error)
	Delivered(ctx context.Context, records []o.Record) error
	// Key is the run's own key, so that its ids and seals survive a rotation.
	Key(ctx context.Context, run o.RunID) (*seal.Key, error)
}

// Recorder moves records from an outbox to a graph, and answers from the graph.
// It is safe for concurrent use.
type Recorder struct {
	store  graph.Store
	outbox Outbox
	keys   *seal.Keyring
	log    *slog.Logger
}

// New returns a Recorder. It does no I/O.
func New(store graph.Store, outbox Outbox, keys *seal.Keyring, log *slog.Logger) *Recorder {
	return &Recorder{store: store, outbox: outbox, keys: keys, log: log}
}

const tracePrefix = "trace:"

// TraceID is the id of a step's RunTrace or, when step is empty, of the run's.
func TraceID(key *seal.Key, run o.RunID, step string) string {
	return tracePrefix + key.Ref("run", string(run), step)
}

func outcomeID(traceID string) string { return "outcome:" + strings.TrimPrefix(traceID, tracePrefix) }

func callID(runTraceID string, sequence int) string {
	return "toolcall:" + strings.TrimPrefix(runTraceID, tracePrefix) + ":" + strconv.Itoa(sequence)
}
