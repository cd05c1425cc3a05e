package provenance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestEveryFieldReachesTheTrace(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		run, key := o.NewRunID(), f.box.key
		f.call(run, "a", func(call *o.CallRecord) {
			call.Status, call.Code, call.Place, call.Write, call.DecidedBy = o.CallError, o.CodeToolError, "a[3]", true, "pref_by"
			call.Args, call.Result, call.Error = o.Fingerprint{Digest: "A", Characters: 1}, o.Fingerprint{Digest: "R", Characters: 2}, o.Fingerprint{Digest: "E", Characters: 3}
		})
		f.end(run, "", func(trace *o.TraceRecord) {
			trace.Status, trace.Code, trace.FailedStep, trace.DecidedBy = o.Degraded, o.CodeToolError, "a", "pref_by"
			trace.Skills, trace.Servers, trace.Route, trace.ModelClass, trace.Process = []string{"review"}, []string{"git"}, "default", "standard", "p"
			trace.Shape = &o.RunShape{ExecutionMode: o.ModeGraph, Shape: "full", Class: "code", Origin: "lexical", Confidence: 1, PlanningMS: 0.04}
			trace.Rewards = map[string]float64{"shape:code:full": 0.9}
			trace.Task, trace.Result, trace.Error = o.Fingerprint{Digest: "T", Characters: 1}, o.Fingerprint{Digest: "R", Characters: 2}, o.Fingerprint{Digest: "E", Characters: 3}
		})
		f.drain()

		id := f.id(run, "")
		assert.Regexp(f, `^trace:pref_run_[0-9a-f]{64}$`, id)
		stamp := Stamp{
			RunID: id, Code: o.CodeToolError, Timestamp: "2026-03-01T12:00:00.000000Z", DurationMS: 50, DecidedBy: "pref_by",
			ResultDigest: "R", ResultCharacterCount: 2, ErrorDigest: "E", ErrorCharacterCount: 3,
			TenantRef: caller.Tenant, ActorRef: caller.Actor, CorrelationRef: caller.Correlation,
		}
		trace := f.trace(run, "")
		assert.Equal(f, RunTrace{
			TraceID: id, Status: o.Degraded, Kind: "workflow", Name: "notes", ExecutionMode: o.ModeWorkflow, Stamp: stamp,
			FailedStep: "a", TaskDigest: "T", TaskCharacterCount: 1, ToolCallCount: 1, Usage: o.Usage{InputTokens: 100, OutputTokens: 7},
			AttributionRef: key.Ref("attribution", caller.Tenant, caller.Actor, caller.Correlation),
			SkillRef:       key.Ref("skill", "review"), ServerRef: key.Ref("server", "git"), ModelRef: key.Ref("model", "default"),
			ModelClass: "standard", Skills: []string{"review"}, Servers: []string{"git"}, Route: "default", Process: "p",
			PlannedMode: o.ModeGraph, Shape: "full", TaskClass: "code", ShapeOrigin: "lexical", Confidence: 1, PlanningMS: 0.04,
			Reward: 0.25, Rewards: map[string]float64{"shape:code:full": 0.9},
		}, trace.RunTrace)
		stamp.Step, stamp.DurationMS = "a", 10
		assert.Equal(f, []ToolCall{{
			ID: "toolcall:" + id[len("trace:"):] + ":0", Server: "git", ToolName: "log", Status: o.CallError, Stamp: stamp,
			Place: "a[3]", Sent: true, Write: true, Tier: o.TierAuto, ArgsDigest: "A", ArgsCharacterCount: 1,
		}}, trace.ToolCalls)
		assert.Equal(f, graph.Props{
			"trace_id": id, "status": "degraded", "success": false, "reward": 0.25, "feedback_digest": "E", "timestamp": stamp.Timestamp,
		}, f.node("outcome:"+id[len("trace:"):]).Props)
		assert.NotContains(f, string(o.JSON(trace)), run[len("run:"):])
		assert.Empty(f, f.problems(run, ""))
	})
}

func sequencesOf(trace Trace) (sequences []int) {
	for _, call := range trace.ToolCalls {
		sequences = append(sequences, call.Sequence)
	}
	return sequences
}

