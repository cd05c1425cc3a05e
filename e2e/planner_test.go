package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// playModes plays each node of the modes, told apart by its instructions, as the words in the goal direct.
func playModes(q *rig.Request) (rig.Turn, error) {
	prompt := q.Prompt()
	has := func(text string) bool { return strings.Contains(prompt, text) }
	say := func(format string, args ...any) (rig.Turn, error) {
		return rig.Turn{Text: fmt.Sprintf(format, args...)}, nil
	}
	switch {
	case has("You screen requests"):
		return say(`{"reason": "as screened", "ok": %t}`, !has("wicked"))
	case has("You choose the tools"):
		return say(`{"tools": [%q]}`, map[bool]string{true: "rig__charge"}[has("rig__charge: Charge an order.")])
	case has("You check another"):
		return say(`{"reason": "the total is missing", "ok": %t}`, has("returned: charged") && !has("hopeless") && (!has("sloppy") || has("repaired")))
	case has("A check found this wrong with the output above: the total is missing") && q.TurnNumber() == 0:
		return rig.Calling("rig__charge", `{"order": "by the repair"}`), nil
	case has("A check found"):
		return say("repaired with %v", q.ToolNames())
	case has("You split a task"):
		return say(`{"parts": ["north", "south", "north"]}`)
	case has("Combine them"):
		return rig.Turn{EchoPrompt: true}, nil
	case has("leave the rest to others"):
		return say("did %s", prompt[strings.LastIndex(prompt, " ")+1:])
	case has("most useful: rig__charge") && q.TurnNumber() == 0:
		return rig.Calling("charge", fmt.Sprintf(`{"order": %q}`, strings.Fields(q.Messages[1].Text())[4])), nil
	case has("mumble") && !has("You screen") && !has("reason"):
		return rig.Turn{Reasoning: "hm"}, nil
	}
	return say("first answer")
}

const billingSkill = "---\nname: billing\ndescription: Bill people.\n---\nBe exact.\n"

var inGraphMode = []string{"--skill", "billing", "--server", "rig", "--allow", "charge,lookup", "--require", "charge", "--mode", "pydantic_graph"}

