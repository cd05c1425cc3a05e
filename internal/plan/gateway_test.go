package plan

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

func gatewayPlanner(t *testing.T) *Planner {
	p := testPlanner(t, []string{"a", "b"},
		`{name: payroll-run, description: Pay every employee's salary for the month., steps: [{id: x, task: go}, {id: y, kind: gate}]}`,
		`{name: purge-logs, description: Delete old server logs., steps: [{id: x, task: go, tools: [shred]}]}`,
		`{kind: agent, name: clerk, tools: [a/note], max_turns: 50}`)
	_, err := p.catalog.Put(t.Context(), []catalog.Item{
		{Skill: &catalog.Skill{Name: "proofread", Description: "Fix the grammar and spelling of a text.", Body: "x", Tools: []string{"a/charge", "b/echo"}}},
		{Skill: &catalog.Skill{Name: "open-speller", Description: "Look at spelling and grammar, among a good many other matters.", Body: "x", Tools: []string{"a/lookup"}}},
		{Skill: &catalog.Skill{Name: "launch", Description: "Launch the rocket.", Body: "x", Manual: true}},
	})
	require.NoError(t, err)
	return p
}

func ask(t *testing.T, p *Planner, who ontology.Principal, task, goal string) (*Plan, error) {
	t.Helper()
	req := ontology.RunRequest{Task: task, Goal: &ontology.Goal{}}
	require.NoError(t, json.Unmarshal([]byte(goal), req.Goal))
	plan, _, err := p.Resolve(t.Context(), who, req)
	return plan, err
}

func TestTheGatewayChooses(t *testing.T) {
	p := gatewayPlanner(t)
	for _, c := range []struct{ task, goal, name, source, why string }{
		{"fix my spelling and grammar", `{}`, "proofread", "kg_hybrid", "a strong match"},
		{"pay the salaries this month", `{}`, "payroll-run", "kg_hybrid", "a strong match"},
		{"pay the salaries this month", `{"read_only": true}`, GeneralAgent, "default", "no permitted skill"},
		{"which month is warmest in Lima", `{}`, GeneralAgent, "default", "no permitted skill"},
		{"is my salary for this month taxed in Peru or Chile", `{}`, GeneralAgent, "default", "payroll-run is not a clear enough match"},
		{"delete the old logs", `{}`, GeneralAgent, "default", "purge-logs fits but cannot run (tool_unresolved)"},
		{"launch the rocket", `{}`, GeneralAgent, "default", "no permitted skill"},
		{"go", `{"skill_name": "Launch"}`, "launch", "caller_skill", "named it"},
		{"go", `{"agent_name": "payroll-run"}`, "payroll-run", "caller", "named it"},
		{"go", `{"agent_name": "clerk"}`, "clerk", "caller", "named it"},
		{"go", `{"agent_name": "b"}`, "b", "caller", "MCP server"},
	} {
		plan, err := ask(t, p, ontology.Home(), c.task, c.goal)
		require.NoError(t, err, c)
		assert.Equal(t, []string{c.name, c.source}, []string{plan.Resolution.Name, plan.Resolution.Source}, c)
		assert.Contains(t, plan.Resolution.Why, c.why, c)
	}
}

func TestTheGatewayOffersOnlyWhatTheCallerMayRun(t *testing.T) {
	p := gatewayPlanner(t)
	plan, err := ask(t, p, ontology.Home(), "fix my spelling and grammar", `{}`)
	require.NoError(t, err)
	require.Len(t, plan.Resolution.Alternatives, 1)
	assert.Equal(t, "open-speller", plan.Resolution.Alternatives[0].Name)
	assert.NotContains(t, string(ontology.JSON(plan.Resolution)), "grammar", "a resolution holds no content")

	user := ontology.Principal{ID: "user:u", Scopes: []ontology.Scope{ontology.ScopeRun}}
	plan, err = ask(t, p, user, "fix my spelling and grammar", `{}`)
	require.NoError(t, err)
	assert.Equal(t, "open-speller", plan.Resolution.Name)
	assert.Empty(t, plan.Resolution.Alternatives)
	for _, goal := range []string{`{}`, `{"skill_name": "proofread"}`, `{"skill_name": "absent"}`, `{"agent_name": "a"}`,
		`{"skill_name": "open-speller", "allowed_tools": "a/charge"}`} {
		_, err = ask(t, p, user, "hello", goal)
		assert.Equal(t, ontology.CodeDenied, ontology.CodeOf(err), goal)
	}
}

