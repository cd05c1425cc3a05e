package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	o "github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/starter"
)

// These cases spell out every name and payload, as a client in another language would.
var temporalCases = map[string]func(*testing.T, shop){
	"a client waits, asks and approves":             clientApproves,
	"a signal decides a gate once":                  signalDecidesOnce,
	"a failure carries its code and the envelope":   failureCarriesTheEnvelope,
	"a key leads to another execution's run":        keyLeadsToAnotherExecution,
	"a reset repeats nothing":                       resetRepeatsNothing,
	"a reset does not lose the call under way":      resetKeepsTheCallUnderWay,
	"a terminated run stops, and its id is free":    terminatedRunStops,
	"a workflow that timed out is closed":           timedOutRunIsClosed,
	"a long history continues as new":               longHistoryIsRenewed,
	"the starter cancels, and tells why it refuses": starterCancelsAndRefuses,
}

type jsonObject = map[string]any

// bareRun is a workflow that a Temporal client started.
type bareRun struct {
	client.WorkflowRun
	t *testing.T
	c client.Client
}

// stored stores a flow, and returns the payload that runs it.
func (s shop) stored(steps ...string) jsonObject {
	definition := flow(steps...)
	s.define(definition)
	name, _, _ := strings.Cut(strings.TrimPrefix(definition, "name: "), "\n")
	return jsonObject{"workflow": name}
}

func (s shop) startBare(t *testing.T, options client.StartWorkflowOptions, payload jsonObject) bareRun {
	t.Helper()
	c := s.temporal()
	options.TaskQueue = "tidemark"
	run, err := c.ExecuteWorkflow(t.Context(), options, "RunWorkflow", payload)
	require.NoError(t, err)
	return bareRun{run, t, c}
}

var anyWorkflowID client.StartWorkflowOptions

func (b bareRun) update(into any, name string, args ...any) error {
	handle, err := b.c.UpdateWorkflow(b.t.Context(), client.UpdateWorkflowOptions{
		WorkflowID: b.GetID(), UpdateName: name, Args: args, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return err
	}
	return handle.Get(b.t.Context(), into)
}

func (b bareRun) waits() (envelope *o.Envelope) {
	b.t.Helper()
	require.NoError(b.t, b.update(&envelope, "wait"))
	require.Equal(b.t, o.Waiting, envelope.Status)
	return envelope
}

func (b bareRun) signal(name string, payload any) {
	b.t.Helper()
	require.NoError(b.t, b.c.SignalWorkflow(b.t.Context(), b.GetID(), "", name, payload))
}

func (b bareRun) approves(step string) {
	b.t.Helper()
	require.NoError(b.t, b.update(nil, "approval", jsonObject{"step": step, "approved": true}))
}

// completes waits for the result of the workflow id's latest execution.
func (b bareRun) completes() (envelope *o.Envelope) {
	b.t.Helper()
	require.NoError(b.t, b.c.GetWorkflow(b.t.Context(), b.GetID(), "").Get(b.t.Context(), &envelope))
	return envelope
}

// reset goes back to the end of the first workflow task, before admit.
func (b bareRun) reset() {
	b.t.Helper()
	_, err := b.c.ResetWorkflowExecution(b.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: b.GetID()},
		WorkflowTaskFinishEventId: 4, RequestId: rand.Text(), Reason: "a test",
	})
	require.NoError(b.t, err)
}

func failureOf(t *testing.T, err error) *temporal.ApplicationError {
	t.Helper()
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	require.True(t, ok, "%v", err)
	return failure
}

func clientApproves(t *testing.T, s shop) {
	payload := s.stored("{id: signoff, kind: gate, task: 'A private question?'}", "{id: pay, tool: rig/charge, args: {order: bare}, depends_on: [signoff]}")
	b := s.startBare(t, anyWorkflowID, payload)
	gate := b.waits()
	require.Equal(t, "A private question?", gate.ApprovalRequest.Reason)

	answer, err := b.c.QueryWorkflow(t.Context(), b.GetID(), "", "status")
	require.NoError(t, err)
	var status o.Envelope
	require.NoError(t, answer.Get(&status))
	require.Equal(t, gate.ApprovalRequest.ApprovalID, s.request(&status, o.RequestGate))
	require.NotContains(t, string(o.JSON(status)), "private")
	eventually(t, "the list filters by the three attributes", func() bool {
		return workflowsMatching(t, b.c, "TidemarkWaiting = true AND TidemarkRunId = '"+string(gate.RunID)+"' AND TidemarkWorkflow = '"+gate.Resolution.Name+"'") == 1
	})

	decision := jsonObject{"approval_id": gate.ApprovalRequest.ApprovalID}
	require.Equal(t, "invalid_request", failureOf(t, b.update(nil, "approval", decision)).Type(), "no answer is not a no")
	decision["approved"], decision["reason"], decision["by"] = true, "fine", "user:root"
	stranger := s.startBare(t, anyWorkflowID, payload)
	require.Equal(t, "not_found", failureOf(t, stranger.update(nil, "approval", decision)).Type())
	require.NoError(t, b.update(nil, "approval", decision))
	require.Equal(t, "conflict", failureOf(t, b.update(nil, "approval", decision)).Type())

	b.signal("approval", jsonObject{"approval_id": s.request(b.waits(), o.RequestCall), "approved": true})
	require.Equal(t, "charged bare", b.completes().Output)
	require.JSONEq(t, `{"decision": "approved", "reason": "fine", "by": "temporal-client"}`, s.ok("output", string(gate.RunID), "signoff"))
}

