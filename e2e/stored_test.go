package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

var record = flag.String("record", "", "record a home and its histories under this name, for later versions to open and replay")

// longRetention keeps the janitor and Temporal from sweeping a recorded home as it ages.
const longRetention = "retention: {transcripts: 36500d, content: 36500d, traces: 36500d, history: 36500d}"

// TestRecord writes fixtures, and checks nothing that other tests do not. Never replace one that has been released.
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("run with -record NAME to add fixtures")
	}
	h := newHome(t, longRetention)
	finished := h.run(fmt.Sprintf(`
name: finished
steps:
  - {id: a, task: "%s", tools: [rig/lookup]}
  - {id: b, tool: rig/echo, args: {n: "{{ item }}"}, for_each: "[1, 2]"}
  - {id: expires, kind: gate, timeout: 1s, on_failure: continue}
  - {id: c, task: "%s", depends_on: [a, b, expires]}
`, lookingUp("k", 2, 0, "first"), rig.Token(rig.Turn{Text: "the stored answer"})), "--capture", "--detach")
	eventually(t, "the gate has expired", func() bool { return h.status(finished.RunID).Status == ontology.Completed })
	failed := h.run("name: failed\nsteps: [{id: a, tool: rig/lookup}, {id: b, tool: rig/broken, depends_on: [a]}, {id: c, task: x, depends_on: [b]}]")
	waiting := h.run(fmt.Sprintf(`
name: waiting
steps:
  - {id: pay, task: "%s", tools: [rig/*]}
  - {id: signoff, kind: gate, depends_on: [pay]}
  - {id: last, tool: rig/echo, args: {said: "{{ steps.pay.output }}"}, depends_on: [pay, signoff]}
`, rig.Token(rig.Calling("lookup", `{}`), rig.Calling("charge", `{"order":"stored"}`), rig.Turn{Text: "paid"})))
	require.Equal(t, ontology.Waiting, waiting.Status)

	h.define("name: gated\nsteps: [{id: gate, kind: gate}, {id: after, tool: rig/lookup, depends_on: [gate]}]")
	temporal := h.temporal()
	_, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "bare", TaskQueue: ontology.TaskQueue}, ontology.WorkflowRun, ontology.RunRequest{Workflow: "gated"})
	require.NoError(t, err)
	update := func(name string, args ...any) {
		handle, err := temporal.UpdateWorkflow(t.Context(), client.UpdateWorkflowOptions{
			WorkflowID: "bare", UpdateName: name, Args: args, WaitForStage: client.WorkflowUpdateStageCompleted,
		})
		require.NoError(t, err)
		require.NoError(t, handle.Get(t.Context(), nil))
	}
	update(ontology.UpdateWait)
	update(ontology.MessageApproval, ontology.Approval{Step: "gate", Approved: new(true)})
	approved, cancelled := h.envelope("run", "gated"), h.envelope("run", "gated")
	h.cli("approve", approved.ApprovalRequest.ApprovalID)
	h.cli("cancel", string(cancelled.RunID))

	for name, id := range map[string]ontology.RunID{
		"finished": finished.RunID, "failed": failed.RunID, "bare": "bare", "approved": approved.RunID, "cancelled": cancelled.RunID,
	} {
		h.recordHistory(name, string(id))
	}
	port := newHarbour(t)
	passing := []rig.Turn{{Text: `{"status": "pass"}`}}
	d, summary := port.execute(0, harbour{sounder: passing, clerk: passing})
	port.recordHistory("dispatch", string(d.run))
	port.recordHistory("dispatch-agent", summary.Receipts[0].Agent)

	archive, err := filepath.Abs(filepath.Join("testdata", "home", *record+".tar.gz"))
	require.NoError(t, err)
	h.ok("backup", archive)
}

func (h *home) recordHistory(name, workflowID string) {
	encoded, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h.closedHistory(workflowID))
	require.NoError(h.t, err)
	require.NoError(h.t, os.WriteFile(filepath.Join("..", "workflows", "testdata", *record+"-"+name+".json"), encoded, 0o644))
}

func TestHomesOfEarlierVersionsOpenWhole(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob(filepath.Join("testdata", "home", "*.tar.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) { openStoredHome(t, archive) })
	}
}

func openStoredHome(t *testing.T, archive string) {
	h := newHome(t, "")
	archive, err := filepath.Abs(archive)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(h.dir))
	h.ok("restore", archive)
	h.configure(longRetention)
	runs := map[string]string{}
	for _, run := range cliJSON[[]ontology.RunListing](h, "runs") {
		runs[run.Workflow] = string(run.RunID)
	}

	assert.Equal(t, "the stored answer\n", h.ok("output", runs["finished"]))
	assert.Contains(t, h.ok("transcript", runs["finished"], "a"), "first")
	assert.Equal(t, ontology.CodeToolError, h.envelope("status", runs["failed"]).Error.Code)
	assert.NotEmpty(t, h.closedHistory(runs["failed"]).Events)
	assert.Equal(t, ontology.Failed, h.envelope("retry", runs["failed"]).Status)
	assert.Equal(t, map[string]int{"broken": 1}, h.rig.Counts().ByTool, "the retry keeps the finished step")

	// The tool server has another address than it had then, so the charge is asked about anew.
	envelope := h.envelope("status", runs["waiting"])
	for asked := 0; envelope.Status == ontology.Waiting; asked++ {
		require.Less(t, asked, 3)
		h.cli("approve", envelope.ApprovalRequest.ApprovalID)
		envelope = h.wait(envelope.RunID)
	}
	require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
	assert.JSONEq(t, `{"said":"paid"}`, envelope.Output)
	assert.Equal(t, map[string]int{"broken": 1, "charge": 1, "echo": 1}, h.rig.Counts().ByTool)
	for name, calls := range map[string]int{"finished": 4, "failed": 2, "waiting": 3} {
		seals := cliJSON[provenance.Verification](h, "verify", runs[name])
		assert.True(t, seals.OK && seals.ToolCalls == calls, "%s: %+v", name, seals)
	}
	assert.Equal(t, ontology.Waiting, h.envelope("run", "gated").Status, "stored definitions still run")
}
