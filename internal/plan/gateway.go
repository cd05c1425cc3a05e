package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// The built-in agents.
const (
	// GeneralAgent takes a goal which nothing in the catalog fits.
	GeneralAgent = "agent-utilities-expert"
	// ParallelAgent is the general agent, once for each independent part of a goal.
	ParallelAgent = "enterprise"
)

// Values of Resolution.Source.
const (
	sourceCaller  = "caller"
	sourceSkill   = "caller_skill"
	sourceSearch  = "kg_hybrid"
	sourceDefault = "default"
)

// planningBudget bounds all the planning of one goal, which may have to start an MCP server.
const planningBudget = 90 * time.Second

// gateway plans one goal: it chooses a recipe, and makes a plan of it. What it
// says of its choice never quotes the goal, which is content.
type gateway struct {
	*Planner
	ctx     context.Context
	who     ontology.Principal
	req     ontology.RunRequest
	goal    *ontology.Goal
	signals signals
	// unsearched says that a search has failed.
	unsearched bool
	// inputs are those of the plan that was made last, with their defaults.
	inputs map[string]json.RawMessage
}

func (p *Planner) gateway(ctx context.Context, who ontology.Principal, req ontology.RunRequest) *gateway {
	return &gateway{Planner: p, ctx: ctx, who: who, req: req, goal: req.Goal, signals: readSignals(req.Task)}
}

func (p *Planner) resolveGoal(ctx context.Context, who ontology.Principal, req ontology.RunRequest) (*Plan, map[string]json.RawMessage, error) {
	began := time.Now()
	if err := checkGoal(req, p.cfg); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, planningBudget)
	defer cancel()
	g := p.gateway(ctx, who, req)
	choose := g.cascade
	if g.goal.SkillName != "" || g.goal.AgentName != "" || isParallel(g.goal) {
		choose = g.named
	}
	plan, err := choose()
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, ontology.Failf(ontology.CodeUnavailable, "the catalog or an MCP server did not answer within %s", planningBudget)
	} else if err != nil {
		return nil, nil, err
	}
	plan.Shape.PlanningMS = float64(time.Since(began).Microseconds()) / 1000
	return plan, g.inputs, nil
}

// named plans what the caller asked for, or fails: nothing else stands in for it.
func (g *gateway) named() (_ *Plan, err error) {
	recipe := Recipe{}.with(ontology.ShapeFull, originCaller, 1)
	if recipe.Target, err = g.lookup(); err != nil {
		return nil, err
	}
	if recipe.Target.Name == ParallelAgent {
		if recipe.Servers = g.classify("").Servers; g.profileOf(recipe).RunDiscovery {
			recipe.Tools = namesOf(g.searchTools())
		}
	}
	return g.plan(recipe)
}

func (g *gateway) lookup() (ontology.Resolution, error) {
	name, lookup, source := cmp.Or(g.goal.AgentName, ParallelAgent), g.goal.AgentName, sourceCaller
	if g.goal.SkillName != "" {
		name, lookup, source = g.goal.SkillName, "skill:"+g.goal.SkillName, sourceSkill
	}
	target := ontology.Resolution{Kind: string(catalog.KindAgent), Name: name, Source: source, Why: "the caller named it"}
	switch {
	case source == sourceSkill:
	case name == GeneralAgent || name == ParallelAgent:
		return target, nil
	case !isBare(name):
		target.Kind, target.ID = string(catalog.KindTool), ontology.ToolNode(name)
		return target, nil
	}
	entry, err := g.catalog.Lookup(g.ctx, lookup, g.policy.Browsable(g.who))
	if denied := g.policy.CheckRun(g.who, cmp.Or(entry.Name, name)); denied != nil {
		return target, denied // whether or not it is stored
	}
	if _, server := g.cfg.Servers[name]; server && source == sourceCaller && ontology.CodeOf(err) == ontology.CodeNotFound {
		target.ID, target.Why = ontology.ServerNode(name), "the caller named an MCP server, so the general agent gets its tools"
		return target, nil
	}
	target.Kind, target.Name, target.ID = string(entry.Kind), entry.Name, entry.ID
	return target, err
}

func general(source, why string) ontology.Resolution {
	return ontology.Resolution{Kind: string(catalog.KindAgent), Name: GeneralAgent, Source: source, Why: why}
}
