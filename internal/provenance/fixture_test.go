package provenance

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

var (
	onNeo4j = graphtest.Neo4j("ProvenanceTest")
	noon    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	caller  = o.Attribution{Tenant: "pref_tenant", Actor: "pref_actor", Correlation: "pref_correlation"}
	secret  = strings.Repeat("k", 32)
)

// outbox keeps records in memory, so that a test can choose what each drain sees.
type outbox struct {
	mu      sync.Mutex
	key     *seal.Key
	pending []o.Record
	calls   map[o.RunID][]o.CallRecord
}

func (b *outbox) Pending(_ context.Context, run o.RunID, limit int) (records []o.Record, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, record := range b.pending {
		if (run == "" || record.Run == run) && len(records) < limit {
			records = append(records, record)
		}
	}
	return records, nil
}

func (b *outbox) Sequences(_ context.Context, run o.RunID, step string) ([]o.CallRecord, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.calls[run]), func(call o.CallRecord) bool { return step != "" && call.Step != step }), nil
}

func (b *outbox) Delivered(_ context.Context, records []o.Record) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	done := map[o.Record]bool{}
	for _, record := range records {
		done[record] = true
	}
	b.pending = slices.DeleteFunc(b.pending, func(record o.Record) bool { return done[record] })
	return nil
}

func (b *outbox) Key(context.Context, o.RunID) (*seal.Key, error) { return b.key, nil }

// fixture is a recorder on an empty store. Its methods fail the test on any error.
type fixture struct {
	testing.TB
	*Recorder
	box *outbox
}

func newFixture(t testing.TB, store graph.Store) *fixture {
	keys, err := seal.NewKeyring(secret)
	require.NoError(t, err)
	box := &outbox{key: keys.Current(), calls: map[o.RunID][]o.CallRecord{}}
	return &fixture{t, New(store, box, keys, slog.New(slog.DiscardHandler)), box}
}

func onEachStore(t *testing.T, test func(*fixture)) {
	t.Run("sqlite", func(t *testing.T) { test(newFixture(t, graphtest.SQLite(t))) })
	t.Run("neo4j", func(t *testing.T) { test(newFixture(t, onNeo4j(t))) })
}

func (f *fixture) call(run o.RunID, step string, change ...func(*o.CallRecord)) {
	call := o.CallRecord{
		Sequence: len(f.box.calls[run]), Step: step, Server: "git", Tool: "log", Status: o.CallOK, Sent: true, Tier: o.TierAuto,
		Args: f.box.key.Fingerprint("{}"), Result: f.box.key.Fingerprint("result"), At: noon, DurationMS: 10, Attribution: caller,
	}
	for _, apply := range change {
		apply(&call)
	}
	f.box.calls[run] = append(f.box.calls[run], call)
	f.box.pending = append(f.box.pending, o.Record{Run: run, Call: &call})
}

func (f *fixture) end(run o.RunID, step string, change ...func(*o.TraceRecord)) {
	trace := o.TraceRecord{
		Step: step, Kind: "workflow", Name: "notes", Status: o.Completed, Mode: o.ModeWorkflow,
		Result: f.box.key.Fingerprint("answer"), Usage: o.Usage{InputTokens: 100, OutputTokens: 7}, At: noon, DurationMS: 50, Attribution: caller,
	}
	for _, apply := range change {
		apply(&trace)
	}
	f.box.pending = append(f.box.pending, o.Record{Run: run, Trace: &trace})
}

func failing(call *o.CallRecord) {
	call.Status, call.Code = o.CallError, o.CodeToolError
	call.Result, call.Error = o.Fingerprint{}, o.Fingerprint{Digest: "pref_error", Characters: 4}
}

func endedAt(at time.Time) func(*o.TraceRecord) { return func(trace *o.TraceRecord) { trace.At = at } }

// wholeRun queues a run in which step a makes calls 0 and 2, b makes call 1, which fails, and c makes none.
func (f *fixture) wholeRun(change ...func(*o.TraceRecord)) o.RunID {
	run := o.NewRunID()
	f.call(run, "a")
	f.call(run, "b", failing)
	f.call(run, "a")
	f.end(run, "a", func(trace *o.TraceRecord) { trace.Skills = []string{"review"} })
	f.end(run, "b")
	f.end(run, "c")
	f.end(run, "", change...)
	return run
}

func (f *fixture) id(run o.RunID, step string) string { return TraceID(f.box.key, run, step) }

func (f *fixture) drain() {
	f.Helper()
	require.NoError(f, f.Drain(f.Context(), ""))
	require.Empty(f, f.box.pending)
}

func (f *fixture) commit(batch graph.Batch) { require.NoError(f, f.store.Commit(f.Context(), batch)) }

func (f *fixture) node(id string) graph.Node {
	nodes, err := f.store.Get(f.Context(), []string{id})
	require.NoError(f, err)
	return nodes[id]
}

func (f *fixture) trace(run o.RunID, step string) Trace {
	f.Helper()
	trace, err := f.Trace(f.Context(), f.id(run, step))
	require.NoError(f, err)
	return trace
}

func (f *fixture) problems(run o.RunID, step string) (messages []string) {
	f.Helper()
	verification, err := f.Verify(f.Context(), f.id(run, step))
	require.NoError(f, err)
	require.Equal(f, len(verification.Problems) == 0, verification.OK)
	for _, problem := range verification.Problems {
		messages = append(messages, problem.String())
	}
	return messages
}

// labels counts the nodes in the graph.
func (f *fixture) labels() map[o.Label]int {
	counts := map[o.Label]int{}
	require.NoError(f, graph.Each(f.Context(), f.store, graph.Query{Limit: 1000, Properties: graph.NoProperties}, func(page []graph.Node) error {
		for _, node := range page {
			counts[node.Label]++
		}
		return nil
	}))
	return counts
}

func (f *fixture) stats(kinds ...string) map[string]Stat {
	stats, err := f.Stats(f.Context(), kinds...)
	require.NoError(f, err)
	byKey := map[string]Stat{}
	for _, stat := range stats {
		byKey[stat.Kind+":"+stat.Name] = stat
	}
	return byKey
}
