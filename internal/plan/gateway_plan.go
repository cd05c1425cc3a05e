package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// goalStep is the id of the one step that runs a skill or an agent.
const goalStep = "agent"

const generalInstructions = "You are a general assistant. Meet the user's goal directly. If it needs something that you cannot do with the tools you have, say so."

// plan makes the plan of a chosen target, under the goal's parameters.
func (g *gateway) plan(target ontology.Resolution) (plan *Plan, err error) {
	if err := g.policy.CheckRun(g.who, target.Name); err != nil {
		return nil, err
	}
	if target.Kind == string(catalog.KindWorkflow) {
		plan, err = g.planWorkflow(target.Name)
	} else {
		plan, err = g.planAgent(target)
	}
	if err != nil {
		return nil, err
	}
	plan.Resolution = target
	g.tune(plan)
	return plan, nil
}

func (g *gateway) planWorkflow(name string) (plan *Plan, err error) {
	if key := agentOnly(g.goal); key != "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "%s is for a skill or an agent, and %s is a workflow", key, name)
	}
	plan, g.inputs, err = g.Resolve(g.ctx, g.who, ontology.RunRequest{Workflow: name, Task: g.req.Task, Inputs: g.req.Inputs})
	return plan, err
}

// planAgent makes a definition of one step, whose task is the run's.
func (g *gateway) planAgent(target ontology.Resolution) (*Plan, error) {
	if g.inputs = nil; len(g.req.Inputs) > 0 {
		return nil, ontology.Failf(ontology.CodeInvalidInput, "inputs are for a workflow, and the goal went to the %s %s: name the workflow, or pass them in context", target.Kind, target.Name)
	}
	b := g.binder(g.ctx, g.who)
	allowed, err := g.allowed(b)
	if err != nil {
		return nil, err
	}
	step, instructions := ontology.Step{ID: goalStep, Tools: allowed, Bounds: ontology.Bounds{MaxTurns: g.goal.MaxSteps}}, ""
	switch {
	case target.Kind == string(catalog.KindSkill):
		step.Skill = target.Name
		err = g.scopeSkill(b, target.Name, allowed)
	case target.ID == ontology.TemplateNode(target.Name):
		step.Agent = target.Name
	default:
		instructions = generalInstructions
		if step.Tools == nil && target.ID == ontology.ServerNode(target.Name) {
			step.Tools = []string{target.Name + "/*"}
		} else if step.Tools == nil {
			step.Tools = slices.DeleteFunc(slices.Clone(g.cfg.Skills.DefaultTools), func(tool string) bool {
				return !isBare(tool) && !strings.HasSuffix(tool, "/*") && !g.policy.MayUse(g.who, tool)
			})
		}
	}
	if err != nil {
		return nil, err
	}
	if g.goal.ResponseFormat == "json" {
		step.Output = json.RawMessage(`{"type":"object"}`)
	}
	if g.goal.ModelClass == economyRoute {
		step.Model = economyRoute
	}
	name := target.Name
	if ontology.CheckName(name) != nil {
		name = "goal"
	}
	plan, err := b.bindUnstored(&ontology.Definition{Name: name, Steps: []ontology.Step{step}})
	if err != nil {
		return nil, err
	}
	binding := plan.Root.Bindings[goalStep]
	binding.Instructions = instructions
	if err := g.confine(b, &binding, allowed); err != nil {
		return nil, err
	}
	plan.Root.Bindings[goalStep], plan.Mode = binding, agentMode(plan, binding)
	return plan, nil
}

// agentMode names the shape of a run of one agent.
func agentMode(plan *Plan, binding Binding) ontology.Mode {
	hasFiles := slices.ContainsFunc(binding.Skills, func(name string) bool { return len(plan.Skills[name].Files) > 0 })
	if len(binding.Tools) == 0 && !hasFiles {
		return ontology.ModeDirect
	}
	return ontology.ModeSingleServer
}

