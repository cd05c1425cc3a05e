package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// lookingUp is a script of n lookups, one a turn, and then an answer.
func lookingUp(key string, n, delayMS int, answer string) string {
	args := fmt.Sprintf(`{"key":"%s-$n","delay_ms":%d}`, key, delayMS)
	return rig.Token(rig.Turn{Calls: []rig.Call{{Name: "lookup", Args: json.RawMessage(args)}}, Repeat: n}, rig.Turn{Text: answer})
}

// closedHistory returns a workflow's history once it has ended.
func (h *home) closedHistory(workflowID string) *history.History {
	h.t.Helper()
	var events history.History
	for all := h.temporal().GetWorkflowHistory(h.t.Context(), workflowID, "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		require.NoError(h.t, err)
		events.Events = append(events.Events, event)
	}
	return &events
}

func stepStatuses(envelope *ontology.Envelope) map[string]ontology.Status {
	byID := map[string]ontology.Status{}
	for _, step := range envelope.Steps {
		byID[step.ID] = step.Status
	}
	return byID
}

func TestADiamondThreadsOutputsAndIsRecorded(t *testing.T) {
	t.Parallel()
	h := shared(t)
	envelope := h.run(fmt.Sprintf(`
name: spine-diamond
inputs: {topic: {type: string}}
defaults: {max_turns: 5}
steps:
  - {id: top, task: "%s", tools: [rig/lookup]}
  - {id: left, task: "%s", tools: [rig/lookup], depends_on: [top]}
  - {id: right, task: "%s", tools: [rig/*], depends_on: [top]}
  - {id: join, task: "About {{ inputs.topic }}. %s", depends_on: [right, left]}
`, lookingUp("diamond-top", 2, 0, "from top"), lookingUp("diamond-left", 1, 0, "from left"), lookingUp("diamond-right", 1, 0, "from right"),
		rig.Token(rig.Turn{EchoPrompt: true})), "-i", "topic=tides", "--task", "the whole job")

	require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
	assert.Regexp(t, `(?s)governed.*the whole job.*from right.*from left.*About tides`, envelope.Output)
	assert.NotContains(t, envelope.Output, "from top", "only direct dependencies are shown")
	assert.Len(t, h.calls("lookup", "diamond-"), 4)
	assert.Equal(t, 4, envelope.Provenance.ToolCallCount)
	assert.Positive(t, envelope.Usage.InputTokens)

	trace := cliJSON[provenance.Trace](h, "trace", string(envelope.RunID))
	assert.Equal(t, envelope.TraceID, trace.TraceID)
	assert.Len(t, trace.Steps, 4)
	require.Len(t, trace.ToolCalls, 4)
	for i, call := range trace.ToolCalls {
		assert.Equal(t, i, call.Sequence)
		assert.Equal(t, ontology.CallOK, call.Status)
	}
	assert.Equal(t, "from left\n", h.ok("output", string(envelope.RunID), "left"))

	var activities []string
	for _, event := range h.closedHistory(string(envelope.RunID)).Events {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			activities = append(activities, scheduled.ActivityType.Name+string(event.GetUserMetadata().GetSummary().GetData()))
		}
	}
	assert.Equal(t, []string{`run_agent"top"`, `run_agent"left"`, `run_agent"right"`, `run_agent"join"`, "commit_provenance"}, activities)
}

func TestAFailedStepBlocksOnlyItsDependents(t *testing.T) {
	t.Parallel()
	envelope := shared(t).run(`
name: spine-blocked
steps:
  - {id: bad, tool: rig/broken}
  - {id: after, task: never, depends_on: [bad]}
  - {id: aside, tool: rig/lookup, args: {delay_ms: 100}}
  - {id: later, task: fine, depends_on: [aside]}
`)
	require.Equal(t, ontology.Failed, envelope.Status)
	assert.Equal(t, ontology.CodeToolError, envelope.Error.Code)
	assert.Equal(t, "bad", envelope.Error.Step)
	assert.Equal(t, map[string]ontology.Status{"bad": "failed", "after": "blocked", "aside": "completed", "later": "completed"}, stepStatuses(envelope))
}