func TestTheContractSetsTheTools(t *testing.T) {
	p := gatewayPlanner(t)
	for goal, want := range map[string]Binding{
		`{}`: {},
		`{"agent_name": "agent-utilities-expert"}`:           {Tools: []string{"a/echo"}},
		`{"agent_name": "b"}`:                                {Tools: []string{"b/*"}},
		`{"skill_name": "proofread"}`:                        {Tools: []string{"a/charge", "b/echo"}},
		`{"allowed_tools": ["b/note"]}`:                      {Tools: []string{"b/note"}, Closed: true},
		`{"agent_name": "clerk", "allowed_tools": "b/echo"}`: {Tools: []string{"b/echo"}, Closed: true},
		`{"skill_name": "proofread", "tool_server": "b"}`:    {Tools: []string{"b/echo"}},
		`{"skill_name": "plain", "tool_server": "b"}`:        {Tools: []string{"b/*"}},
		`{"skill_name": "bound", "read_only": true}`:         {Tools: []string{"a/broken", "a/echo", "a/lookup"}},
		`{"skill_name": "proofread", "tool_server": "b", "allowed_tools": "note, lookup", "required_tools": "note"}`: {
			Tools: []string{"b/lookup", "b/note"}, RequiredTools: []string{"b/note"}, Closed: true},
	} {
		plan, err := ask(t, p, ontology.Home(), "hello", goal)
		require.NoError(t, err, goal)
		got := plan.Root.Bindings[GoalStep]
		assert.Equal(t, want, Binding{Tools: got.Tools, RequiredTools: got.RequiredTools, Closed: got.Closed}, goal)
	}
}

func TestAllowedToolsThatNoServerOffersAreIgnored(t *testing.T) {
	p := gatewayPlanner(t)
	p.cfg.Servers["down"] = config.Server{} // the fleet cannot list it
	_, err := p.catalog.Put(t.Context(), []catalog.Item{
		{Skill: &catalog.Skill{Name: "ported", Body: "x", AllowedTools: []string{"Read", "a/note", "a/shred", "b/*", "c/note", "down/note"}}},
	})
	require.NoError(t, err)
	for goal, want := range map[string][]string{
		`{"skill_name": "ported"}`:                     {"a/note", "b/*", "down/note"},
		`{"skill_name": "ported", "tool_server": "a"}`: {"a/note"},
	} {
		plan, err := ask(t, p, ontology.Home(), "hello", goal)
		require.NoError(t, err, goal)
		assert.Equal(t, want, plan.Root.Bindings[GoalStep].Tools, goal)
	}
}

func TestInputsThatDoNotFitATool(t *testing.T) {
	_, _, err := gatewayPlanner(t).Resolve(t.Context(), ontology.Home(), ontology.RunRequest{
		Goal: &ontology.Goal{AgentName: "a/lookup"}, Inputs: map[string]json.RawMessage{"key": json.RawMessage("[]")},
	})
	assert.Equal(t, ontology.CodeInvalidInput, ontology.CodeOf(err))
	assert.ErrorContains(t, err, "inputs: the arguments of a/lookup do not fit its schema")
}

