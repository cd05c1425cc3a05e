package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/ontology"
)

// playComposer drafts by the goal's first word: its drafts in turn, and then the last one again. As an agent it charges once.
func playComposer(q *rig.Request) (rig.Turn, error) {
	if !strings.Contains(q.Prompt(), "You design a workflow") {
		if q.TurnNumber() == 0 && len(q.Tools) > 0 {
			return rig.Calling("charge", `{"order": "1"}`), nil
		}
		return rig.Turn{Text: "worked"}, nil
	}
	const good = `{"id": "step1", "task": "Bill.", "skill": "billing", "depends_on": ["start"]}, {"id": "step2", "task": "Report.", "depends_on": ["step1"]}`
	drafts := map[string][]string{
		"bill":    {good},
		"stumble": {`{"id": "step1", "task": "Bill.", "depends_on": ["nothing"]}`, `{"id": "step1", "task": "Bill.", "tools": ["rig/invoice"]}`, good},
		"charge":  {`{"id": "step1", "task": "Charge.", "tools": ["rig/charge"]}`},
		"widen":   {`{"id": "step1", "task": "Charge.", "tools": ["rig/*"]}`},
		"invent":  {`{"id": "step1", "task": "Bill.", "skill": "alchemy"}`},
		"quote":   {`{"id": "pay-jane-doe", "task": "Report."}`, good},
		"Carry":   {good},
	}[strings.Fields(q.Messages[1].Text())[1]]
	return rig.Turn{Text: "```json\n" + `{"name": "refund", "steps": [` + drafts[min(q.TurnNumber(), len(drafts)-1)] + "]}\n```"}, nil
}

