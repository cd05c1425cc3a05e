package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// GeneralAgent names the built-in agent that takes a goal which nothing in the catalog fits.
const GeneralAgent = "agent-utilities-expert"

// Values of Resolution.Source.
const (
	sourceCaller  = "caller"
	sourceSkill   = "caller_skill"
	sourceSearch  = "kg_hybrid"
	sourceDefault = "default"
)

const (
	gatewayHits     = 24
	maxAlternatives = 3
)

// gateway plans one goal. It chooses a target here, and gateway_plan.go makes a
// plan of it. What it says of its choice never quotes the goal, which is content.
type gateway struct {
	*Planner
	ctx  context.Context
	who  ontology.Principal
	req  ontology.RunRequest
	goal *ontology.Goal
	// inputs are those of the plan that was made last, with their defaults.
	inputs map[string]json.RawMessage
}

func (p *Planner) resolveGoal(ctx context.Context, who ontology.Principal, req ontology.RunRequest) (*Plan, map[string]json.RawMessage, error) {
	if err := checkGoal(req, p.cfg); err != nil {
		return nil, nil, err
	}
	g := &gateway{Planner: p, ctx: ctx, who: who, req: req, goal: req.Goal}
	choose := g.search
	if g.goal.SkillName != "" || g.goal.AgentName != "" {
		choose = g.named
	}
	plan, err := choose()
	return plan, g.inputs, err
}

// named plans what the caller asked for, or fails: nothing else stands in for it.
func (g *gateway) named() (*Plan, error) {
	name, lookup, source := g.goal.AgentName, g.goal.AgentName, sourceCaller
	if g.goal.SkillName != "" {
		name, lookup, source = g.goal.SkillName, "skill:"+g.goal.SkillName, sourceSkill
	}
	const why = "the caller named it"
	if source == sourceCaller && name == GeneralAgent {
		return g.plan(general(source, why))
	}
	entry, err := g.catalog.Lookup(g.ctx, lookup)
	if denied := g.policy.CheckRun(g.who, cmp.Or(entry.Name, name)); denied != nil {
		return nil, denied // whether or not it is stored
	}
	if _, server := g.cfg.Servers[name]; server && source == sourceCaller && ontology.CodeOf(err) == ontology.CodeNotFound {
		return g.plan(ontology.Resolution{Kind: string(catalog.KindAgent), Name: name, ID: ontology.ServerNode(name), Source: source,
			Why: "the caller named an MCP server, so the general agent gets its tools"})
	}
	if err != nil {
		return nil, err
	}
	return g.plan(ontology.Resolution{Kind: string(entry.Kind), Name: entry.Name, ID: entry.ID, Source: source, Why: why})
}

func general(source, why string) ontology.Resolution {
	return ontology.Resolution{Kind: string(catalog.KindAgent), Name: GeneralAgent, Source: source, Why: why}
}

// search plans the best permitted hit that fits the goal and can run, or else the general agent.
func (g *gateway) search() (*Plan, error) {
	kinds := []catalog.Kind{catalog.KindSkill}
	if agentOnly(g.goal) == "" {
		kinds = append(kinds, catalog.KindWorkflow)
	}
	hits, err := g.catalog.Search(g.ctx, catalog.Query{Text: g.req.Task, Kinds: kinds, Limit: gatewayHits,
		Permits: func(entry catalog.Entry) bool { return !entry.Manual && g.policy.MayRun(g.who, entry.Name) }})
	if err != nil {
		return nil, err
	}
	var passed []string
	for rank, hit := range hits[:min(len(hits), 1+maxAlternatives)] {
		if hit.Match == catalog.MatchWeak {
			continue
		}
		// A workflow does many things unasked, so it is never a second choice or a guess.
		if hit.Kind == catalog.KindWorkflow && (rank > 0 || hit.Match != catalog.MatchStrong) {
			passed = append(passed, fmt.Sprintf("the workflow %s is not a clear enough match to start unnamed", hit.Name))
			continue
		}
		why := fmt.Sprintf("a %s match, whose name, description and tags hold %.0f%% of the goal's words", hit.Match, 100*hit.Fit)
		if hit.Similarity > 0 {
			why += fmt.Sprintf(", at a vector similarity of %.2f", hit.Similarity)
		}
		plan, err := g.plan(ontology.Resolution{Kind: string(hit.Kind), Name: hit.Name, ID: hit.ID, Source: sourceSearch,
			Score: hit.Score, Why: strings.Join(append([]string{why}, passed...), "; "), Alternatives: alternatives(hits, rank)})
		if err == nil || !slices.Contains(unrunnable, ontology.CodeOf(err)) {
			return plan, err
		}
		passed = append(passed, fmt.Sprintf("the %s %s fits but cannot run (%s): name it to see why", hit.Kind, hit.Name, ontology.CodeOf(err)))
	}
	resolution := general(sourceDefault, cmp.Or(strings.Join(passed, "; "), "no permitted skill or workflow fits the goal"))
	resolution.Alternatives = alternatives(hits, -1)
	return g.plan(resolution)
}

// unrunnable holds the refusals that rule out one target. Any other, such as an outage, refuses the goal.
var unrunnable = []ontology.Code{
	ontology.CodeInvalidDefinition, ontology.CodeInvalidInput, ontology.CodeDefinitionMissing,
	ontology.CodeNotFound, ontology.CodeDenied, ontology.CodeToolUnresolved,
}

func alternatives(hits []catalog.Hit, chosen int) []ontology.Alternative {
	var others []ontology.Alternative
	for rank, hit := range hits {
		if rank != chosen && len(others) < maxAlternatives {
			others = append(others, ontology.Alternative{Kind: string(hit.Kind), Name: hit.Name, Score: hit.Score})
		}
	}
	return others
}