func TestAnOpenRunHasATrace(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		run, other := o.NewRunID(), f.wholeRun()
		_, err := f.Trace(f.Context(), f.id(run, ""))
		assert.Equal(f, o.CodeNotFound, o.CodeOf(err))

		f.call(run, "a")
		f.call(run, "b")
		f.end(run, "b")
		require.NoError(f, f.Drain(f.Context(), run))
		assert.Equal(f, other, f.box.pending[0].Run, "only the named run is drained")
		trace := f.trace(run, "")
		assert.Equal(f, o.Running, trace.Status)
		assert.Equal(f, []int{0, 1}, sequencesOf(trace))
		require.Len(f, trace.Steps, 2)
		assert.Equal(f, []o.Status{o.Running, o.Completed}, []o.Status{trace.Steps[0].Status, trace.Steps[1].Status})
		assert.Empty(f, f.problems(run, ""))

		f.call(run, "a")
		f.end(run, "a")
		f.end(run, "")
		f.drain()
		assert.Equal(f, o.Completed, f.trace(run, "").Status)
		assert.Equal(f, []int{0, 2}, sequencesOf(f.trace(run, "a")))
		assert.Equal(f, []string{"a", "b"}, f.node(f.id(run, "")).Props.Strings("step_ids"))
		assert.Empty(f, f.problems(run, ""))
	})
}

// Each worker delivers everything, cut at its own places: it holds pages that others have delivered since.
func TestOverlappingDrainsRecordEverythingOnce(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		const runs = 4
		var ids []o.RunID
		for range runs {
			ids = append(ids, f.wholeRun())
		}
		var group sync.WaitGroup
		for worker := range uint64(3) {
			group.Go(func() {
				random, own := rand.New(rand.NewPCG(worker, 1)), newFixture(f.TB, f.store)
				own.box.calls = f.box.calls
				for rest := f.box.pending; len(rest) > 0; {
					n := min(len(rest), 1+random.IntN(9))
					own.box.pending, rest = slices.Clone(rest[:n]), rest[n:]
					assert.NoError(f, own.Drain(f.Context(), ""))
				}
			})
		}
		group.Wait()
		f.drain()

		assert.Equal(f, map[o.Label]int{o.LabelTrace: 4 * runs, o.LabelOutcome: 4 * runs, o.LabelCall: 3 * runs, o.LabelReward: 3}, f.labels())
		for _, run := range ids {
			assert.Equal(f, []int{0, 1, 2}, sequencesOf(f.trace(run, "")))
			assert.Empty(f, f.problems(run, ""))
		}
		reward := o.InitialReward
		for range runs {
			reward = 0.7*(0.7*(0.7*reward+0.3)) + 0.3
		}
		stats := f.stats()
		assert.InDelta(f, reward, stats["tool:git/log"].Reward, 1e-9)
		assert.Equal(f, []int64{3 * runs, runs, runs}, []int64{stats["tool:git/log"].Count, stats["workflow:notes"].Count, stats["skill:review"].Count})
	})
}

func TestARunLongerThanABatch(t *testing.T) {
	f, run := newFixture(t, graphtest.SQLite(t)), o.NewRunID()
	for i := range batchRecords + 10 {
		f.call(run, []string{"a", "b"}[i/7%2])
	}
	f.end(run, "a")
	f.end(run, "b")
	f.end(run, "")
	f.drain()
	assert.Len(t, f.trace(run, "").ToolCalls, batchRecords+10)
	assert.Empty(t, f.problems(run, ""))
}

// watched counts what reaches a store, and fails its nth commit.
type watched struct {
	graph.Store
	gets, commits, failing int
}

func (w *watched) Get(ctx context.Context, ids []string, properties ...string) (map[string]graph.Node, error) {
	w.gets++
	return w.Store.Get(ctx, ids, properties...)
}

func (w *watched) Commit(ctx context.Context, batch graph.Batch) error {
	if w.commits++; w.commits == w.failing {
		return errors.New("refused: MARKER")
	}
	return w.Store.Commit(ctx, batch)
}

func (f *fixture) linkedRun() o.RunID {
	f.commit(graph.Batch{Put: []graph.Node{
		{ID: o.ServerNode("git"), Label: o.LabelServer}, {ID: o.SkillResourceNode("review"), Label: o.LabelResource},
		{ID: o.ProcessNode("p"), Label: o.LabelProcess}, {ID: o.SkillNode("review"), Label: o.LabelSkill},
	}})
	run := o.NewRunID()
	f.call(run, "a", func(call *o.CallRecord) { call.Targets = []string{"skill:review", "skill:MARKER"} })
	f.end(run, "", func(trace *o.TraceRecord) {
		trace.Servers, trace.Skills, trace.Process = []string{"git", "gone"}, []string{"review"}, "p"
	})
	return run
}