func TestComposing(t *testing.T) {
	t.Parallel()
	h := newHome(t, `policy: [{tools: rig/charge, tier: auto, when: 'workflow == "refund"'}]
acl: [{who: "token:clerk", run: billing, tools: rig/lookup}]`, rig.Options{Bodies: true, Play: playComposer})
	h.ok("ingest", h.write("billing/SKILL.md", "---\nname: billing\ndescription: Bill a customer.\ntools: [rig/lookup]\n---\nBe exact.\n"),
		h.write("secret/SKILL.md", "---\nname: secret-billing\ndescription: Bill a customer in secret.\n---\nHush.\n"),
		h.write("o2c.yaml", "{name: today, description: Bill by hand., realizes: o2c, steps: [{id: a, kind: gate, task: Billed}]}"))
	clerk := []string{"Authorization", "Bearer " + cliJSON[struct{ Token string }](h, "token", "add", "clerk", "--scopes", "run").Token}
	workflows := func(t *testing.T, want int, body string, headers ...string) string {
		status, answer := h.in(t).rest(http.MethodPost, "/api/graph/workflows", body, headers...)
		require.Equal(t, want, status, answer)
		return answer
	}

	t.Run("a draft is repaired until it can run, and nothing runs", func(t *testing.T) {
		h := h.in(t)
		shown := h.expect(0, "compose", "stumble through a customer's bill", "--name", "drafted")
		assert.Regexp(t, `(?s)flowchart.*dropped the dependency "start"`, shown.stderr)
		assert.Regexp(t, `(?s)skills?.*- billing: Bill a customer. It brings the tools rig/lookup.*nothing.*no tool \\"invoice`, string(h.rig.Log().Model[2].Body))
		assert.Equal(t, rig.Counts{Model: 3, ByTool: map[string]int{}}, h.rig.Counts())
		assert.Equal(t, "[]\n", h.ok("runs", "--json"))
		assert.NotContains(t, h.ok("list", "workflows"), "drafted")
		assert.Equal(t, "worked", h.run(shown.stdout).Output)
		assert.Contains(t, h.refused("compose", "invent a way").Message, `no skill named "alchemy"`)
	})
	t.Run("a draft holds only what its caller may run", func(t *testing.T) {
		h.rig.Reset()
		status, answer := h.in(t).rest(http.MethodPost, "/api/compose", `{"goal": "bill a customer"}`, clerk...)
		require.Equal(t, http.StatusOK, status, answer)
		assert.Equal(t, 1, decode[plan.Draft](t, answer).Drafts)
		assert.NotRegexp(t, "secret-billing|rig/charge", string(h.rig.Log().Model[0].Body))
		for _, goal := range []string{"charge", "widen"} {
			assert.Contains(t, workflows(t, 422, fmt.Sprintf(`{"action": "compile", "task": %q}`, goal), clerk...), "may not use rig/")
		}
		assert.Equal(t, "drafted", decode[service.Compiled](t, workflows(t, 200, `{"action": "compile", "task": "bill"}`, clerk...)).Status)
		workflows(t, 403, `{"action": "execute_dynamic", "task": "bill"}`, clerk...)
	})
	t.Run("compile stores, and replaces nothing", func(t *testing.T) {
		compiled := decode[service.Compiled](t, workflows(t, 200, `{"action": "compile", "task": "charge"}`))
		assert.Equal(t, []string{"compiled", ontology.WorkflowNode(compiled.Name)}, []string{compiled.Status, compiled.WorkflowID})
		assert.Equal(t, ontology.Waiting, h.in(t).envelope("run", compiled.Name).Status, "the model's name for it takes no rule of the policy")
		workflows(t, 409, `{"action": "compile", "task": "bill", "name": "today"}`)

		h.rig.Reset()
		compiled = decode[service.Compiled](t, workflows(t, 200, `{"action": "compile_process", "workflow": "o2c", "name": "tomorrow"}`))
		assert.Equal(t, []string{"tomorrow", "o2c"}, []string{compiled.Name, compiled.Definition.Realizes})
		assert.Contains(t, string(h.rig.Log().Model[0].Body), "Bill by hand.")
		workflows(t, 404, `{"action": "compile_process", "workflow": "p2p"}`)
	})
	t.Run("execute_dynamic passes the gate", func(t *testing.T) {
		h := h.in(t)
		h.rig.Reset()
		const body = `{"action": "execute_dynamic", "task": "charge it", "key": "once"}`
		envelope := decode[ontology.Envelope](t, workflows(t, 200, body))
		require.Equal(t, ontology.Waiting, envelope.Status)
		assert.Equal(t, ontology.Resolution{Kind: "workflow", Name: "dynamic", Source: "composed"}, envelope.Resolution)
		assert.Equal(t, envelope.RunID, decode[ontology.Envelope](t, workflows(t, 200, body)).RunID)
		h.cli("cancel", string(envelope.RunID))
		retried := h.envelope("retry", string(envelope.RunID))
		h.ok("approve", retried.ApprovalRequest.ApprovalID)
		assert.Equal(t, "worked", h.wait(retried.RunID).Output)
		assert.Equal(t, rig.Counts{Model: 3, Tools: 1, ByTool: map[string]int{"charge": 1}}, h.rig.Counts())

		numbered := workflows(t, 200, `{"action": "execute_dynamic", "task": "quote Jane Doe"}`)
		assert.Equal(t, ontology.Completed, decode[ontology.Envelope](t, numbered).Status)
		assert.NotContains(t, numbered, "jane", "a step's id reaches Temporal and the graph")

		assert.Contains(t, workflows(t, 422, `{"action": "execute_dynamic", "task": "bill", "max_agent_calls": 1}`), "at most 1 steps")
		assert.Contains(t, workflows(t, 400, `{"action": "execute_dynamic", "task": "bill", "workflow": "today"}`), "has a gate")
		stored := workflows(t, 200, `{"action": "execute_dynamic", "task": "invent", "workflow": "tomorrow", "dynamic_fallback": "stored_dag"}`)
		assert.Equal(t, "tomorrow", decode[ontology.Envelope](t, stored).Resolution.Name)
	})
}