func TestTheContractFailsClosed(t *testing.T) {
	p := gatewayPlanner(t)
	for goal, want := range map[string]string{
		`{"skill_name": "proofred"}`:                     `no skill named "proofred" is stored (did you mean "proofread"?)`,
		`{"skill_name": "payroll-run"}`:                  "no skill named",
		`{"agent_name": "nobody"}`:                       "no workflow, skill or agent named",
		`{"agent_name": "purge-logs"}`:                   `offers a tool named "shred"`,
		`{"skill_name": "plain", "agent_name": "clerk"}`: "not both",
		`{"tool_server": "a"}`:                           "tool_server: needs skill_name",
		`{"skill_name": "plain", "tool_server": "c"}`:    `tool_server: unknown MCP server "c"`,
		`{"allowed_tools": "a/shred"}`:                   "allowed_tools: ",
		`{"allowed_tools": "echo"}`:                      "ambiguous",
		`{"skill_name": "plain", "tool_server": "a", "allowed_tools": "echo, a/echo"}`: "listed twice",
		`{"skill_name": "plain", "tool_server": "a", "allowed_tools": "b/echo"}`:       "not a tool of the tool_server",
		`{"allowed_tools": "a/echo", "required_tools": "a/note"}`:                      "required_tools: a/note is required but is not among",
		`{"allowed_tools": "a/*", "required_tools": "a/shred"}`:                        "required_tools: ",
		`{"agent_name": "payroll-run", "allowed_tools": "a/echo"}`:                     "allowed_tools is for a skill or an agent",
		`{"execution_mode": "pydantic_graph", "skill_name": "plain"}`:                  "needs skill_name, tool_server and allowed_tools",
		`{"execution_mode": "fast"}`:                                                   "execution_mode: must be",
		`{"model_class": "economy"}`:                                                   `model_class: unknown model route "economy"`,
		`{"agent_name": "a/shred"}`:                                                    `has no tool "shred"`,
		`{"agent_name": "a/*"}`:                                                        "name one tool",
		`{"agent_name": "enterprise", "required_tools": "a/echo"}`:                     "required_tools: is for one agent",
		`{"context_ref": "x"}`:                                                         "context_ref: is not implemented",
		`{"cred_ref": "x"}`:                                                            "cred_ref: is not implemented",
		`{"grounding": "none"}`:                                                        "grounding: ",
	} {
		_, err := ask(t, p, ontology.Home(), "hello", goal)
		assert.ErrorContains(t, err, want, goal)
		assert.NotEqual(t, ontology.CodeInternal, ontology.CodeOf(err), goal)
	}
}

func TestParametersReachEveryAgentAndLeaveTheCatalogAlone(t *testing.T) {
	p := gatewayPlanner(t)
	plan, err := ask(t, p, ontology.Home(), "go", `{"agent_name": "payroll-run", "max_steps": 3, "budget_tokens": 99, "reasoning_effort": "low", "context": "{{ x }}"}`)
	require.NoError(t, err)
	agent := plan.Root.Bindings["x"]
	assert.Equal(t, []any{3, "low", "Context from the caller:\n{{ x }}", int64(99)},
		[]any{agent.MaxTurns, agent.ReasoningEffort, agent.Instructions, plan.Root.Definition.Budget.Tokens})
	assert.Zero(t, plan.Root.Bindings["y"])
	stored, _, err := p.catalog.Workflow(t.Context(), "payroll-run", nil)
	require.NoError(t, err)
	assert.Zero(t, stored.Budget)
}

func TestReadCompilesSkillWorkflows(t *testing.T) {
	const head = "---\nname: w\ndescription: d\nskill_type: workflow\n---\n"
	item, faults := Read(catalog.File{Path: "SKILL.md", Content: head + "### Step 1: in\n**Kind**: gate\n**OnReject**: 3\n{{ open\n### Step 2: b\n### Step 3: c\n"}, nil)
	assert.Empty(t, faults)
	assert.NotNil(t, item.Workflow)
	item, faults = Read(catalog.File{Path: "SKILL.md", Content: head + "### Step 1: a [depends_on: b]\n### Step 2: b [depends_on: a]\n"}, nil)
	assert.Zero(t, item)
	assert.ErrorContains(t, ontology.Refusal(ontology.CodeInvalid, faults), "SKILL.md: dependency cycle: a -> b -> a")
}

func TestTheCorpusCompiles(t *testing.T) {
	files, err := catalog.Collect(rig.Corpus(t) + "/universal_skills")
	require.NoError(t, err)
	for _, file := range files {
		item, faults := Read(file, nil)
		assert.NotZero(t, item, faults)
	}
}
