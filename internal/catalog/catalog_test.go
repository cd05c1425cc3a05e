package catalog_test

import (
	"context"
	"encoding/xml"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// countingStore counts commits.
type countingStore struct {
	graph.Store
	commits int
}

func (s *countingStore) Commit(ctx context.Context, batch graph.Batch) error {
	s.commits++
	return s.Store.Commit(ctx, batch)
}

func open(t testing.TB, options catalog.Options) (*catalog.Catalog, *countingStore) {
	t.Helper()
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "graph.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	counting := &countingStore{Store: store}
	return catalog.New(counting, options), counting
}

func put(t testing.TB, c *catalog.Catalog, items ...catalog.Item) []catalog.Stored {
	t.Helper()
	stored, err := c.Put(t.Context(), items)
	require.NoError(t, err)
	return stored
}

func skill(name, description string) catalog.Item {
	return catalog.Item{Skill: &catalog.Skill{Name: name, Description: description, Body: "Do it."}}
}

// edges returns "TYPE to" for each edge that leaves a node.
func edges(t *testing.T, store graph.Store, id string) []string {
	t.Helper()
	links, err := store.Neighbours(t.Context(), graph.Walk{IDs: []string{id}})
	require.NoError(t, err)
	var all []string
	for _, link := range links {
		all = append(all, string(link.Edge.Type)+" "+link.Edge.To)
	}
	slices.Sort(all)
	return all
}

func release() *ontology.Definition {
	return &ontology.Definition{Name: "release", Description: `Ship <it> & "go"`, Realizes: "ship", Steps: []ontology.Step{
		{ID: "history", Task: "Read {{ inputs.repo }}.\n## Steps\n**Kind**: gate", Tools: []string{"git/log"}},
		{ID: "risk", Skill: "risk-review", Task: "Judge.", Bounds: ontology.Bounds{Model: "big"}},
		{ID: "end", Kind: ontology.KindGate, Task: "Ship?", DependsOn: []string{"history", "risk"}, When: "true"},
	}}
}

func TestAWorkflowIsStoredAsNodesAndVersionedByDigest(t *testing.T) {
	c, store := open(t, catalog.Options{})
	first := put(t, c, catalog.Item{Workflow: release()})[0]
	assert.Equal(t, catalog.Added, first.Status)
	const id = "skill_workflow:release"
	assert.Equal(t, []string{"HAS_STEP " + id + ":step:0", "HAS_STEP " + id + ":step:1", "HAS_STEP " + id + ":step:2", "REALIZES bpmn_process:ship"}, edges(t, store, id))
	assert.Equal(t, []string{"REQUIRES_TOOL res:git/log", "TRANSITION_TO " + id + ":step:2"}, edges(t, store, id+":step:0"))
	assert.Equal(t, []string{"TRANSITION_TO " + id + ":step:2", "USES_MODEL model:big", "USES_SKILL skill:risk-review"}, edges(t, store, id+":step:1"))

	assert.Equal(t, catalog.Unchanged, put(t, c, catalog.Item{Workflow: release()})[0].Status)
	assert.Equal(t, 1, store.commits)
	got, digest, err := c.Workflow(t.Context(), "release", nil)
	require.NoError(t, err)
	assert.Equal(t, release(), got)
	assert.Equal(t, first.Digest, digest)

	shorter := &ontology.Definition{Name: "release", Steps: []ontology.Step{{ID: "only", Task: "Go."}}}
	second := put(t, c, catalog.Item{Workflow: shorter})[0]
	assert.Equal(t, []any{catalog.Updated, 2}, []any{second.Status, second.Version})
	assert.Equal(t, []string{"HAS_STEP " + id + ":step:0"}, edges(t, store, id))
	assert.Empty(t, edges(t, store, id+":step:0"))
	got, _, err = catalog.New(store, catalog.Options{}).Workflow(t.Context(), "release", nil)
	require.NoError(t, err)
	assert.Equal(t, shorter, got)
}

func TestAWorkflowAnswersOnlyToItsOwnName(t *testing.T) {
	c, _ := open(t, catalog.Options{})
	def := release()
	def.Name = "pay-out"
	put(t, c, catalog.Item{Workflow: def})
	_, _, err := c.Workflow(t.Context(), "pay_out", func(string) bool { return true })
	assert.Equal(t, ontology.CodeDefinitionMissing, ontology.CodeOf(err))
	assert.ErrorContains(t, err, `did you mean "pay-out"`)

	_, err = c.AddWorkflow(t.Context(), &ontology.Definition{Name: "pay_out", Steps: def.Steps})
	assert.Equal(t, ontology.CodeConflict, ontology.CodeOf(err))
}

func TestOnlyOneOfTheWorkflowsAddedUnderANameIsStored(t *testing.T) {
	c, _ := open(t, catalog.Options{})
	refusals := make([]error, 4)
	var adding sync.WaitGroup
	for i := range refusals {
		adding.Go(func() {
			def := release()
			def.Description = strconv.Itoa(i)
			_, refusals[i] = c.AddWorkflow(t.Context(), def)
		})
	}
	adding.Wait()
	stored, _, err := c.Workflow(t.Context(), "release", nil)
	require.NoError(t, err)
	for i, err := range refusals {
		if strconv.Itoa(i) == stored.Description {
			assert.NoError(t, err)
		} else {
			assert.Equal(t, catalog.NameTaken("release"), err)
		}
	}
}

func TestASkillIsBoundOnceAndItsNameOutlivesIt(t *testing.T) {
	c, store := open(t, catalog.Options{})
	item := skill("Risk Review", "Judge risk.")
	item.Skill.Server, item.Skill.Tools, item.Skill.Files = "git", []string{"log"}, map[string]string{"a.md": "text"}
	stored := put(t, c, catalog.Item{Workflow: release()}, item, item, skill("risk-review", "Another."))
	assert.Equal(t, []catalog.Outcome{catalog.Added, catalog.Unchanged, catalog.Refused}, []catalog.Outcome{stored[1].Status, stored[2].Status, stored[3].Status})
	assert.Equal(t, []string{"BINDS_RUNNABLE resource:skill:risk-review"}, edges(t, store, "skill:risk-review"))
	assert.Equal(t, []string{"USES_TOOL tool:git/log"}, edges(t, store, "resource:skill:risk-review"))
	assert.Equal(t, []string{"PROVIDES resource:skill:risk-review"}, edges(t, store, "srv:git"))
	got, err := c.Skill(t.Context(), "risk_review", nil)
	require.NoError(t, err)
	assert.Equal(t, item.Skill.Files, got.Files)

	entry, err := c.Lookup(t.Context(), "skill:risk-review", nil)
	require.NoError(t, err)
	require.NoError(t, c.Remove(t.Context(), entry))
	_, err = c.Skill(t.Context(), "risk-review", nil)
	assert.Equal(t, ontology.CodeNotFound, ontology.CodeOf(err))
	assert.NotContains(t, search(t, c, catalog.Query{Text: "judge risk"}), "Risk Review")
	assert.Contains(t, edges(t, store, "skill_workflow:release:step:1"), "USES_SKILL skill:risk-review")
}

func TestListPagesAcrossKindsAndLeavesOutBareNames(t *testing.T) {
	c, _ := open(t, catalog.Options{})
	put(t, c, catalog.Item{Workflow: release()}, skill("b", ""), skill("a", ""), skill("z", ""),
		catalog.Item{Template: &ontology.Template{Kind: "agent", Name: "clerk"}})
	for limit := 1; limit <= 6; limit++ {
		var names []string
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := c.List(t.Context(), "", cursor, limit)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.Items), limit)
			for _, entry := range page.Items {
				names = append(names, entry.Name)
			}
			cursor = page.Next
		}
		assert.Equal(t, []string{"release", "a", "b", "z", "clerk"}, names)
	}
}

