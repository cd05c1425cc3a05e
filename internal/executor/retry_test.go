package executor_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func (n *node) retry(run o.RunID, request o.RetryRequest) (o.RunID, error) {
	row, err := n.Journal.Run(n.t.Context(), run)
	require.NoError(n.t, err)
	if row, err = n.Executor.Retry(n.t.Context(), o.Home(), row, request); err != nil {
		return "", err
	}
	return row.ID, nil
}

func (n *node) retried(run o.RunID) o.RunID {
	n.t.Helper()
	next, err := n.retry(run, o.RetryRequest{})
	require.NoError(n.t, err)
	return next
}

func TestRetryKeepsFinishedStepsAndCalls(t *testing.T) {
	n := newStage(t).node(autoCharge)
	refused := rig.Turn{Text: "paid", FailFirst: rig.Failure{N: 1, Status: 400}}
	run := n.admit(`{id: first, tool: rig/charge, args: {order: a}}`, paying("depends_on: [first], retry: {attempts: 1}", charging("b"), refused))
	_, err := n.retry(run, o.RetryRequest{})
	require.Equal(t, o.CodeConflict, o.CodeOf(err), "the run is open")
	n.step(run, "first", o.Completed)
	n.step(run, "pay", o.Failed)
	n.close(run, "")

	next := n.retried(run)
	n.step(next, "first", o.Completed)
	n.step(next, "pay", o.Completed)
	n.close(next, "")
	require.Equal(t, []string{orderOf("a"), orderOf("b")}, n.writes())
	require.Equal(t, 3, n.Counts().Model)
	require.Empty(t, n.recorded(next), "each call has its node in the run that made it")

	_, err = n.retry(run, o.RetryRequest{})
	require.ErrorContains(t, err, string(next), "a run has one successor")
}

func TestRetryInheritsAnUnknownOutcomeAndItsKey(t *testing.T) {
	n := newStage(t).node(autoCharge).restarted(true)
	run := n.admit(paying("", charging("a")))
	n.loseReply()
	n.asks(run, "pay", o.RequestUnknown)
	n.close(run, o.CodeCancelled)
	unstarted := n.retried(run)
	n.close(unstarted, o.CodeCancelled)

	next := n.retried(unstarted)
	unknown := n.asks(next, "pay", o.RequestUnknown)
	require.Len(t, n.writes(), 1)
	n.decide(unknown, o.VerdictAgain)
	n.step(next, "pay", o.Completed)
	calls := n.Rig.Log().Tools
	require.JSONEq(t, string(calls[0].Meta), string(calls[1].Meta))
}

func TestWhyAdvisesNothingThatNeedsErasedContent(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit("{id: only, tool: rig/broken}")
	n.step(run, "only", o.Failed)
	n.close(run, "")
	require.NoError(t, n.Forget(t.Context(), o.Home(), run))
	why, err := n.Why(t.Context(), o.Home(), run)
	require.NoError(t, err)
	require.Equal(t, []any{"only", "rig/broken", o.CodeToolError}, []any{why.Step, why.Tool, why.Code})
	require.Len(t, why.Next, 1)
	require.Contains(t, why.Next[0], "start a new run")
}

func TestRetryInheritsNoApproval(t *testing.T) {
	for kind, step := range map[string]string{"a call": paying("", charging("a")), "a batch": chargeEach} {
		t.Run(kind, func(t *testing.T) {
			n := newStage(t).node("")
			run := n.admit(step)
			n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
			n.close(run, o.CodeCancelled)

			n.asks(n.retried(run), "pay", o.RequestCall)
			require.Empty(t, n.writes())
		})
	}
}

func TestRetryAsksBeforeItCouldRepeatAWrite(t *testing.T) {
	for name, cause := range map[string]func(*node, o.RunID) o.RetryRequest{
		"from a step": func(*node, o.RunID) o.RetryRequest { return o.RetryRequest{From: "pay"} },
		"an edited step": func(n *node, _ o.RunID) o.RetryRequest {
			n.define(paying("", charging("a")))
			return o.RetryRequest{}
		},
		"a renamed step": func(n *node, _ o.RunID) o.RetryRequest {
			n.define(`{id: other, tool: rig/charge, args: {order: a}}`)
			return o.RetryRequest{}
		},
		"erased transcripts": func(n *node, _ o.RunID) o.RetryRequest {
			_, err := n.Journal.Sweep(n.t.Context(), journal.Cutoffs{Transcripts: time.Now()})
			require.NoError(n.t, err)
			return o.RetryRequest{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newStage(t).node(autoCharge)
			run := n.admit(paying("max_turns: 1", charging("a")))
			n.step(run, "pay", o.Failed)
			n.close(run, "")
			request := cause(n, run)

			_, err := n.retry(run, request)
			require.Equal(t, o.CodeRepeatsWrites, o.CodeOf(err))
			require.ErrorContains(t, err, "rig/charge in step pay (1)")
			request.RepeatWrites = true
			_, err = n.retry(run, request)
			require.NoError(t, err)
		})
	}
}

func TestRetryComparesEachSubWorkflowOnce(t *testing.T) {
	const depth, calls = 7, 30 // 30^6 paths lead to the innermost workflow
	n := newStage(t).node(autoCharge)
	store := func(level int, steps string) {
		content := fmt.Sprintf("{name: level%d, description: A test., steps: [%s]}", level, steps)
		report, err := n.Ingest(t.Context(), o.Home(), []catalog.File{{Path: "level.yaml", Content: content}})
		require.NoError(t, err)
		require.NotEqual(t, catalog.Refused, report.Files[0].Status, "%v", report.Files[0].Faults)
	}
	const innermost = "{id: pay, tool: rig/charge, args: {order: %s}}, {id: signoff, kind: gate, depends_on: [pay]}"
	store(depth, fmt.Sprintf(innermost, "a"))
	for level := depth - 1; level > 0; level-- {
		steps := fmt.Sprintf("{id: s0, workflow: level%d}", level+1)
		for i := 1; i < calls; i++ {
			steps += fmt.Sprintf(", {id: s%d, workflow: level%d, depends_on: [s%d]}", i, level+1, i-1)
		}
		store(level, steps)
	}
	run := n.admit("{id: all, workflow: level1}")
	n.asks(run, "all", o.RequestGate)
	n.close(run, o.CodeCancelled)

	store(depth, fmt.Sprintf(innermost, "b"))
	_, err := n.retry(run, o.RetryRequest{})
	require.Equal(t, o.CodeRepeatsWrites, o.CodeOf(err), "an edit at any depth starts the step afresh")

	store(depth, fmt.Sprintf(innermost, "a"))
	n.asks(n.retried(run), "all", o.RequestGate)
	require.Equal(t, []string{orderOf("a")}, n.writes())
}
