package e2e

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/service"
	o "github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/worker"
)

// sweep runs the janitor now.
func (s shop) sweep(t *testing.T) (swept o.Swept) {
	t.Helper()
	run, err := s.temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: o.TaskQueue}, o.WorkflowJanitor)
	require.NoError(t, err)
	require.NoError(t, run.Get(t.Context(), &swept))
	return swept
}

// sweptAway runs the janitor until a run has been closed as cancelled.
func (s shop) sweptAway(t *testing.T, run o.RunID) *o.Envelope {
	t.Helper()
	eventually(t, "the janitor has closed the run", func() bool { s.sweep(t); return s.status(run).Status.Settled() })
	return s.ends(run, o.Cancelled)
}

// behindTemporal stops the engine and changes its stores, as a worker does that then dies before it tells Temporal.
func (s shop) behindTemporal(change func(*service.Service)) {
	s.t.Helper()
	s.terminate()
	cfg, err := config.Load(filepath.Join(s.dir, "config.yaml"))
	require.NoError(s.t, err)
	w, err := worker.Open(s.t.Context(), worker.Options{Config: cfg, DataDir: s.dir, Log: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	change(w.Service())
	require.NoError(s.t, w.Stop())
}

func workflowsMatching(t *testing.T, c client.Client, query string) int64 {
	t.Helper()
	counted, err := c.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	require.NoError(t, err)
	return counted.Count
}

func deleteHistory(t *testing.T, c client.Client, run o.RunID) {
	t.Helper()
	_, err := c.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: string(run)},
	})
	require.NoError(t, err)
}

func TestOneSweepFindsDeletedHistoriesAmongManyWaitingRuns(t *testing.T) {
	t.Parallel()
	s := newShop(t, "")
	s.define("{name: gated, steps: [{id: signoff, kind: gate}]}")
	runs := make([]o.RunID, 130)
	for i := range runs {
		started, err := s.api().Start(t.Context(), o.RunRequest{Workflow: "gated"})
		require.NoError(t, err)
		runs[i] = started.RunID
	}
	c := s.temporal()
	listed := func(n int) func() bool {
		return func() bool { return workflowsMatching(t, c, "TidemarkWaiting = true") == int64(n) }
	}
	eventually(t, "they all wait", listed(len(runs)))
	lost := []o.RunID{runs[0], runs[64], runs[129]}
	for _, run := range lost {
		deleteHistory(t, c, run)
	}
	left := len(runs) - len(lost)
	eventually(t, "Temporal lists them no longer", listed(left))
	eventually(t, "their histories are gone", func() bool {
		return !slices.ContainsFunc(lost, func(run o.RunID) bool {
			_, err := c.DescribeWorkflowExecution(t.Context(), string(run), "")
			return err == nil
		})
	})

	s.sweep(t)
	for _, run := range lost {
		require.Equal(t, o.Cancelled, s.status(run).Status)
	}
	require.Len(t, cliJSON[[]o.RunListing](s.home, "runs", "--status", "waiting"), left)
}

func TestTheJanitorMendsWhatACrashLeft(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newShop(t, "")
	gated := flow("{id: signoff, kind: gate}")
	decided, cancelled := s.run(gated), s.run(gated)
	var unstarted o.RunID
	s.behindTemporal(func(parts *service.Service) {
		request, err := parts.Journal.Request(ctx, decided.ApprovalRequest.ApprovalID)
		require.NoError(t, err)
		_, _, err = parts.Journal.Decide(ctx, request, o.Decision{Verdict: o.VerdictApproved}, o.Home().ID)
		require.NoError(t, err)
		require.NoError(t, parts.Executor.Close(ctx, cancelled.RunID, o.CodeCancelled))
		row, err := parts.Executor.Admit(ctx, executor.Application{Principal: o.Home(), Request: o.RunRequest{Workflow: decided.Resolution.Name}})
		require.NoError(t, err)
		unstarted = row.ID
	})

	// Nothing here starts the janitor: its schedule does.
	s.ends(decided.RunID, o.Completed)
	s.ends(unstarted, o.Waiting)
	c := s.temporal()
	require.True(t, temporal.IsCanceledError(c.GetWorkflow(ctx, string(cancelled.RunID), "").Get(ctx, nil)))

	t.Run("a history that is gone", func(t *testing.T) {
		deleteHistory(t, c, unstarted)
		require.Equal(t, o.CodeTerminated, s.sweptAway(t, unstarted).Error.Code)
	})
	t.Run("a termination among more runs than one sweep asks about", func(t *testing.T) {
		oldest := s.run(gated).RunID
		for range 55 {
			_, err := s.api().Start(ctx, o.RunRequest{Workflow: decided.Resolution.Name})
			require.NoError(t, err)
		}
		eventually(t, "they all wait", func() bool {
			return workflowsMatching(t, c, "TidemarkWaiting = true AND ExecutionStatus = 'Running'") == 56
		})
		require.NoError(t, c.TerminateWorkflow(ctx, string(oldest), "", "a test"))
		eventually(t, "Temporal lists it", func() bool {
			return workflowsMatching(t, c, "ExecutionStatus = 'Terminated' AND TidemarkRunId = '"+string(oldest)+"'") == 1
		})
		s.sweep(t)
		require.Equal(t, o.Cancelled, s.status(oldest).Status)
	})
}