// allowed returns allowed_tools, qualified and found on their live servers, or nil if there are none.
func (g *gateway) allowed(b *binder) ([]string, error) {
	var allowed []string
	for _, name := range g.goal.AllowedTools {
		server := g.goal.ToolServer
		if server != "" && isBare(name) {
			name = server + "/" + name
		}
		if server != "" && !strings.HasPrefix(name, server+"/") {
			return nil, ontology.Failf(ontology.CodeInvalid, "allowed_tools: %s is not a tool of the tool_server %s", name, server)
		}
		name, err := b.tool(name, "")
		if err != nil {
			return nil, refusalOf("allowed_tools", err)
		}
		if slices.Contains(allowed, name) {
			return nil, ontology.Failf(ontology.CodeInvalid, "allowed_tools: %s is listed twice", name)
		}
		allowed = append(allowed, name)
	}
	slices.Sort(allowed)
	_, err := g.fleet.Resolve(g.ctx, allowed)
	return allowed, refusalOf("allowed_tools", err)
}

func refusalOf(parameter string, err error) error {
	if err == nil {
		return nil
	}
	return ontology.Failf(ontology.CodeOf(err), "%s: %v", parameter, err)
}

// scopeSkill gives the binder the skill as the contract narrows it, so that
// tools which the run cannot call need not resolve.
func (g *gateway) scopeSkill(b *binder, name string, allowed []string) error {
	stored, err := g.catalog.Skill(g.ctx, name)
	if err != nil {
		return err
	}
	skill := *stored
	if server := g.goal.ToolServer; server != "" {
		skill.Server, skill.Tools, skill.AllowedTools = server, onServer(skill.Tools, server), onServer(skill.AllowedTools, server)
	}
	if allowed != nil {
		skill.Tools, skill.AllowedTools = nil, nil
	}
	b.skills[name] = &skill
	return nil
}

// onServer keeps one server's tools, and takes bare names to be among them.
func onServer(names []string, server string) (kept []string) {
	for _, name := range names {
		if isBare(name) {
			kept = append(kept, server+"/"+name)
		} else if strings.HasPrefix(name, server+"/") {
			kept = append(kept, name)
		}
	}
	return kept
}

// confine applies allowed_tools, read_only and required_tools to an agent.
func (g *gateway) confine(b *binder, binding *Binding, allowed []string) (err error) {
	if allowed != nil {
		binding.Tools, binding.Closed = allowed, true
	}
	if g.goal.ReadOnly {
		live, err := g.fleet.Resolve(g.ctx, binding.Tools)
		if err != nil {
			return err
		}
		binding.Tools = nil
		for _, tool := range live {
			ruling := g.policy.Judge(policy.Call{Tool: tool.Qualified(), ReadOnly: true, Principal: g.who})
			if tool.ReadOnly && (ruling.Tier == ontology.TierAuto || ruling.Tier == ontology.TierNotify) {
				binding.Tools = append(binding.Tools, tool.Qualified())
			}
		}
	}
	if binding.RequiredTools, err = b.required(g.goal.RequiredTools, binding.Tools, g.goal.ToolServer); err == nil {
		_, err = g.fleet.Resolve(g.ctx, binding.RequiredTools)
	}
	return refusalOf("required_tools", err)
}

// tune applies the parameters that suit any plan to each of its agents.
func (g *gateway) tune(plan *Plan) {
	goal := g.goal
	if limit := plan.Root.Definition.Budget.Tokens; goal.BudgetTokens > 0 && (limit == 0 || goal.BudgetTokens < limit) {
		def := *plan.Root.Definition
		def.Budget.Tokens, plan.Root.Definition = goal.BudgetTokens, &def
	}
	for _, flow := range append(slices.Collect(maps.Values(plan.Flows)), plan.Root) {
		for id, binding := range flow.Bindings {
			if binding.Model == "" {
				continue // not an agent
			}
			binding.MaxTurns = min(binding.MaxTurns, cmp.Or(goal.MaxSteps, binding.MaxTurns))
			binding.ReasoningEffort = cmp.Or(goal.ReasoningEffort, binding.ReasoningEffort)
			if goal.ModelClass == economyRoute {
				binding.Model = economyRoute
			}
			if goal.Context != "" {
				binding.Instructions = strings.TrimSpace(binding.Instructions + "\n\nContext from the caller:\n" + goal.Context)
			}
			flow.Bindings[id] = binding
		}
	}
}
