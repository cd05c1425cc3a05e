package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// GoalStep is the id of the step that does a goal's work, in every mode.
const GoalStep = "agent"

// agentTimeout bounds the active time of a goal's agent, unless its template or the caller says otherwise.
const agentTimeout = ontology.Duration(300 * time.Second)

const generalInstructions = "You are a general assistant. Meet the user's goal directly. If it needs something that you cannot do with the tools you have, say so."

// plan makes the plan of a recipe, under the goal's parameters and the caller's rights.
func (g *gateway) plan(recipe Recipe) (plan *Plan, err error) {
	target := recipe.Target
	runs := target.Name
	if target.Kind == string(catalog.KindTool) {
		runs = GeneralAgent // the right to use a tool within a workflow is not the right to call it at will
	}
	if err := g.policy.CheckRun(g.who, runs); err != nil {
		return nil, err
	}
	lesson := &Lesson{Recipe: recipe}
	recipe = g.reshape(lesson)
	shape := &ontology.RunShape{Shape: recipe.Shape, Class: g.signals.class(), Origin: recipe.Origin, Confidence: recipe.Confidence, Profile: g.profileOf(recipe)}
	switch {
	case target.Kind == string(catalog.KindWorkflow):
		plan, err = g.planWorkflow(target.Name)
	case target.Kind == string(catalog.KindTool) && len(g.req.Inputs) > 0:
		plan, err = g.planCall(target.Name)
	default:
		plan, err = g.planAgent(recipe, &shape.Profile)
	}
	if err != nil {
		return nil, err
	}
	plan.Resolution, plan.Shape, plan.Lesson = target, shape, lesson
	narrow(shape, plan.Mode)
	if agent := plan.Root.Bindings[GoalStep]; plan.Mode != ontology.ModeWorkflow && agent.Model != "" {
		agent.Extra = g.manner(lesson, shape)
		plan.Root.Bindings[GoalStep] = agent
	} else {
		shape.Profile.EnableReasoning = g.goal.ReasoningEffort != ""
	}
	if err := expand(plan); err != nil {
		return nil, err
	}
	g.tune(plan)
	return plan, nil
}

// narrow takes out of a profile what its mode does not do.
func narrow(shape *ontology.RunShape, mode ontology.Mode) {
	profile := &shape.Profile
	shape.ExecutionMode, shape.Shape, profile.DirectComplete = mode, ontology.ShapeFull, mode == ontology.ModeDirect
	if profile.DirectComplete {
		shape.Shape, profile.EnableReasoning = ontology.ShapeLean, false
	}
	if mode != ontology.ModeGraph {
		profile.SkipUsageGuard, profile.RunVerifier = true, false
	}
}

func (g *gateway) planWorkflow(name string) (plan *Plan, err error) {
	if key := agentOnly(g.goal); key != "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "%s is for a skill or an agent, and %s is a workflow", key, name)
	}
	plan, g.inputs, err = g.Resolve(g.ctx, g.who, ontology.RunRequest{Workflow: name, Task: g.req.Task, Inputs: g.req.Inputs})
	return plan, err
}

// planCall makes a definition that calls one tool with the run's inputs, and asks no model.
func (g *gateway) planCall(name string) (*Plan, error) {
	if key := agentOnly(g.goal); key != "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "%s is for a skill or an agent, and %s is called with inputs, by no agent", key, name)
	}
	def := &ontology.Definition{Name: unnamed, Inputs: AnyInputs(g.req.Inputs), Steps: []ontology.Step{
		{ID: GoalStep, Tool: name, Args: json.RawMessage(`"{{ inputs }}"`)},
	}}
	plan, err := g.Bind(g.ctx, g.who, def)
	if err != nil {
		return nil, err
	}
	live, err := g.fleet.Resolve(g.ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if err := live[0].Validate(ontology.JSON(g.req.Inputs)); err != nil {
		return nil, ontology.Failf(ontology.CodeInvalidInput, "inputs: %v", err)
	}
	plan.Mode, g.inputs = ontology.ModeServiceRegistry, g.req.Inputs
	return plan, nil
}

