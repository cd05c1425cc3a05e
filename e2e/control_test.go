package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

var controlCases = map[string]func(*testing.T, shop){
	"cancel reaches a tool under way":          cancelReachesTheTool,
	"a step does not wait for a slow stranger": strangersDoNotWait,
	"a failed run is explained, and retried":   failureIsRetried,
	"retry --from asks about writes":           retryFromAsks,
	"a key gives the same run":                 keyGivesTheSameRun,
	"content is kept on request, until forget": contentIsKeptAndForgotten,
	"verify finds an edited call":              verifyFindsAnEdit,
}

func cancelReachesTheTool(t *testing.T, s shop) {
	run := s.start(flow("{id: slow, tool: cancelled/hang}", "{id: signoff, kind: gate}", noting("next", "{{ run.id }}", "depends_on: [slow]")))
	s.hanging("cancelled")
	require.Equal(t, o.Cancelled, cliJSON[o.Envelope](s.home, "cancel", string(run)).Status)

	eventually(t, "the tool hears of it", func() bool { return s.slow["cancelled"].Count("cancelled") == 1 })
	require.True(t, temporal.IsCanceledError(s.temporal().GetWorkflow(t.Context(), string(run), "").Get(t.Context(), nil)))
	require.Equal(t, []string{"hang unknown"}, s.traced(run))
	require.Empty(t, s.calls("note", string(run)))
	require.Empty(t, cliJSON[[]o.ApprovalRequest](s.home, "approvals", string(run)))

	retried := s.envelope("retry", string(run))
	require.Equal(t, o.Waiting, stepStatuses(retried)["slow"], "the retry asks what became of the call")
	require.Equal(t, 1, s.slow["cancelled"].Count("hang"))
}

func strangersDoNotWait(t *testing.T, s shop) {
	run := s.start(flow("{id: a, tool: sibling/hang}", noting("b", "x", ""), noting("c", "x", "depends_on: [b]")))
	eventually(t, "c has finished", func() bool { return stepStatuses(s.status(run))["c"] == o.Completed })
	s.hanging("sibling")
	require.Equal(t, o.Running, stepStatuses(s.status(run))["a"])
	s.slow["sibling"].Add("release")
	s.ends(run, o.Completed)
}

func failureIsRetried(t *testing.T, s shop) {
	refusal := rig.Turn{Text: "sent", FailFirst: rig.Failure{N: 1, Status: 400}}
	failed := s.run(flow(payer("retry: {attempts: 1}", rig.Calling("note", `{"text":"before the refusal"}`), rig.Calling("broken", "{}"), refusal)))
	require.Equal(t, o.Failed, failed.Status)
	why := cliJSON[o.Diagnosis](s.home, "why", string(failed.RunID))
	require.Equal(t, []any{"pay", "rig/broken", o.CodeModelRefused}, []any{why.Step, why.Tool, why.Code})
	require.Contains(t, why.Next[len(why.Next)-1], "tidemark retry "+string(failed.RunID))

	retried := s.envelope("retry", string(failed.RunID))
	require.Equal(t, []any{"sent", failed.RunID}, []any{retried.Output, retried.RetryOf})
	require.Len(t, s.calls("note", "before the refusal"), 1)
	require.Contains(t, s.refused("retry", string(failed.RunID)).Message, string(retried.RunID))
}

func retryFromAsks(t *testing.T, s shop) {
	run := string(s.run(flow(noting("first", "redo-first", ""), noting("second", "redo-second", "depends_on: [first]"))).RunID)
	require.Contains(t, s.refused("retry", run, "--from", "secnod").Message, "second")
	require.Equal(t, o.CodeRepeatsWrites, s.refused("retry", run, "--from", "second").Code)

	p := s.terminal("retry", run, "--from", "second")
	p.await("rig/note in step second (1)")
	p.answer("Repeat these writes?", "y\n")
	require.Zero(t, p.wait().code)
	require.Len(t, s.calls("note", "redo-first"), 1)
	require.Len(t, s.calls("note", "redo-second"), 2)
}

func keyGivesTheSameRun(t *testing.T, s shop) {
	s.define("name: keyed\ndescription: A test.\ninputs: {text: {type: string}}\nsteps: [" + noting("only", "{{ inputs.text }}", "") + "]")
	args := []string{"--json", "run", "keyed", "--key", "order-17", "-i", "text=keyed-once"}
	first, second := s.spawn(args...), s.spawn(args...)
	run := decode[o.Envelope](t, first.wait().stdout).RunID
	require.Equal(t, run, decode[o.Envelope](t, second.wait().stdout).RunID)
	require.Equal(t, o.CodeConflict, s.refused("run", "keyed", "--key", "order-17", "-i", "text=another").Code)

	s.ok("forget", string(run))
	require.Equal(t, run, s.envelope(args[1:]...).RunID, "a key outlives its run's content")
	require.Len(t, s.calls("note", "keyed-once"), 1)
}

func contentIsKeptAndForgotten(t *testing.T, s shop) {
	definition := flow(payer("", rig.Calling("lookup", `{"key":"a private matter"}`), rig.Turn{Text: "the answer"}))
	plain, captured := string(s.run(definition).RunID), string(s.run(definition, "--capture").RunID)
	require.Equal(t, o.CodeErased, s.refused("transcript", plain).Code)
	require.Contains(t, s.ok("transcript", captured), "a private matter")

	s.ok("forget", captured)
	for _, command := range [][]string{{"transcript", captured}, {"output", captured}, {"retry", captured, "--from", "pay"}} {
		require.Equal(t, o.CodeErased, s.refused(command...).Code, command)
	}
	require.Empty(t, s.ends(o.RunID(captured), o.Completed).Output)
	require.Equal(t, []string{"lookup ok"}, s.traced(o.RunID(captured)))
	require.Equal(t, o.CodeConflict, s.refused("forget", string(s.run(flow("{id: open, kind: gate}")).RunID)).Code)
}

func verifyFindsAnEdit(t *testing.T, s shop) {
	run := string(s.run(flow(noting("only", "x", ""))).RunID)
	s.ok("verify", run)
	call := cliJSON[provenance.Trace](s.home, "trace", run).ToolCalls[0].ID

	store, err := sqlite.Open(filepath.Join(s.dir, config.GraphFile))
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, store.Commit(t.Context(), graph.Batch{Updates: []graph.Update{{ID: call, Set: graph.Props{"tool_name": "lookup"}}}}))
	require.Contains(t, s.expect(1, "verify", run).stdout, call)
}