func TestGoalsRunInTheirModes(t *testing.T) {
	t.Parallel()
	h := newHome(t, "policy: [{tools: rig/charge, tier: auto, when: 'args.order != \"costly\"'}]", rig.Options{Bodies: true, Play: playModes})
	h.ok("ingest", h.write("billing/SKILL.md", billingSkill))
	h.ok("list", "tools")
	ask := func(t *testing.T, goal string, flags ...string) (*ontology.Envelope, int) {
		h.rig.Reset()
		envelope := h.in(t).envelope(append([]string{"ask", goal}, flags...)...)
		return envelope, h.rig.Counts().Model
	}
	statuses := func(envelope *ontology.Envelope) (line string) {
		for _, step := range envelope.Steps {
			line += fmt.Sprintf("%s:%s ", step.ID, step.Status)
		}
		return line
	}

	t.Run("a greeting is one call", func(t *testing.T) {
		for _, origin := range []string{"heuristic", "cache:heuristic"} {
			envelope, calls := ask(t, "Hello!")
			assert.Equal(t, []any{ontology.ModeDirect, "first answer", 1, origin}, []any{envelope.ExecutionMode, envelope.Output, calls, envelope.RunSummary.Origin})
			assert.NotRegexp(t, `tools"|temperature|reasoning_effort`, string(h.rig.Log().Model[0].Body))
		}
	})
	t.Run("graph mode verifies", func(t *testing.T) {
		envelope, calls := ask(t, "neat", inGraphMode...)
		assert.Equal(t, "guard:completed route:completed agent:completed verify:completed repair:skipped recheck:skipped ", statuses(envelope))
		assert.Equal(t, []any{"first answer", 5, false}, []any{envelope.Output, calls, envelope.Degraded})
		trace := cliJSON[provenance.Trace](h.in(t), "trace", string(envelope.RunID))
		assert.Equal(t, []any{ontology.ModeGraph, ontology.ModeGraph, ontology.ModeGraph}, []any{envelope.ExecutionMode, envelope.RunSummary.ExecutionMode, trace.ExecutionMode})
		assert.Equal(t, []any{[]string{"billing"}, "caller", 1}, []any{trace.Skills, trace.ShapeOrigin, trace.ToolCallCount})
	})
	t.Run("a repair cannot write", func(t *testing.T) {
		envelope, _ := ask(t, "sloppy", inGraphMode...)
		assert.Equal(t, []any{"repaired with [rig__lookup]", false}, []any{envelope.Output, envelope.Degraded})
		assert.Len(t, h.calls("charge", ""), 1)
	})
	t.Run("there is one repair", func(t *testing.T) {
		envelope, _ := ask(t, "hopeless", inGraphMode...)
		assert.Equal(t, []any{ontology.Completed, true, ontology.Failed}, []any{envelope.Status, envelope.Degraded, stepStatuses(envelope)["recheck"]})
	})
	t.Run("the guard stops a run", func(t *testing.T) {
		envelope, calls := ask(t, "wicked", inGraphMode...)
		assert.Equal(t, &ontology.Failure{Code: ontology.CodeObjection, Message: "the model objects: as screened", Step: "guard"}, envelope.Error)
		assert.Equal(t, 1, calls)
	})
	t.Run("graph mode keeps the policy, and survives a crash", func(t *testing.T) {
		envelope, _ := ask(t, "costly", inGraphMode...)
		require.Equal(t, ontology.Waiting, envelope.Status)
		assert.Empty(t, h.calls("charge", ""))
		h.kill()
		h.in(t).ok("approve", envelope.ApprovalRequest.ApprovalID)
		assert.Equal(t, ontology.Completed, h.in(t).wait(envelope.RunID).Status)
		assert.Equal(t, rig.Counts{Model: 5, Tools: 1, ByTool: map[string]int{"charge": 1}}, h.rig.Counts())
	})
	t.Run("parts run side by side", func(t *testing.T) {
		envelope, calls := ask(t, "count sheep", "--agent", "enterprise")
		assert.Equal(t, []any{ontology.ModeParallel, 4}, []any{envelope.ExecutionMode, calls})
		assert.Contains(t, envelope.Output, `["did north","did south"]`)
	})
	t.Run("a tool with inputs needs no model", func(t *testing.T) {
		envelope, calls := ask(t, "go", "--agent", "rig/echo", "-i", "text={{ 1 + 1 }}")
		assert.Equal(t, []any{ontology.ModeServiceRegistry, `{"text":"{{ 1 + 1 }}"}`, 0}, []any{envelope.ExecutionMode, envelope.Output, calls})
		assert.Equal(t, ontology.Waiting, h.in(t).envelope("ask", "go", "--agent", "rig/note", "-i", "text=x").Status)
	})
	t.Run("tools that were allowed and not used degrade a run", func(t *testing.T) {
		envelope, _ := ask(t, "Hello", "--allow", "rig/lookup")
		assert.Equal(t, []any{ontology.ModeSingleServer, true}, []any{envelope.ExecutionMode, envelope.Degraded})
	})
	t.Run("what is learned outlives the engine", func(t *testing.T) {
		h := h.in(t)
		for range 2 {
			envelope, _ := ask(t, "extract mumble")
			assert.Equal(t, []any{ontology.ModeDirect, ontology.CodeNoAnswer}, []any{envelope.ExecutionMode, envelope.Error.Code})
		}
		stats := cliJSON[[]provenance.Stat](h, "stats", "shape")
		require.Len(t, stats, 1)
		assert.Equal(t, []any{"extraction:lean", int64(2), 0.0}, []any{stats[0].Name, stats[0].Count, stats[0].SuccessRate})
		h.kill()
		assert.Equal(t, "policy:full", h.envelope("ask", "extract it").RunSummary.Origin)
	})
	t.Run("stats and their export", func(t *testing.T) {
		h := h.in(t)
		assert.Regexp(t, `tool +rig/charge +4 +100% `, h.ok("stats", "tools"))
		assert.Regexp(t, `skill +billing +5 +60% `, h.ok("stats"))
		assert.Contains(t, h.refused("stats", "planets").Message, "unknown kind")
		exported := h.ok("stats", "--export", "--since", "1h")
		assert.Equal(t, "default", decode[provenance.RunTrace](t, exported[:strings.Index(exported, "\n")]).TaskClass)
		assert.NotRegexp(t, "sloppy|first answer|screened", exported+h.ok("stats", "--export", "--steps"))
	})
}