func TestLiveNodesHoldNoEndpointAndFollowTheServer(t *testing.T) {
	c, store := open(t, catalog.Options{})
	require.NoError(t, c.SyncConfig(t.Context(), &config.Config{
		Models: map[string]config.Route{"default": {BaseURL: "http://private/v1", APIKey: "private", Model: "/private/qwen.gguf"},
			"near": {Model: "../private/qwen.gguf"}, "own": {Model: "~/private/qwen.gguf"}},
		Servers: map[string]config.Server{"git": {Command: "/private/git", Env: map[string]string{"K": "private"}}},
	}))
	listed := []*tools.Tool{{Server: "git", Name: "log", Digest: "private"}, {Server: "git", Name: "push"}}
	require.NoError(t, c.SyncTools(t.Context(), "git", listed))
	commits := store.commits
	require.NoError(t, c.SyncTools(t.Context(), "git", listed))
	assert.Equal(t, commits, store.commits)
	require.NoError(t, c.SyncTools(t.Context(), "git", listed[:1]))
	assert.Equal(t, []string{"PROVIDES res:git/log", "SERVES tool:git/log"}, edges(t, store, "srv:git"))

	nodes, _, err := store.Find(t.Context(), graph.Query{Whole: true})
	require.NoError(t, err)
	assert.Contains(t, string(ontology.JSON(nodes)), "qwen.gguf")
	assert.NotContains(t, string(ontology.JSON(nodes)), "private")

	require.NoError(t, c.SyncConfig(t.Context(), &config.Config{}))
	assert.Empty(t, edges(t, store, "srv:git"))
	assert.Empty(t, search(t, c, catalog.Query{Text: "git log", Kinds: []catalog.Kind{catalog.KindTool}}))
}

