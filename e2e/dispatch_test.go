package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/dispatch/dispatchtest"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestDispatch(t *testing.T) {
	t.Parallel()
	h := newHarbour(t)
	for name, test := range map[string]func(*home){
		"two waves": dispatchRunsTwoWaves, "preflight": dispatchPreflight, "scopes": dispatchEnforcesScopes, "from Temporal": dispatchFromTemporal,
		"human gate": dispatchWaitsForAPerson, "rejection": dispatchRejected, "failing receipts": dispatchBlockedByReceipts,
		"time-out": dispatchTimesOut, "spawn failure": dispatchCannotSpawn, "terminated agent": dispatchLosesAnAgent, "cancel": dispatchCancelled,
		"reset": dispatchNeverReplaysASpawn,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(h.in(t))
		})
	}
}

func dispatchRunsTwoWaves(h *home) {
	t, records := h.t, filepath.Join(h.t.TempDir(), "records")
	d, summary := h.execute(0, harbour{
		sounder: []rig.Turn{{Text: `{"status": "pass", "artifacts": ["shoal.csv"], "handoff_note": "a shoal by the pier"}`}},
		clerk:   []rig.Turn{{Text: `{"status": "pass", "handoff_note": "nine buoys"}`}},
	}, "--records", records)
	assert.Equal(t, dispatch.Complete, summary.State.State)
	assert.Equal(t, summary, d.report().Summary)
	require.Len(t, summary.Receipts, 3)
	assert.Equal(t, dispatch.List{"shoal.csv"}, summary.Receipts[0].Artifacts)

	require.Len(t, d.asked(2), 1)
	prompt := string(d.asked(2)[0].Body)
	assert.Contains(t, prompt, "a shoal by the pier", "the receipt that is among its inputs")
	for _, foreign := range []string{"nine buoys", "Survey the harbour", "register/", "You are the"} {
		assert.NotContains(t, prompt, foreign)
	}

	temporal := h.temporal()
	history, counts := d.history(temporal, string(d.run))
	assert.Equal(t, 3, counts[enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED])
	child, _ := d.history(temporal, summary.Receipts[0].Agent)
	for _, content := range []string{"shoal", "logs/depths.csv", d.tokens[0]} {
		assert.NotContains(t, history+child, content)
	}

	events, err := os.ReadFile(filepath.Join(records, "events.jsonl"))
	require.NoError(t, err)
	assert.Equal(t, len(summary.Events), strings.Count(string(events), "\n"))
	assert.Contains(t, h.ok("records", string(d.run), records), "State: complete")
	assert.Contains(t, h.refused("records", string(d.run), h.work).Message, "not empty")
	h.ok("forget", string(d.run))
	assert.Equal(t, o.CodeErased, h.refused("records", string(d.run)).Code)
}

func dispatchPreflight(h *home) {
	t, valid := h.t, h.write("valid.json", string(dispatchtest.Harbour(`dispatch_id="unstarted"`)))
	fields := cliJSON[map[string]any](h, "orchestrate", "execute", valid, "--preflight")
	assert.Len(t, fields, 16)
	assert.EqualValues(t, 3, fields["action_count"])

	with := func(name string, edits ...string) []string {
		return []string{"execute", h.write(name, string(dispatchtest.Harbour(append(edits, `dispatch_id="unstarted"`)...)))}
	}
	for _, c := range []struct {
		args          []string
		blocker, hint string
	}{
		{nil, dispatch.BlockArguments, "tidemark ask"},
		{[]string{"plan", valid}, dispatch.BlockArguments, "tidemark ask"},
		{[]string{"execute", valid, valid}, dispatch.BlockArguments, "tidemark ask"},
		{[]string{"execute", "absent.json"}, dispatch.BlockArguments, "absent.json"},
		{[]string{"execute", h.write("latin1.json", "{\n\"a\": \"\xe9\"}")}, dispatch.BlockValidation, "line 2: the text is not UTF-8"},
		{with("scope.json", `role.1.write_scope=["../x"]`), dispatch.BlockValidation, "(rule 9)"},
		{with("pending.json", `strategy.authorization="requires_user_permission"`), dispatch.BlockAuthorization, "approved"},
		{with("ghost.json", `role.2.capability_ref="ghost"`, `steps.2.capability_ref="ghost"`), dispatch.BlockCapability, `named "ghost"`},
	} {
		got := h.expect(2, append([]string{"--json", "orchestrate"}, c.args...)...)
		summary := decode[dispatch.Summary](t, got.stdout)
		assert.Equal(t, dispatch.List{c.blocker}, summary.Preflight.Blockers, c.args)
		assert.Contains(t, got.stderr, c.hint)
	}
	assert.NotContains(t, h.ok("runs"), "unstarted")
}