func TestTheJanitorAppliesRetentionAndLeavesNoLitter(t *testing.T) {
	t.Parallel()
	s := newShop(t, "retention: {transcripts: 1ms, content: 1ms, traces: 1ms}")
	open, closed := s.run(flow("{id: signoff, kind: gate}")), string(s.run(flow(noting("only", "x", ""))).RunID)
	eventually(t, "the trace has expired", func() bool { s.sweep(t); return s.cli("trace", closed).code == 2 })
	require.Equal(t, o.CodeErased, s.refused("output", closed).Code)
	require.Equal(t, o.Completed, s.status(o.RunID(closed)).Status)

	c := s.temporal()
	schedule := c.ScheduleClient().GetHandle(t.Context(), "tidemark-janitor")
	eventually(t, "a sweep has deleted an idle one before it", func() bool {
		described, err := schedule.Describe(t.Context())
		if err != nil { // it is made soon after the engine starts
			return false
		}
		for _, sweep := range described.Info.RecentActions {
			if _, err := c.DescribeWorkflowExecution(t.Context(), sweep.StartWorkflowResult.WorkflowID, ""); errors.As(err, new(*serviceerror.NotFound)) {
				return true
			}
		}
		require.NoError(t, schedule.Trigger(t.Context(), client.ScheduleTriggerOptions{}))
		return false
	})

	s.ok("approve", s.request(open, o.RequestGate))
	require.NoError(t, c.GetWorkflow(t.Context(), string(open.RunID), "").Get(t.Context(), nil), "an open run is never swept")
}

func TestARestoredJournalIsNotReplayed(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "drained")
	drained := s.run(flow(fmt.Sprintf("{id: pay, task: '%s', tools: [rig/charge, drained/hang]}", rig.Token(charges("drained", 1), rig.Calling("hang", "{}")))))
	steps := []string{"{id: first, kind: gate}", noting("write", "{{ run.id }}", "depends_on: [first]"), "{id: second, kind: gate, depends_on: [write]}"}
	open, ended := s.run(flow(steps...)), s.run(flow(steps[:2]...))
	live, backup := s.snapshot(config.JournalFile)

	s.ok("approve", s.request(open, o.RequestGate))
	s.ok("approve", s.request(ended, o.RequestGate))
	s.ends(open.RunID, o.Waiting)
	s.closedHistory(string(ended.RunID))
	later := s.startBare(t, anyWorkflowID, s.stored(steps...))
	later.waits()
	s.ok("approve", s.request(drained, o.RequestCall))
	s.stopDuring("drained")
	require.NoError(t, os.Rename(backup, live))

	// The backup has the first gate still open.
	s.ok("approve", open.ApprovalRequest.ApprovalID)
	s.sweep(t)
	for _, run := range []o.RunID{open.RunID, ended.RunID, drained.RunID} {
		s.closedHistory(string(run))
		require.Equal(t, o.CodeJournalBehind, s.ends(run, o.Failed).Error.Code)
		require.Equal(t, o.CodeRepeatsWrites, s.refused("retry", string(run)).Code)
	}
	require.Equal(t, map[string]int{"note": 2, "charge": 1}, s.rig.Counts().ByTool)
	later.c = s.temporal()
	later.signal("approval", jsonObject{"step": "first", "approved": true})
	require.Equal(t, "journal_behind", failureOf(t, later.c.GetWorkflow(t.Context(), later.GetID(), "").Get(t.Context(), nil)).Type())
}