func TestEnrichmentIsOneReadAndOneBatch(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		run, store := f.linkedRun(), &watched{Store: f.store}
		f.store = store
		f.drain()
		assert.Equal(f, []int{1, 2}, []int{store.gets, store.commits})

		links, err := store.Neighbours(f.Context(), graph.Walk{
			IDs: []string{f.id(run, ""), callID(f.id(run, ""), 0)}, Types: []o.Relation{o.ExecutedOn, o.UsesSkill, o.ExecutedProcess, o.ActedOn},
		})
		require.NoError(f, err)
		var edges []string
		for _, link := range links {
			edges = append(edges, string(link.Edge.Type)+" "+link.Edge.To)
		}
		assert.ElementsMatch(f, []string{
			"EXECUTED_ON srv:git", "USES_SKILL resource:skill:review", "EXECUTED_PROCESS bpmn_process:p", "ACTED_ON skill:review",
		}, edges)
		assert.NotContains(f, string(o.JSON(f.node(callID(f.id(run, ""), 0)))), "MARKER")
	})
}

func TestOnlyTheCoreBatchMustSucceed(t *testing.T) {
	f := newFixture(t, graphtest.SQLite(t))
	var log bytes.Buffer
	run, store := f.linkedRun(), &watched{Store: f.store, failing: 1}
	f.store, f.log = store, slog.New(slog.NewTextHandler(&log, nil))
	require.Error(t, f.Drain(t.Context(), ""))
	assert.Len(t, f.box.pending, 2)

	store.failing = 3
	f.drain()
	assert.Equal(t, 3, store.commits, "a failed enrichment is not tried again")
	assert.Empty(t, f.problems(run, ""))
	assert.Contains(t, log.String(), "WARN")
	assert.NotContains(t, log.String(), "MARKER")
}

func TestTargets(t *testing.T) {
	for args, want := range map[string][]string{
		`{"node_id": "skill:b", "id": "srv:a", "target": "skill:b"}`:     {"skill:b", "srv:a"},
		`{"id": 7, "invoice_id": "INV-7", "target": "https://x.test/a"}`: nil,
		`{"text": "skill:a", "paid": "skill:a", "in": {"id": "srv:a"}}`:  nil,
		`{"id": "note: some words"}`:                                     nil,
		`["id"]`:                                                         nil,
		`{"id": `:                                                        nil,
	} {
		assert.Equal(t, want, Targets(json.RawMessage(args)), args)
	}
}

func TestTheDocumentedCypherQueries(t *testing.T) {
	f := newFixture(t, onNeo4j(t))
	run := f.wholeRun()
	f.drain()
	args, result := f.box.key.Fingerprint("{}").Digest, f.box.key.Fingerprint("result").Digest
	for step, sequences := range map[string][]int{"": {0, 1, 2}, "a": {0, 2}, "b": {1}} {
		var short, long [][]any
		for _, sequence := range sequences {
			if sequence == 1 {
				short = append(short, []any{"workflow", "log", "error", args, ""})
				long = append(long, []any{"log", "error", args, int64(2), "", int64(0), "pref_error", int64(4)})
			} else {
				short = append(short, []any{"workflow", "log", "ok", args, result})
				long = append(long, []any{"log", "ok", args, int64(2), result, int64(6), "", int64(0)})
			}
		}
		params := map[string]any{"trace_id": f.id(run, step)}
		assert.Equal(t, short, graphtest.Cypher(t, `MATCH (t:RunTrace {id: $trace_id})-[:USED_TOOL]->(tc:ToolCall)
RETURN t.execution_mode, tc.tool_name, tc.status, tc.args_digest, tc.result_digest
ORDER BY tc.sequence`, params))
		assert.Equal(t, long, graphtest.Cypher(t, `MATCH (t:RunTrace {id: $trace_id})-[:USED_TOOL]->(tc:ToolCall)
RETURN tc.tool_name, tc.status,
       tc.args_digest, tc.args_character_count,
       tc.result_digest, tc.result_character_count,
       tc.error_digest, tc.error_character_count
ORDER BY tc.sequence`, params))
	}
}