func dispatchEnforcesScopes(h *home) {
	t := h.t
	note := func(path string) rig.Turn { return rig.Calling("note", `{"text": "scoped", "path": "`+path+`"}`) }
	d, _ := h.execute(3, harbour{
		sounder: []rig.Turn{note("register/a")},
		clerk:   []rig.Turn{note("charts/a"), note("register/../logs/a"), note("/harbour/register/a"), rig.Calling("charge", `{"order": "scoped"}`)},
	})
	assert.Len(t, d.asked(0)[0].Tools, 4, "a read-only role is offered only lookup, echo and broken, beside read_result")
	notes := h.calls("note", "scoped")
	require.Len(t, notes, 1)
	assert.Contains(t, string(notes[0].Args), "/harbour/register/a")

	request := h.status(d.run).ApprovalRequest
	assert.Equal(t, "rig/charge", request.Tool, "its paths are not declared, so the policy's auto does not count")
	assert.Empty(t, h.calls("charge", "scoped"))
	h.ok("approve", request.ApprovalID)
	assert.Equal(t, o.Completed, h.wait(d.run).Status)
	assert.Len(t, h.calls("charge", "scoped"), 1)
	assert.Equal(t, dispatch.Complete, d.report().State.State)

	denied := 0
	for _, call := range cliJSON[provenance.Trace](h, "trace", string(d.run)).ToolCalls {
		if call.Code == o.CodeOutOfScope && !call.Sent {
			denied++
		}
	}
	assert.Equal(t, 3, denied)
	h.ok("verify", string(d.run))
}

func dispatchFromTemporal(h *home) {
	t, temporal := h.t, h.temporal()
	execute := func(d harbour) (envelope o.Envelope, err error) {
		document, _ := d.document()
		run, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: o.TaskQueue}, o.WorkflowDispatch, json.RawMessage(document))
		require.NoError(t, err)
		return envelope, run.Get(t.Context(), &envelope)
	}
	envelope, err := execute(harbour{})
	require.NoError(t, err)
	assert.Contains(t, envelope.Output, `{"state":"complete","agents":[{"action_id":"spawn-0001","role":"sounding","status":"pass"`)
	_, err = execute(harbour{edits: []string{`strategy.authorization="requires_user_permission"`}})
	assert.ErrorContains(t, err, dispatch.BlockAuthorization)
}

var humanGate = []string{`gates.0.kind="human_approval"`}

func dispatchWaitsForAPerson(h *home) {
	t := h.t
	d, summary := h.execute(3, harbour{edits: humanGate})
	assert.Len(t, summary.Receipts, 2)
	assert.Equal(t, dispatch.ReceiptJoined, summary.Events[len(summary.Events)-1].Event)
	assert.Empty(t, d.asked(2))
	require.NoError(t, h.temporal().SignalWorkflow(t.Context(), string(d.run), "", o.MessageApproval, o.Approval{Step: "surveyed", Approved: new(true)}))
	eventually(t, "the dispatch completes", func() bool { return h.status(d.run).Status == o.Completed })
	assert.Len(t, d.report().Receipts, 3)
}

func dispatchRejected(h *home) {
	d, _ := h.execute(3, harbour{edits: []string{`wave.0.join_policy="human_gate"`}})
	h.ok("reject", h.status(d.run).ApprovalRequest.ApprovalID)
	assert.Equal(h.t, dispatch.CodeGateBlocked, h.wait(d.run).Error.Code)
	assert.Equal(h.t, dispatch.List{dispatch.BlockRejected}, d.report().State.Blockers)
	assert.Empty(h.t, d.asked(2))
}

func dispatchBlockedByReceipts(h *home) {
	t := h.t
	d, summary := h.execute(1, harbour{
		sounder: []rig.Turn{{Text: `{"status": "pass", "role": "drawing"}`}},
		clerk:   []rig.Turn{{Text: "All is well.", Repeat: 10}},
		edits:   humanGate, // nobody is asked to approve a failure
	})
	assert.Equal(t, dispatch.GateBlock, d.report().State.State)
	assert.Subset(t, summary.State.Blockers, []string{"spawn-0001:identity_mismatch:role", "spawn-0002:malformed_result"})
	assert.Empty(t, d.asked(2))

	// A retry is a new run with its own events, which asks again only the agent that failed.
	d, _ = h.execute(1, harbour{clerk: []rig.Turn{{Text: `{"status": "fail", "blockers": ["a buoy is adrift"]}`}}})
	retried := h.envelope("retry", string(d.run))
	d.run = retried.RunID
	assert.Contains(t, retried.Error.Message, "spawn-0002:a buoy is adrift")
	assert.Len(t, d.report().Receipts, 2)
	assert.Equal(t, []int{1, 2}, []int{len(d.asked(0)), len(d.asked(1))})
}

var neverAnswers = []rig.Turn{{DelayMS: 600_000}}