func TestAKilledStepGoesOnFromItsLastTurn(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	run := h.start(fmt.Sprintf("name: long\nsteps: [{id: only, tools: [rig/lookup], task: '%s'}]", lookingUp("k", 20, 150, "all twenty")))
	eventually(t, "turn 12", func() bool { return h.rig.Counts().Tools >= 12 })
	h.kill()

	envelope := h.wait(run)
	require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
	assert.Equal(t, "all twenty", envelope.Output)
	counts := h.rig.Counts()
	assert.LessOrEqual(t, counts.Model+counts.Tools, 21+20+1, "at most the request in flight is repeated")
	assert.Len(t, cliJSON[provenance.Trace](h, "trace", string(run)).ToolCalls, 20)
}

func TestAHundredTurnsLeaveASmallHistory(t *testing.T) {
	t.Parallel()
	h := shared(t)
	envelope := h.run(fmt.Sprintf("name: spine-hundred\nsteps: [{id: only, max_turns: 101, tools: [rig/lookup], task: '%s'}]", lookingUp("hundred", 100, 0, "ok")))
	require.Equal(t, 100, envelope.Provenance.ToolCallCount, envelope.Error)
	assert.Len(t, envelope.Provenance.ToolCalls, ontology.MaxEnvelopeCalls)
	size := proto.Size(h.closedHistory(string(envelope.RunID)))
	t.Logf("history: %d bytes", size)
	assert.Less(t, size, 20_000)
}

func TestContentIsStoredNowhereInClear(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	const marker = "zebra7marker"
	script := rig.Token(
		rig.Turn{Calls: []rig.Call{
			{Name: "echo", Args: json.RawMessage(`{"text":"` + marker + `","id":"user:` + marker + `"}`)},
			{Name: "lookup", Args: json.RawMessage(`{"bytes":"` + marker + `"}`)},
			{Name: marker},
		}},
		rig.Turn{Text: "the answer is " + marker, Reasoning: marker})
	first := h.run(`
name: private
inputs: {secret: {type: string}, script: {type: string}}
steps:
  - {id: agent, task: "{{ inputs.secret }} {{ inputs.script }}", tools: [rig/*]}
  - {id: gate, kind: gate, task: "Allow {{ steps.agent.output }}?", depends_on: [agent]}
  - {id: fails, tool: rig/echo, args: {x: "{{ {'a': 1}[inputs.secret] }}"}, depends_on: [gate]}
`, "-i", "secret="+marker, "-i", "script="+script, "--task", marker, "--key", marker, "--capture")
	require.Contains(t, first.ApprovalRequest.Reason, marker)
	h.ok("steer", string(first.RunID), marker)
	h.cli("approve", first.ApprovalRequest.ApprovalID, "--reason", marker)
	require.Contains(t, h.wait(first.RunID).Error.Message, marker)
	require.Contains(t, h.ok("transcript", string(first.RunID)), marker)
	require.Len(t, cliJSON[provenance.Trace](h, "trace", string(first.RunID)).ToolCalls, 3)
	events, err := proto.Marshal(h.closedHistory(string(first.RunID)))
	require.NoError(t, err)
	assert.NotContains(t, string(events), marker)

	h.kill() // which leaves the write-ahead logs to be searched too
	assert.Subset(t, requireNotStored(t, h.dir, marker, script), []string{"journal.db", "graph.db", "temporal.db", "engine.log"})
}

// requireNotStored searches every file in a folder for the secrets, and returns the files' names.
func requireNotStored(t testing.TB, dir string, secrets ...string) (searched []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		stored, err := os.ReadFile(path)
		for _, secret := range secrets {
			require.False(t, bytes.Contains(stored, []byte(secret)), "%s holds %s", entry.Name(), secret)
		}
		searched = append(searched, entry.Name())
		return err
	}))
	return searched
}