// AnyInputs declares the inputs that were given, with no constraint.
func AnyInputs(given map[string]json.RawMessage) map[string]json.RawMessage {
	declared := make(map[string]json.RawMessage, len(given))
	for name := range given {
		declared[name] = json.RawMessage("{}")
	}
	return declared
}

// unnamed names the definition of a goal whose target's name does not suit one.
const unnamed = "goal"

// planAgent makes a definition of one step, whose task is the run's.
func (g *gateway) planAgent(recipe Recipe, profile *ontology.ExecutionProfile) (*Plan, error) {
	target := recipe.Target
	if g.inputs = nil; len(g.req.Inputs) > 0 {
		return nil, ontology.Failf(ontology.CodeInvalidInput, "inputs are for a workflow or a tool, and the goal went to the %s %s: name one, or pass them in context", target.Kind, target.Name)
	}
	b := g.binder(g.ctx, g.who)
	allowed, err := g.allowed(b)
	if err != nil {
		return nil, err
	}
	step, err := g.agentStep(b, recipe, profile, allowed)
	if err != nil {
		return nil, err
	}
	name := target.Name
	if ontology.CheckName(name) != nil {
		name = unnamed
	}
	plan, err := b.bindUnstored(&ontology.Definition{Name: name, Steps: []ontology.Step{step}})
	if err != nil {
		return nil, err
	}
	agent := plan.Root.Bindings[GoalStep]
	if agent.Timeout = cmp.Or(agent.Timeout, agentTimeout); step.Skill == "" && step.Agent == "" {
		agent.Instructions = generalInstructions
	}
	required := agent.RequiredTools
	if err := g.confine(b, &agent, allowed); err != nil {
		return nil, err
	}
	agent.RequiredTools = append(agent.RequiredTools, required...)
	plan.Root.Bindings[GoalStep], plan.Mode = agent, g.modeOf(recipe, agent, hasFiles(plan, agent))
	return plan, nil
}

func (g *gateway) agentStep(b *binder, recipe Recipe, profile *ontology.ExecutionProfile, allowed []string) (step ontology.Step, err error) {
	step = ontology.Step{ID: GoalStep, Tools: allowed, Bounds: ontology.Bounds{MaxTurns: g.goal.MaxSteps, Model: profile.ModelID}}
	if g.goal.ResponseFormat == "json" {
		step.Output = json.RawMessage(`{"type":"object"}`)
	}
	switch target := recipe.Target; {
	case target.Kind == string(catalog.KindSkill):
		step.Skill = target.Name
		err = g.scopeSkill(b, target.Name, allowed)
	case target.ID == ontology.TemplateNode(target.Name):
		step.Agent = target.Name
	case target.Kind == string(catalog.KindTool):
		if step.Tools = []string{target.Name}; target.Source == sourceCaller {
			step.RequiredTools = step.Tools
		}
		if _, err = b.tool(target.Name, ""); err == nil {
			_, err = g.fleet.Resolve(g.ctx, step.Tools)
		}
	case allowed == nil:
		step.Tools = g.generalTools(recipe, profile)
	}
	return step, err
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
			binding.Model = cmp.Or(plan.Shape.Profile.ModelID, binding.Model)
			if !binding.Node.Advisory {
				binding.ReasoningEffort = cmp.Or(goal.ReasoningEffort, binding.ReasoningEffort)
				binding.Timeout = cmp.Or(ontology.Duration(time.Duration(goal.TimeoutSeconds)*time.Second), binding.Timeout)
			}
			if goal.Context != "" {
				binding.Instructions = strings.TrimSpace(binding.Instructions + "\n\nContext from the caller:\n" + goal.Context)
			}
			flow.Bindings[id] = binding
		}
	}
}