func dispatchTimesOut(h *home) {
	t := h.t
	d, summary := h.execute(1, harbour{sounder: neverAnswers, clerk: neverAnswers}, "--wait", "1s")
	for _, receipt := range summary.Receipts {
		assert.Equal(t, []any{dispatch.TimedOut, dispatch.Block, dispatch.List{"missing_result"}}, []any{receipt.Status, receipt.Validation, receipt.Blockers})
	}
	assert.Equal(t, []string{dispatch.WaitTimedOut, dispatch.AgentInterrupted, dispatch.ReceiptJoined}, eventsOf(d.report().Events, "spawn-0002")[3:])
	_, counts := d.history(h.temporal(), string(d.run))
	assert.Equal(t, 2, counts[enums.EVENT_TYPE_REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED])
	assert.Empty(t, d.asked(2))
}

func dispatchCannotSpawn(h *home) {
	t := h.t
	d, _ := h.execute(3, harbour{edits: append([]string{"role.2.agent_count=3"}, humanGate...)})
	// Temporal refuses a child whose id is taken.
	_, err := h.temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: o.AgentID(d.run, "spawn-0004"), TaskQueue: "unserved"}, "Other")
	require.NoError(t, err)
	h.ok("approve", h.status(d.run).ApprovalRequest.ApprovalID)
	assert.Equal(t, dispatch.CodeBlocked, h.wait(d.run).Error.Code)
	report := d.report()
	closeout := report.Closeout
	assert.Equal(t, []dispatch.List{{"spawn-0003"}, {"spawn-0004"}, {"spawn-0005"}}, []dispatch.List{closeout.Cleaned, closeout.Failed, closeout.Unattempted})
	assert.Equal(t, dispatch.List{dispatch.BlockSpawn}, report.State.Blockers)
	assert.Len(t, report.Receipts, 2)
	assert.Len(t, d.asked(2), 1)
}

func dispatchNeverReplaysASpawn(h *home) {
	t := h.t
	d, before := h.execute(3, harbour{edits: humanGate})
	const firstTaskCompleted = 4
	_, err := h.temporal().ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: string(d.run)}, WorkflowTaskFinishEventId: firstTaskCompleted,
	})
	require.NoError(t, err)
	eventually(t, "the dispatch is blocked", func() bool { return h.status(d.run).Status == o.Failed })
	after := cliJSON[dispatch.Report](h, "records", string(d.run))
	assert.Equal(t, dispatch.List{"replayed_action:spawn-0001"}, after.State.Blockers)
	assert.Equal(t, before.Events, after.Events)
	assert.Len(t, d.asked(0), 1)
}

var asksApproval = []rig.Turn{rig.Calling("charge", `{"order": "never approved"}`)}

func dispatchLosesAnAgent(h *home) {
	d, _ := h.execute(3, harbour{clerk: asksApproval})
	require.NoError(h.t, h.temporal().TerminateWorkflow(h.t.Context(), o.AgentID(d.run, "spawn-0002"), "", ""))
	eventually(h.t, "the dispatch fails", func() bool { return h.status(d.run).Status == o.Failed })
	assert.Contains(h.t, d.report().State.Blockers, "spawn-0002:agent_failed:terminated")
	assert.Empty(h.t, h.calls("charge", "never approved"))
}

func dispatchCancelled(h *home) {
	t, temporal := h.t, h.temporal()
	d := h.submit(harbour{sounder: neverAnswers, clerk: asksApproval})
	eventually(t, "the clerk asks", func() bool { return h.status(d.run).ApprovalRequest != nil })
	h.cli("cancel", string(d.run))
	state := d.report().State
	assert.Equal(t, []any{dispatch.Blocked, dispatch.List{"cancelled"}}, []any{state.State, state.Blockers})
	for _, id := range []string{string(d.run), o.AgentID(d.run, "spawn-0001"), o.AgentID(d.run, "spawn-0002")} {
		eventually(t, id+" has closed", func() bool {
			described, err := temporal.DescribeWorkflowExecution(t.Context(), id, "")
			require.NoError(t, err)
			return described.GetWorkflowExecutionInfo().GetCloseTime() != nil
		})
	}
	assert.Empty(t, d.asked(2))
}

func TestDispatchPreflightAsksTheLiveHost(t *testing.T) {
	t.Parallel()
	cluster := newHome(t, "")
	info := cluster.engine()
	h := newHome(t, fmt.Sprintf("temporal: {address: %q, api_key: %q, plaintext: true, task_queue: guest}", info.Temporal, info.Token))
	h.engine()
	cluster.kill()
	_, summary := h.execute(2, harbour{})
	assert.Equal(t, dispatch.List{dispatch.BlockOperations}, summary.Preflight.Blockers)
	assert.Equal(t, dispatch.List{dispatch.OpInventory}, summary.Preflight.Available)
	assert.Equal(t, dispatch.List{dispatch.OpSpawn, dispatch.OpWait, dispatch.OpInterrupt}, summary.Preflight.Missing)
}