func signalDecidesOnce(t *testing.T, s shop) {
	b := s.startBare(t, anyWorkflowID, s.stored("{id: first, kind: gate}", "{id: second, kind: gate, depends_on: [first]}"))
	b.waits()
	b.signal("approval", "not an object")
	b.signal("approval", jsonObject{"step": "second", "approved": true})
	b.signal("approval", jsonObject{"step": "first", "approved": true})
	b.signal("approval", jsonObject{"step": "first", "approved": false})
	require.Equal(t, map[string]o.Status{"first": o.Completed, "second": o.Waiting}, stepStatuses(b.waits()))
}

func failureCarriesTheEnvelope(t *testing.T, s shop) {
	payload := s.stored("{id: only, tool: rig/broken, retry: {attempts: 1}}")
	failure := failureOf(t, s.startBare(t, anyWorkflowID, payload).Get(t.Context(), nil))
	var envelope o.Envelope
	require.NoError(t, failure.Details(&envelope))
	require.Equal(t, []any{"tool_error", o.Failed, "only"}, []any{failure.Type(), envelope.Status, envelope.Error.Step})

	payload["input"] = jsonObject{}
	failure = failureOf(t, s.startBare(t, anyWorkflowID, payload).Get(t.Context(), nil))
	require.Equal(t, "invalid_request", failure.Type())
	require.Contains(t, failure.Message(), `"input"`)
}

func keyLeadsToAnotherExecution(t *testing.T, s shop) {
	payload := s.stored("{id: first, kind: gate}", "{id: second, kind: gate, depends_on: [first]}", noting("then", "{{ run.id }}", "depends_on: [second]"))
	payload["key"] = "one run"
	driver := s.startBare(t, anyWorkflowID, payload)
	run := driver.waits().RunID
	follower := s.startBare(t, anyWorkflowID, payload)
	require.Equal(t, run, follower.waits().RunID)

	driver.approves("first")
	require.Equal(t, "second", follower.waits().ApprovalRequest.Step)
	follower.approves("second")
	require.Equal(t, []o.RunID{run, run, run}, []o.RunID{driver.completes().RunID, follower.completes().RunID, s.startBare(t, anyWorkflowID, payload).completes().RunID})
	require.Len(t, s.calls("note", string(run)), 1)

	payload["task"] = "something else"
	require.Equal(t, "conflict", failureOf(t, s.startBare(t, anyWorkflowID, payload).Get(t.Context(), nil)).Type())

	payload["key"] = "a cancelled run"
	driver = s.startBare(t, anyWorkflowID, payload)
	run = driver.waits().RunID
	follower = s.startBare(t, anyWorkflowID, payload)
	require.NoError(t, follower.c.CancelWorkflow(t.Context(), follower.GetID(), ""))
	require.True(t, temporal.IsCanceledError(follower.Get(t.Context(), nil)))
	s.ends(run, o.Cancelled)
}

func resetRepeatsNothing(t *testing.T, s shop) {
	b := s.startBare(t, anyWorkflowID, s.stored(noting("before", "{{ run.id }}", ""), "{id: signoff, kind: gate, depends_on: [before]}",
		noting("after", "{{ run.id }}", "depends_on: [signoff]")))
	waiting := b.waits()
	b.reset()
	require.Equal(t, waiting.ApprovalRequest.ApprovalID, b.waits().ApprovalRequest.ApprovalID)
	s.sweep(t)
	b.approves("signoff")
	require.Equal(t, "noted", b.completes().Output)

	s.ok("forget", string(waiting.RunID))
	b.reset()
	require.Equal(t, waiting.RunID, b.completes().RunID, "a tombstone answers")
	require.Len(t, s.calls("note", string(waiting.RunID)), 2)
	require.Equal(t, []string{"note ok", "note ok"}, s.traced(waiting.RunID))
}