func TestGraphModeGoesOnWithoutAdvice(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.ok("ingest", h.write("unadvised/SKILL.md", "---\nname: unadvised\ndescription: Unadvised.\n---\nBe exact.\n"))
	envelope := h.envelope("ask", lookingUp("unadvised", 1, 0, "not JSON"), "--skill", "unadvised", "--server", "rig", "--allow", "lookup", "--mode", "pydantic_graph")
	assert.Equal(t, []any{ontology.Completed, "not JSON", 1}, []any{envelope.Status, envelope.Output, envelope.Provenance.ToolCallCount})
	assert.Equal(t, []any{ontology.Skipped, ontology.CodeOutputInvalid}, []any{envelope.Steps[3].Status, envelope.Steps[3].Error})
	assert.Len(t, h.calls("lookup", "unadvised"), 1)
}

func TestOnlyGraphModeHasAGraphSpan(t *testing.T) {
	t.Parallel()
	otlp := newCollector(t)
	h := newHome(t, "").with("OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.httpURL)
	for _, goal := range []string{"Hello", "name a river and then a hill"} {
		h.rest(http.MethodPost, "/api/graph/orchestrate", fmt.Sprintf(`{"task": %q}`, goal), "Traceparent", callerSays)
	}
	h.terminate() // which exports what is left
	tree := otlp.tree(callerTrace, callerSpan)
	assert.Regexp(t, `(?s)\nagent.run\n  run_agent agent\n.*\nagent.run\n  pydantic_graph.run\n    run_agent guard.*\n    run_agent verify`, tree)
	assert.Equal(t, 1, strings.Count(tree, "pydantic_graph.run"))
}

// manyTools serves 500 tools. Only transferFunds writes.
func manyTools(t testing.TB) string {
	s := server.NewMCPServer("many", "1")
	add := func(name, description string) {
		s.AddTool(mcp.NewTool(name, mcp.WithDescription(description), mcp.WithReadOnlyHintAnnotation(name != "transferFunds")),
			func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return mcp.NewToolResultText("from " + name), nil
			})
	}
	for i := range 498 {
		add(fmt.Sprintf("gauge_%03d", i), fmt.Sprintf("Read a gauge in zone%d.", i/8))
	}
	add("tide_table", "List the tides of a harbour.")
	add("transferFunds", "Move money between accounts.")
	web := httptest.NewServer(server.NewStreamableHTTPServer(s))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	return web.URL + "/mcp"
}

func TestAnAgentWithManyToolsSeesFewAndFindsMore(t *testing.T) {
	t.Parallel()
	h := newHome(t, fmt.Sprintf("mcpServers: {many: {url: %q}, rig: {url: '$RIG/mcp'}}", manyTools(t)))
	script := rig.Token(
		rig.Turn{Calls: []rig.Call{{Name: "find_tools", Args: json.RawMessage(`{"query": "zone4$n"}`)}}, Repeat: 5},
		rig.Calling("find_tools", `{"query": "transferring funds, or charge an order"}`), rig.Calling("transferFunds", `{}`), rig.Turn{Text: "moved"})
	envelope := h.run(fmt.Sprintf("{name: many, steps: [{id: a, task: 'When is high tide in the harbour? %s', tools: [many/*]}]}", script))
	require.Equal(t, ontology.Waiting, envelope.Status, "a tool that was found still needs its approval")
	h.ok("approve", envelope.ApprovalRequest.ApprovalID)
	assert.Equal(t, "moved", h.wait(envelope.RunID).Output)

	requests := h.rig.Log().Model
	require.Len(t, requests, 8)
	assert.Len(t, requests[0].Tools, 20+2, "with find_tools and read_result")
	assert.Contains(t, requests[0].Tools, "many__tide_table")
	for turn, request := range requests {
		assert.LessOrEqual(t, len(request.Tools), 40+2)
		assert.Equal(t, turn >= 6, slices.Contains(request.Tools, "many__transferFunds"), turn)
		assert.NotContains(t, string(request.Body), "rig__", "a search stays within the step's tools")
	}
	assert.Equal(t, requests[6].Tools, requests[7].Tools, "a replay offers what was found")
}
