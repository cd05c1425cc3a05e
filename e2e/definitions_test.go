package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/offline"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestTheTestCommandNeedsNoHome(t *testing.T) {
	t.Parallel()
	h := newHome(t, "unknown: key")
	h.write("ask.yaml", "{name: ask, steps: [{id: ask, kind: gate}]}")
	h.write("ask.test.yaml", "tests:\n- {name: approved, decisions: {ask: [decision: approved]}}\n- name: unanswered")

	assert.Contains(t, h.ok("test", ".", "--run", "approved"), "1 test, 0 failed.")
	assert.Contains(t, h.expect(1, "test", "ask.yaml").stdout, "ask.test.yaml:3: expected completed, but the run is waiting for a decision on ask")
	results := decode[[]offline.Result](t, h.expect(1, "test", "ask.test.yaml", "--json").stdout)
	assert.Equal(t, []bool{true, false}, []bool{results[0].OK, results[1].OK})
	h.refused("test", "absent.yaml")
	files, err := os.ReadDir(h.dir)
	require.NoError(t, err)
	assert.Len(t, files, 1, "only the config")
}

// One kill finds a write in flight in an item, in an iteration and in a sub-workflow.
func TestAKillInsideItemsLoopsAndSubWorkflowsRepeatsNoWrite(t *testing.T) {
	t.Parallel()
	h := newHome(t, `policy: [{tools: rig/charge, tier: auto, when: 'step != "each"'}]`)
	charge := func(order, hangs string) string {
		return fmt.Sprintf(`tool: rig/charge, args: {order: "%s", delay_ms: "{{ %s ? 50000 : 0 }}"}`, order, hangs)
	}
	h.define(fmt.Sprintf("{name: inner, steps: [{id: a, %s}, {id: b, depends_on: a, %s}, {id: c, depends_on: b, %s}]}",
		charge("sub-0", "false"), charge("sub-1", "true"), charge("sub-2", "false")))
	run := h.start(fmt.Sprintf(`
name: nested
steps:
  - {id: each, for_each: "[0, 1, 2]", %s}
  - {id: loop, until: iteration == 3, %s}
  - {id: sub, workflow: inner}`, charge("item-{{ item }}", "item == 1"), charge("loop-{{ iteration - 1 }}", "iteration == 2")))
	open := func() []ontology.ApprovalRequest { return cliJSON[[]ontology.ApprovalRequest](h, "approvals") }
	eventually(t, "the batch asks", func() bool { return len(open()) == 1 })
	h.ok("approve", open()[0].ApprovalID)
	eventually(t, "three writes are in flight", func() bool { return len(h.calls("charge", "-1")) == 3 })

	h.kill()
	require.Equal(t, ontology.Waiting, h.wait(run).Status)
	var places []string
	for _, request := range open() {
		assert.Equal(t, ontology.RequestUnknown, request.Kind)
		places = append(places, request.Step)
		h.ok("resolve", request.ApprovalID, "--done")
	}
	assert.ElementsMatch(t, []string{"each[1]", "loop#2", "sub/b"}, places)
	envelope := h.wait(run)
	require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
	for _, kind := range []string{"item", "loop", "sub"} {
		for n := range 3 {
			assert.Len(t, h.calls("charge", fmt.Sprintf("%s-%d", kind, n)), 1, "%s %d", kind, n)
		}
	}
	history := h.closedHistory(string(run)).String()
	assert.NotContains(t, history, "item-1")
	assert.NotContains(t, history, "charged")
	assert.Len(t, cliJSON[provenance.Trace](h, "trace", string(run)).ToolCalls, 9)
}