func exported(t *testing.T, item catalog.Item, format string) string {
	t.Helper()
	c, _ := open(t, catalog.Options{})
	entry, err := c.Lookup(t.Context(), put(t, c, item)[0].Name, nil)
	require.NoError(t, err)
	result, err := c.Export(t.Context(), entry, format)
	require.NoError(t, err)
	return result.Content
}

func TestSkillExportsReadBack(t *testing.T) {
	text := exported(t, catalog.Item{Workflow: release()}, "skill")
	assert.Contains(t, text, "- Step 3: `when`")
	back, faults := catalog.ReadSkill(catalog.File{Path: "SKILL.md", Content: text})
	require.Empty(t, faults)
	require.Len(t, back.Workflow.Steps, 3)
	for i, want := range release().Steps {
		got := back.Workflow.Steps[i]
		assert.Equal(t, []any{want.ID, want.Kind, want.DependsOn, want.Tools}, []any{got.ID, got.Kind, got.DependsOn, got.Tools})
	}
	assert.Equal(t, text, exported(t, back, "skill"))

	plain := skill("a", "Use when: asked")
	plain.Skill.Server, plain.Skill.Tools, plain.Skill.AllowedTools = "git", []string{"log"}, []string{"Bash(a b)", "Read"}
	back, faults = catalog.ReadSkill(catalog.File{Path: "SKILL.md", Content: exported(t, plain, "skill")})
	require.Empty(t, faults)
	assert.Equal(t, plain.Skill, back.Skill)
}

func TestBPMNJoinsBranchesAtAGateway(t *testing.T) {
	type flow struct {
		From string `xml:"sourceRef,attr"`
		To   string `xml:"targetRef,attr"`
	}
	var parsed struct {
		XMLName       xml.Name   `xml:"http://www.omg.org/spec/BPMN/20100524/MODEL definitions"`
		Documentation string     `xml:"process>documentation"`
		Flows         []flow     `xml:"process>sequenceFlow"`
		Gates         []struct{} `xml:"process>userTask"`
	}
	require.NoError(t, xml.Unmarshal([]byte(exported(t, catalog.Item{Workflow: release()}, "bpmn")), &parsed))
	assert.Equal(t, release().Description, parsed.Documentation)
	assert.Len(t, parsed.Gates, 1)
	assert.ElementsMatch(t, []flow{{"start", "start_fork"}, {"start_fork", "step_0"}, {"start_fork", "step_1"},
		{"step_0", "step_2_join"}, {"step_1", "step_2_join"}, {"step_2_join", "step_2"}, {"step_2", "end"}}, parsed.Flows)
}

func TestMermaidKeepsNamesAsText(t *testing.T) {
	def := release()
	def.Steps[1].ID = `x"]<b>`
	assert.Equal(t, []string{"flowchart TD", `  s0["history<br>failed"]`, "  style s0 stroke:#c62828,stroke-width:3px",
		`  s1["x#34;#93;#60;b#62;"]`, `  s2{{"end"}}`, "  s0 -.-> s2", ""},
		strings.Split(export.Mermaid(def, map[string]ontology.Status{"history": ontology.Failed}), "\n"))
}