func resetKeepsTheCallUnderWay(t *testing.T, s shop) {
	b := s.startBare(t, anyWorkflowID, s.stored("{id: slow, tool: reset/hang}"))
	s.hanging("reset")
	b.reset()
	s.request(b.waits(), o.RequestUnknown)

	s.slow["reset"].Add("release")
	require.Equal(t, "released", b.completes().Output)
	require.Equal(t, 1, s.slow["reset"].Count("hang"))
}

func terminatedRunStops(t *testing.T, s shop) {
	run := s.start(flow("{id: slow, tool: terminated/hang}"))
	s.hanging("terminated")
	require.NoError(t, s.temporal().TerminateWorkflow(t.Context(), string(run), "", "a test"))
	require.Equal(t, o.CodeTerminated, s.sweptAway(t, run).Error.Code)
	eventually(t, "the tool hears of it", func() bool { return s.slow["terminated"].Count("cancelled") == 1 })
	require.Equal(t, []string{"hang unknown"}, s.traced(run))

	sameID, payload := client.StartWorkflowOptions{ID: "used twice"}, s.stored("{id: signoff, kind: gate}")
	first := s.startBare(t, sameID, payload)
	old := first.waits().RunID
	require.NoError(t, first.c.TerminateWorkflow(t.Context(), sameID.ID, "", "a test"))
	second := s.startBare(t, sameID, payload)
	require.NotEqual(t, old, second.waits().RunID)
	s.ok("cancel", string(old))
	s.sweep(t)
	second.approves("signoff")
	require.Equal(t, o.Completed, second.completes().Status, "the end of the first run leaves the second alone")
}

func timedOutRunIsClosed(t *testing.T, s shop) {
	payload := s.stored("{id: signoff, kind: gate}")
	var runs []o.RunListing
	for limit := 500 * time.Millisecond; len(runs) == 0; limit *= 4 { // on a busy machine it may time out before it is admitted
		require.True(t, temporal.IsTimeoutError(s.startBare(t, client.StartWorkflowOptions{WorkflowExecutionTimeout: limit}, payload).Get(t.Context(), nil)))
		runs = cliJSON[[]o.RunListing](s.home, "runs", "--workflow", payload["workflow"].(string))
	}
	require.Equal(t, o.CodeTerminated, s.sweptAway(t, runs[0].RunID).Error.Code)
}

func longHistoryIsRenewed(t *testing.T, s shop) {
	b := s.startBare(t, anyWorkflowID, s.stored(noting("before", "{{ run.id }}", ""), "{id: signoff, kind: gate, depends_on: [before]}"))
	waiting, first := b.waits(), b.GetRunID()
	eventually(t, "the workflow has continued as new", func() bool {
		b.signal("wake", strings.Repeat("x", 450_000)) // Temporal suggests that from 4 MB
		described, err := b.c.DescribeWorkflowExecution(t.Context(), b.GetID(), first)
		require.NoError(t, err)
		return described.WorkflowExecutionInfo.Status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
	})
	require.Equal(t, waiting.ApprovalRequest.ApprovalID, b.waits().ApprovalRequest.ApprovalID)
	s.sweep(t)
	b.approves("signoff")
	require.Equal(t, waiting.RunID, b.completes().RunID)
	require.Len(t, s.calls("note", string(waiting.RunID)), 1)
}

func starterCancelsAndRefuses(t *testing.T, s shop) {
	ctx, runs := t.Context(), starter.Starter{Client: s.temporal()}
	refused, err := runs.Start(ctx, o.RunRequest{Workflow: "no-such-workflow"})
	require.NoError(t, err)
	_, err = refused.Wait(ctx)
	require.Equal(t, o.CodeDefinitionMissing, o.CodeOf(err), "%v", err)

	definition := flow("{id: signoff, kind: gate, task: 'A private question?'}")
	rejected, cancelled := runs.Attach(string(s.start(definition))), runs.Attach(string(s.start(definition)))
	envelope, err := rejected.Wait(ctx)
	require.NoError(t, err)
	require.NotContains(t, envelope.ApprovalRequest.Reason, "private", "this run's caller kept its content out of Temporal")
	require.NoError(t, rejected.Reject(ctx, s.request(envelope, o.RequestGate), ""))
	require.NoError(t, cancelled.Cancel(ctx))
	for run, status := range map[*starter.Run]o.Status{rejected: o.Failed, cancelled: o.Cancelled} {
		for _, read := range []func(context.Context) (*o.Envelope, error){run.Result, run.Wait, run.Status} {
			envelope, err = read(ctx)
			require.NoError(t, err)
			require.Equal(t, status, envelope.Status)
		}
	}
}
