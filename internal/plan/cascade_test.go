package plan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// watchedStore counts searches, and fails them while it is broken.
type watchedStore struct {
	graph.Store
	searches int
	broken   bool
}

func (s *watchedStore) Search(ctx context.Context, search graph.Search) ([]graph.Hit, error) {
	if s.searches++; s.broken {
		return nil, errors.New("down")
	}
	return s.Store.Search(ctx, search)
}

// cascadePlanner has the servers shop and desk, the tools of shop in its catalog, two skills and no default tools.
func cascadePlanner(t testing.TB) (*Planner, *watchedStore) {
	p := testPlanner(t, []string{"shop", "desk"})
	inner, err := sqlite.Open(filepath.Join(t.TempDir(), "graph.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, inner.Close()) })
	store := &watchedStore{Store: inner}
	p.catalog, p.cfg.Skills.DefaultTools = catalog.New(store, catalog.Options{}), nil
	_, err = p.catalog.Put(t.Context(), []catalog.Item{
		{Skill: &catalog.Skill{Name: "proofread", Description: "Fix the grammar and spelling of a text.", Body: "x"}},
		{Skill: &catalog.Skill{Name: "refunds", Description: "Refund a customer's purchase.", Body: "x", Tools: []string{"shop/lookup"}}},
	})
	require.NoError(t, err)
	listed, err := p.fleet.List(t.Context(), "shop")
	require.NoError(t, err)
	require.NoError(t, p.catalog.SyncTools(t.Context(), "shop", listed))
	return p, store
}

func mustAsk(t *testing.T, p *Planner, task, goal string) *Plan {
	t.Helper()
	plan, err := ask(t, p, ontology.Home(), task, goal)
	require.NoError(t, err, task)
	return plan
}

func stepIDs(plan *Plan) string {
	var ids []string
	for _, step := range plan.Root.Definition.Steps {
		ids = append(ids, step.ID)
	}
	return strings.Join(ids, " ")
}

func TestTheCascadeChoosesShapeAndMode(t *testing.T) {
	p, store := cascadePlanner(t)
	const checked = "guard agent verify repair recheck"
	for _, c := range []struct{ task, goal, want, steps string }{
		{"Hello there, how are you?", `{}`, "direct_completion lean heuristic 0.9 agent-utilities-expert [] 0", "agent"},
		{"capital of Peru?", `{}`, "direct_completion lean heuristic 0.9 agent-utilities-expert [] 2", "agent"},
		{"which month of the year is warmest in Lima", `{}`, "direct_completion lean designate-empty 0.7 agent-utilities-expert [] 2", "agent"},
		{"what is in the Shop?", `{}`, "single_server_agent full lexical 0.85 agent-utilities-expert [shop/*] 1", "agent"},
		{"run desk/note for me", `{}`, "single_server_agent full lexical 0.85 agent-utilities-expert [desk/*] 1", "agent"},
		{"name a river and then a hill", `{}`, "pydantic_graph full heuristic 0.9 agent-utilities-expert [] 2", checked},
		{"One river. One hill. One town.", `{}`, "pydantic_graph full heuristic 0.9 agent-utilities-expert [] 2", checked},
		{"/status", `{}`, "pydantic_graph full heuristic 0.9 agent-utilities-expert [] 2", checked},
		{strings.Repeat("la ", 41), `{}`, "pydantic_graph full heuristic 0.9 agent-utilities-expert [] 2", checked},
		{"proofread this", `{}`, "direct_completion lean lexical 0.85 proofread [] 1", "agent"},
		{"fix the spelling and then the grammar", `{}`, "pydantic_graph full heuristic 0.9 proofread [] 1", checked},
		{"please refund the purchase of this customer for me", `{}`, "single_server_agent full designate 0.8 refunds [shop/lookup] 1", "agent"},
		{"charge order 7", `{}`, "service_registry full lexical 0.85 shop/charge [shop/charge] 2", "agent"},
		{"charge order 7 and then thank them", `{}`, "single_server_agent full heuristic 0.9 agent-utilities-expert [shop/charge] 2", "agent"},
		{"charge order 7", `{"read_only": true}`, "direct_completion lean heuristic 0.9 agent-utilities-expert [] 2", "agent"},
		{"hello", `{"allowed_tools": "desk/echo, shop/echo"}`, "single_server_agent full heuristic 0.9 agent-utilities-expert [desk/echo shop/echo] 0", "agent"},
		{"a river and then a hill", `{"skill_name": "proofread"}`, "direct_completion lean caller 1 proofread [] 0", "agent"},
		{"go", `{"agent_name": "desk/note"}`, "service_registry full caller 1 desk/note [desk/note] 0", "agent"},
		{"count the desk", `{"agent_name": "enterprise"}`, "parallel_engine full caller 1 enterprise [desk/*] 0", "split agent synthesis"},
		{"go", `{"skill_name": "refunds", "execution_mode": "parallel_engine"}`, "parallel_engine full caller 1 refunds [shop/lookup] 0", "split agent synthesis"},
		{"go", `{"skill_name": "refunds", "tool_server": "shop", "allowed_tools": "note", "execution_mode": "pydantic_graph"}`,
			"pydantic_graph full caller 1 refunds [shop/note] 0", "guard route agent verify repair recheck"},
	} {
		store.searches = 0
		plan := mustAsk(t, p, c.task, c.goal)
		shape := plan.Shape
		assert.Equal(t, c.want, fmt.Sprintf("%s %s %s %v %s %v %d",
			plan.Mode, shape.Shape, shape.Origin, shape.Confidence, plan.Resolution.Name, plan.Root.Bindings[GoalStep].Tools, store.searches), c.task)
		assert.Equal(t, c.steps, stepIDs(plan), c.task)
		assert.Equal(t, plan.Mode, shape.ExecutionMode)
		assert.Equal(t, plan.Mode == ontology.ModeDirect, shape.Profile.DirectComplete, c.task)
		assert.Equal(t, plan.Mode == ontology.ModeGraph, shape.Profile.RunVerifier, c.task)
	}
}

func TestAProfileReachesEveryNode(t *testing.T) {
	p, _ := cascadePlanner(t)
	p.cfg.Models[economyRoute] = config.Route{}
	plan, _, err := p.Resolve(t.Context(), ontology.Home(), ontology.RunRequest{
		Task: "a river and then a hill", Priority: ontology.PriorityInteractive, Goal: &ontology.Goal{ModelClass: economyRoute, TimeoutSeconds: 7},
	})
	require.NoError(t, err)
	assert.Equal(t, "chat", plan.Shape.Profile.Name)
	for id, binding := range plan.Root.Bindings {
		assert.Equal(t, economyRoute, binding.Model, id)
		if id == GoalStep || id == "repair" {
			assert.Equal(t, 7*time.Second, binding.Timeout.Std(), id)
			assert.JSONEq(t, `"medium"`, string(binding.Extra["reasoning_effort"]), id)
		} else {
			assert.Equal(t, []any{12 * time.Second, 1}, []any{binding.Timeout.Std(), binding.MaxTurns}, id)
		}
	}
}

func TestARecipeLastsUntilItFailsOrTheCatalogChanges(t *testing.T) {
	p, store := cascadePlanner(t)
	const task = "please refund the purchase of this customer for me"
	origin := func(task string, status ontology.Status) string {
		plan := mustAsk(t, p, task, `{}`)
		p.Learn(plan, status, "", time.Second)
		return plan.Shape.Origin
	}
	assert.Equal(t, "designate", origin(task, ontology.Failed))
	assert.Equal(t, "designate", origin(task, ontology.Completed))
	store.searches = 0
	assert.Equal(t, "cache:designate", origin("For me, please REFUND the purchase of this customer!", ontology.Completed))
	assert.Equal(t, "cache:designate", origin(task, ontology.Failed))
	assert.Zero(t, store.searches)
	assert.Equal(t, "designate", origin(task, ontology.Completed))

	_, err := p.catalog.Put(t.Context(), []catalog.Item{{Skill: &catalog.Skill{Name: "refund-customer-purchase", Description: task, Body: "x"}}})
	require.NoError(t, err)
	assert.Equal(t, "refund-customer-purchase", mustAsk(t, p, task, `{}`).Resolution.Name)
	assert.NotContains(t, strings.Join(p.recipes.Keys(), ""), "refund")
}

func TestARecipeNeverSkipsTheACL(t *testing.T) {
	p, _ := cascadePlanner(t)
	const task = "please refund the purchase of this customer for me"
	user := ontology.Principal{ID: "user:u", Scopes: []ontology.Scope{ontology.ScopeRun}}
	grant := func(run, tools string) {
		var err error
		p.policy, err = policy.New(nil, []config.Grant{{Who: []string{user.ID}, Run: []string{run}, Tools: []string{tools}}})
		require.NoError(t, err)
	}
	for _, after := range [][2]string{{"proofread", "*"}, {"refunds", "desk/*"}} {
		grant("*", "*")
		plan, err := ask(t, p, user, task, `{}`)
		require.NoError(t, err)
		p.Learn(plan, ontology.Completed, "", time.Second)
		require.Equal(t, 1, p.recipes.Len())
		grant(after[0], after[1])
		_, err = ask(t, p, user, task, `{}`)
		assert.Equal(t, ontology.CodeDenied, ontology.CodeOf(err), after)
	}
	grant("refunds", "*")
	_, err := ask(t, p, user, "go", `{"agent_name": "shop/charge"}`)
	assert.ErrorContains(t, err, "may not run "+GeneralAgent, "a right to a tool is not a right to call it at will")
}

func TestAFailedSearchFallsBackAndIsNotRemembered(t *testing.T) {
	p, store := cascadePlanner(t)
	store.broken = true
	plan := mustAsk(t, p, "please refund the purchase of this customer for me", `{}`)
	assert.Equal(t, []any{GeneralAgent, "full", "heuristic", 0.6}, []any{plan.Resolution.Name, plan.Shape.Shape, plan.Shape.Origin, plan.Shape.Confidence})
	p.Learn(plan, ontology.Completed, "", time.Second)
	assert.Zero(t, p.recipes.Len())
}

func TestAToolThatIsNoLongerLiveIsNotChosen(t *testing.T) {
	p, _ := cascadePlanner(t)
	require.NoError(t, p.catalog.SyncTools(t.Context(), "desk", []*tools.Tool{{Server: "desk", Name: "shred", Description: "Shred old papers."}}))
	plan := mustAsk(t, p, "shred the old papers", `{}`)
	assert.Equal(t, []any{GeneralAgent, ontology.ModeDirect}, []any{plan.Resolution.Name, plan.Mode})
}

func TestThrottleBoundsWhatCanRunAtOnce(t *testing.T) {
	def := &ontology.Definition{Steps: []ontology.Step{{ID: "last", DependsOn: []string{"a"}}, {ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}}}
	Throttle(def, 2)
	waves, unresolved := ontology.Waves(def.Steps)
	assert.Empty(t, unresolved)
	assert.Equal(t, []int{waves[1] + 2, waves[1], waves[1], waves[1] + 1, waves[1] + 1}, waves)
	assert.JSONEq(t, `{"last": "{{ steps.last.output }}", "b": "{{ steps.b.output }}", "c": "{{ steps.c.output }}", "d": "{{ steps.d.output }}"}`,
		string(def.Output), "a step that now has a dependent still gives its answer")
	assert.NoError(t, ontology.Refusal(ontology.CodeInvalidDefinition, Validate(&ontology.Definition{Name: "w", Steps: def.Steps, Output: def.Output}, nil)))

	chain := &ontology.Definition{Steps: []ontology.Step{{ID: "a"}, {ID: "b", DependsOn: []string{"a"}}, {ID: "c", DependsOn: []string{"b"}}}}
	Throttle(chain, 2)
	assert.Equal(t, []string{"b"}, chain.Steps[2].DependsOn)
}

// BenchmarkPlanning has 1,000 skills. "shape" is the cascade's decision; "plan" adds binding and the ACL, as admit does.
func BenchmarkPlanning(b *testing.B) {
	p, _ := cascadePlanner(b)
	verbs, nouns := strings.Fields("audit export merge review refund archive index sync plan price"), strings.Fields("invoice purchase ticket customer release report ledger shipment contract backup")
	var items []catalog.Item
	for i := range 1000 {
		verb, noun, other := verbs[i%10], nouns[i/10%10], nouns[i/100]
		items = append(items, catalog.Item{Skill: &catalog.Skill{
			Name: fmt.Sprint(verb, "-", noun, "-", other), Description: fmt.Sprintf("%s each %s against its %s.", verb, noun, other), Body: "x"}})
	}
	_, err := p.catalog.Put(b.Context(), items)
	require.NoError(b, err)
	request := func(task string) ontology.RunRequest { return ontology.RunRequest{Task: task, Goal: &ontology.Goal{}} }
	resolve := func(b *testing.B, task string) *Plan {
		plan, _, err := p.Resolve(b.Context(), ontology.Home(), request(task))
		require.NoError(b, err)
		return plan
	}
	const cached = "please refund the purchase of this customer for me"
	p.Learn(resolve(b, cached), ontology.Completed, "", time.Second)
	for _, c := range []struct{ name, task, origin string }{
		{"cache", cached, "cache:designate"},
		{"greeting", "hello, how are you?", "heuristic"},
		{"signal", "audit the ledger and then export the report", "heuristic"},
		{"search", "audit each shipment against the contract that it came with", "designate"},
	} {
		if c.name != "search" {
			b.Run("shape/"+c.name, func(b *testing.B) {
				for b.Loop() {
					g := p.gateway(b.Context(), ontology.Home(), request(c.task))
					recipe, found := g.recall()
					if !found {
						recipe = g.classify(recipe.Signature)
					}
					if g.profileOf(recipe).Name != "task" || recipe.Origin != c.origin {
						b.Fatal(recipe)
					}
				}
			})
		}
		b.Run("plan/"+c.name, func(b *testing.B) {
			for b.Loop() {
				if shape := resolve(b, c.task).Shape; shape.Origin != c.origin {
					b.Fatal(shape)
				}
			}
		})
	}
}
