package plan

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// testPlanner has the routes default and big, the named servers (each a rig), and the documents stored.
func testPlanner(t testing.TB, servers []string, documents ...string) *Planner {
	t.Helper()
	web := httptest.NewServer(rig.New(rig.Options{}))
	t.Cleanup(web.Close)
	cfg := &config.Config{
		Models: map[string]config.Route{"default": {}, "big": {}}, Servers: map[string]config.Server{},
		Skills: config.Skills{DefaultTools: []string{"a/echo"}},
		ACL:    []config.Grant{{Who: []string{"user:u"}, Run: []string{"open*"}, Tools: []string{"a/lookup"}}},
	}
	for _, name := range servers {
		cfg.Servers[name] = config.Server{URL: web.URL + "/mcp"}
	}
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "graph.db"))
	require.NoError(t, err)
	fleet, err := tools.NewFleet(cfg.Servers, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, fleet.Close()); assert.NoError(t, store.Close()) })
	pol, err := policy.New(nil, cfg.ACL)
	require.NoError(t, err)
	items := []catalog.Item{
		{Skill: &catalog.Skill{Name: "plain", Body: "x"}},
		{Skill: &catalog.Skill{Name: "bound", Body: "x", Server: "a"}},
		{Skill: &catalog.Skill{Name: "picky", Body: "x", Server: "a", Tools: []string{"lookup"}, AllowedTools: []string{"Bash", "note"}}},
	}
	for _, source := range documents {
		doc, faults := Check("f", []byte(source), nil)
		require.NotNil(t, doc, faults)
		items = append(items, catalog.Item{Workflow: doc.Definition, Template: doc.Template})
	}
	cat := catalog.New(store, catalog.Options{})
	_, err = cat.Put(t.Context(), items)
	require.NoError(t, err)
	return New(cfg, cat, pol, fleet)
}

func TestResolveBindsEveryKindOfStep(t *testing.T) {
	p := testPlanner(t, []string{"a"},
		`{kind: agent, name: helper, role: critic, prompt: plain, tools: [a/note], model: big, max_turns: 4}`,
		`{name: inner, inputs: {n: {type: number}}, steps: [{id: x, task: go}]}`, `
name: w
inputs: {n: {type: integer, default: 9007199254740993}, note: {type: string, default: null}}
defaults: {max_turns: 9, timeout: 1m}
steps:
  - {id: bare, task: go, tools: [charge], required_tools: [charge]}
  - {id: templated, agent: helper, timeout: 2m}
  - {id: defaulted, skill: plain}
  - {id: provider, role: bound}
  - {id: picky, skill: picky}
  - {id: role, role: nobody}
  - {id: gate, kind: gate}
  - {id: call, tool: lookup}
  - {id: sub, workflow: inner, inputs: {n: "{{ inputs.n }}"}}
`)
	plan, inputs, err := p.Resolve(t.Context(), ontology.Home(), ontology.RunRequest{Workflow: "w"})
	require.NoError(t, err)
	assert.Equal(t, `{"n":9007199254740993,"note":null}`, string(ontology.JSON(inputs)))
	minute := ontology.Duration(time.Minute)
	agent := ontology.Bounds{Model: "default", MaxTurns: 9, Timeout: minute}
	want := map[string]Binding{
		"bare":      {Bounds: agent, Tools: []string{"a/charge"}, RequiredTools: []string{"a/charge"}},
		"templated": {Bounds: ontology.Bounds{Model: "big", MaxTurns: 4, Timeout: 2 * minute}, Role: "critic", Skills: []string{"plain"}, Tools: []string{"a/note"}},
		"defaulted": {Bounds: agent, Skills: []string{"plain"}, Tools: []string{"a/echo"}},
		"provider":  {Bounds: agent, Role: "bound", Skills: []string{"bound"}, Tools: []string{"a/*"}},
		"picky":     {Bounds: agent, Skills: []string{"picky"}, Tools: []string{"a/lookup", "a/note"}},
		"role":      {Bounds: agent, Role: "nobody"},
		"gate":      {},
		"call":      {Bounds: ontology.Bounds{Timeout: minute}, Tool: "a/lookup"},
		"sub":       {Bounds: ontology.Bounds{Timeout: minute}},
	}
	assert.Equal(t, want, plan.Root.Bindings)

	var sealed Plan
	require.NoError(t, json.Unmarshal(ontology.JSON(plan), &sealed))
	assert.Equal(t, plan, &sealed)
	assert.Equal(t, ontology.DefaultMaxTurns, sealed.Flows["inner"].Bindings["x"].MaxTurns)
	assert.Len(t, sealed.Skills, 3)
}

func TestBindRefuses(t *testing.T) {
	p := testPlanner(t, []string{"a", "b"},
		`{name: inner, inputs: {count: {type: number}}, steps: [{id: x, task: go}]}`,
		`{name: loop, steps: [{id: x, workflow: w}]}`)
	user := ontology.Principal{ID: "user:u", Scopes: []ontology.Scope{ontology.ScopeRun}}
	for _, c := range []struct {
		step, want string
		code       ontology.Code
	}{
		{`tools: [lookup]`, `ambiguous: write a/lookup or b/lookup`, ontology.CodeToolUnresolved},
		{`tool: lokup`, `(did you mean "lookup"?)`, ontology.CodeToolUnresolved},
		{`tools: [c/x]`, `unknown MCP server "c"`, ontology.CodeInvalidDefinition},
		{`model: bgi`, `(did you mean "big"?)`, ontology.CodeInvalidDefinition},
		{`skill: plian`, `(did you mean "plain"?)`, ontology.CodeNotFound},
		{`agent: none`, `no agent named`, ontology.CodeNotFound},
		{`skill: plain, required_tools: [a/note]`, `not among the step's tools`, ontology.CodeInvalidDefinition},
		{`workflow: none`, `no workflow named`, ontology.CodeDefinitionMissing},
		{`workflow: loop`, `w -> loop -> w`, ontology.CodeInvalidDefinition},
		{`workflow: inner`, `input "count" is required`, ontology.CodeInvalidDefinition},
		{`workflow: inner, inputs: {cuont: 1}`, `(did you mean "count"?)`, ontology.CodeInvalidDefinition},
		{`workflow: inner, inputs: {count: "{{ run.id }}"}`, `must be a number, not text`, ontology.CodeInvalidDefinition},
		{`workflow: inner`, `may not run inner`, ontology.CodeDenied},
		{`role: plain`, `may not run plain`, ontology.CodeDenied},
		{`tools: [a/lookup, a/charge]`, `may not use a/charge`, ontology.CodeDenied},
	} {
		doc, faults := Check("f", []byte(`{name: w, steps: [{id: s, `+c.step+`}]}`), nil)
		require.NotNil(t, doc, faults)
		who := ontology.Home()
		if c.code == ontology.CodeDenied {
			who = user
		}
		_, err := p.Bind(t.Context(), who, doc.Definition)
		assert.ErrorContains(t, err, c.want, c.step)
		assert.Equal(t, c.code, ontology.CodeOf(err), c.step)
	}
	_, _, err := p.Resolve(t.Context(), user, ontology.RunRequest{Workflow: "inner"})
	assert.Equal(t, ontology.CodeDenied, ontology.CodeOf(err))
}

func TestSubWorkflowsGoEightDeep(t *testing.T) {
	documents := []string{
		`{name: w0, steps: [{id: x, task: go}]}`,
		`{name: shallow-first, steps: [{id: x, workflow: w3}, {id: y, workflow: w8}]}`,
	}
	for i := 1; i <= ontology.MaxDepth+1; i++ {
		documents = append(documents, fmt.Sprintf(`{name: w%d, steps: [{id: x, workflow: w%d}, {id: y, workflow: w%[2]d}]}`, i, i-1))
	}
	p := testPlanner(t, nil, documents...)
	plan, _, err := p.Resolve(t.Context(), ontology.Home(), ontology.RunRequest{Workflow: "w8"})
	require.NoError(t, err)
	assert.Len(t, plan.Flows, ontology.MaxDepth)
	for _, name := range []string{"w9", "shallow-first"} {
		_, _, err = p.Resolve(t.Context(), ontology.Home(), ontology.RunRequest{Workflow: name})
		assert.Equal(t, ontology.CodeLimit, ontology.CodeOf(err), name)
	}
}

func TestResolveListsEveryBadInput(t *testing.T) {
	p := testPlanner(t, nil, `{name: w, inputs: {repo: {type: string}, n: {type: integer}}, steps: [{id: x, task: go}]}`)
	_, _, err := p.Resolve(t.Context(), ontology.Home(), ontology.RunRequest{
		Workflow: "w", Inputs: map[string]json.RawMessage{"rpeo": []byte(`"."`), "n": []byte(`1.5`)},
	})
	assert.EqualError(t, err, `unknown input "rpeo" (did you mean "repo"?)
input "repo" is required
input "n": got number, want integer`)
	assert.Equal(t, ontology.CodeInvalidInput, ontology.CodeOf(err))
}

func BenchmarkResolve(b *testing.B) {
	p := testPlanner(b, []string{"git", "files"}, releaseNotes)
	for b.Loop() {
		_, _, err := p.Resolve(b.Context(), ontology.Home(), ontology.RunRequest{Workflow: "release-notes"})
		require.NoError(b, err)
	}
}

func TestASuggestionNamesOnlyWhatItsCallerMayList(t *testing.T) {
	p := testPlanner(t, nil, "{name: oven-door, steps: [{id: a, kind: gate}]}", "{name: open-gate, steps: [{id: a, kind: gate}]}")
	user := ontology.Principal{ID: "user:u", Scopes: []ontology.Scope{ontology.ScopeRun}} // who may run open*
	for _, request := range []func(name string) ontology.RunRequest{
		func(name string) ontology.RunRequest { return ontology.RunRequest{Workflow: name} },
		func(name string) ontology.RunRequest {
			return ontology.RunRequest{Task: "x", Goal: &ontology.Goal{AgentName: name}}
		},
	} {
		_, _, err := p.Resolve(t.Context(), ontology.Home(), request("open-door"))
		assert.ErrorContains(t, err, `did you mean "oven-door"`)
		_, _, err = p.Resolve(t.Context(), user, request("open-door"))
		require.ErrorContains(t, err, `"open-door" is stored`)
		assert.NotContains(t, err.Error(), "oven-door")
		_, _, err = p.Resolve(t.Context(), user, request("open-gat"))
		assert.ErrorContains(t, err, `did you mean "open-gate"`)
	}
}
