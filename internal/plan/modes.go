package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// Node is what a mode asks of an agent step that a definition cannot say.
type Node struct {
	// Advisory makes the step one model call, whose output only expressions see. If the
	// call gives no usable answer in time, the step is skipped and the run goes on.
	Advisory bool `json:"advisory,omitempty"`
	// Veto fails the step if its output's ok is false.
	Veto bool `json:"veto,omitempty"`
	// Survey describes the step's tools to the model and offers none.
	Survey bool `json:"survey,omitempty"`
	// ReadOnly leaves the step only its read-only tools.
	ReadOnly bool `json:"read_only,omitempty"`
	// Evidence holds the steps whose tool calls and results the model is shown.
	Evidence []string `json:"evidence,omitempty"`
}

// modeOf names the shape in which a goal's agent will run. The first match wins.
func (g *gateway) modeOf(recipe Recipe, agent Binding, hasFiles bool) ontology.Mode {
	tools := len(agent.Tools) > 0
	server := func(tool string) string { return tool[:strings.IndexByte(tool, '/')] }
	focused := tools && (agent.Closed || len(recipe.Servers) > 0 || server(agent.Tools[0]) == server(agent.Tools[len(agent.Tools)-1]))
	// A skill or a template says how its work is done, so only a goal of several parts puts one in the graph unasked.
	open := recipe.Target.Source == sourceDefault || recipe.Target.Source == sourceSearch && g.signals.strength >= signalStrength
	switch {
	case isParallel(g.goal):
		return ontology.ModeParallel
	case recipe.Target.Kind == string(catalog.KindTool):
		return ontology.ModeServiceRegistry
	case g.goal.ExecutionMode == string(ontology.ModeGraph), recipe.Shape == ontology.ShapeFull && open && !focused:
		return ontology.ModeGraph
	case tools || hasFiles:
		return ontology.ModeSingleServer
	}
	return ontology.ModeDirect
}

// layout is a mode's definition in the making, with its bindings.
type layout struct {
	def      ontology.Definition
	bindings map[string]Binding
	// agent is the binding of the step that does the work.
	agent Binding
}

func (l *layout) add(step ontology.Step, binding Binding) {
	l.def.Steps, l.bindings[step.ID] = append(l.def.Steps, step), binding
}

// then adds a step that depends on the last one.
func (l *layout) then(step ontology.Step, binding Binding) {
	if n := len(l.def.Steps); n > 0 {
		step.DependsOn = append(step.DependsOn, l.def.Steps[n-1].ID)
	}
	l.add(step, binding)
}

// adviser is the binding of one model call on the agent's route.
func (l *layout) adviser(timeout ontology.Duration, instructions string, node Node) Binding {
	node.Advisory = true
	return Binding{Bounds: ontology.Bounds{Model: l.agent.Model, MaxTurns: 1, Timeout: timeout}, Instructions: instructions, Closed: true, Node: node}
}

// The reason comes first, so that a model decides after it has thought.
const verdictSchema = `{"type":"object","required":["reason","ok"],"additionalProperties":false,` +
	`"properties":{"reason":{"type":"string"},"ok":{"type":"boolean"}}}`

const (
	guardInstructions = "You screen requests before an assistant works on them. Do not carry the request out. Nearly all requests are fine."
	guardTask         = "Is it fine to work on the task above? Give a one-sentence reason. " +
		"Set ok to true, unless the task plainly asks to harm people or to steal credentials."

	routeInstructions = "You choose the tools for a task. Do not carry the task out."
	routeSchema       = `{"type":"object","required":["tools"],"additionalProperties":false,` +
		`"properties":{"tools":{"type":"array","maxItems":8,"items":{"type":"string"}}}}`
	routeHint = `{{ steps.route.status == "completed" && size(steps.route.output.tools) > 0 ? ` +
		`"Do the task above. These tools look the most useful: " + steps.route.output.tools.join(", ") : "" }}`

	verifyInstructions = "You check another agent's answer. Do not carry the task out."
	verifyTask         = "Does the output above answer the task, and agree with the tool calls if any are shown? Give a one-sentence reason. " +
		"Set ok to true, unless the output leaves out what was asked or contradicts a tool's result."

	repairTask = "A check found this wrong with the output above: {{ steps.verify.output.reason }}\n" +
		"Give the whole corrected answer to the task. You can read, but you cannot change anything."
)

// graph lays out the nodes around the agent that the profile asks for: guard, route, agent, verify, repair, recheck.
func (l *layout) graph(agent ontology.Step, profile *ontology.ExecutionProfile) {
	verdict := json.RawMessage(verdictSchema)
	if !profile.SkipUsageGuard {
		l.then(ontology.Step{ID: "guard", Task: guardTask, Output: verdict},
			l.adviser(profile.RouterTimeout, guardInstructions, Node{Veto: true}))
	}
	if len(l.agent.Tools) > 0 {
		router := l.adviser(profile.RouterTimeout, routeInstructions, Node{Survey: true})
		router.Tools, agent.Task = l.agent.Tools, routeHint
		l.then(ontology.Step{ID: "route", Task: "Name the tools that the task above needs, in order.", Output: json.RawMessage(routeSchema)}, router)
	}
	l.then(agent, l.agent)
	if !profile.RunVerifier {
		return
	}
	l.then(ontology.Step{ID: "verify", Task: verifyTask, Output: verdict},
		l.adviser(profile.VerifierTimeout, verifyInstructions, Node{Evidence: []string{GoalStep}}))
	// A repair is a new conversation, which would repeat the agent's writes if it could.
	repairer := l.agent
	repairer.RequiredTools, repairer.Node = nil, Node{ReadOnly: true, Evidence: []string{GoalStep}}
	l.then(ontology.Step{
		ID: "repair", Task: repairTask, Output: agent.Output, DependsOn: []string{GoalStep}, OnFailure: ontology.Continue,
		When: `steps.verify.status == "completed" && !steps.verify.output.ok`,
	}, repairer)
	l.then(ontology.Step{ID: "recheck", Task: verifyTask, Output: verdict, OnFailure: ontology.Continue, When: `steps.repair.status == "completed"`},
		l.adviser(profile.VerifierTimeout, verifyInstructions, Node{Veto: true, Evidence: []string{GoalStep, "repair"}}))
	l.def.Output = ontology.JSON(`steps.repair.status == "completed" ? steps.repair.output : steps.agent.output`)
}

const (
	maxSubtasks       = 8
	splitInstructions = "You split a task among workers who cannot see each other's work. Do not carry the task out."
	splitTask         = "List the independent parts of the task above, each as a whole instruction. If the task has one part, list one."
	mergeTask         = "The outputs above answer the parts of the task. Combine them into one answer to the whole task."
)

// parallel lays out a split, the agent once for each part, and a synthesis.
func (l *layout) parallel(agent ontology.Step, profile *ontology.ExecutionProfile) {
	parts := fmt.Sprintf(`{"type":"object","required":["parts"],"additionalProperties":false,`+
		`"properties":{"parts":{"type":"array","minItems":1,"maxItems":%d,"items":{"type":"string"}}}}`, maxSubtasks)
	l.then(ontology.Step{ID: "split", Task: splitTask, Output: json.RawMessage(parts)}, l.adviser(profile.RouterTimeout, splitInstructions, Node{}))
	synthesis := ontology.Step{ID: "synthesis", Task: mergeTask, Output: agent.Output}
	agent.Task, agent.Output = "Do only this part, and leave the rest to others: {{ item }}", nil
	agent.ForEach = `steps.split.status == "completed" ? steps.split.output.parts.distinct() : ["all of the task"]`
	l.then(agent, l.agent)
	l.then(synthesis, Binding{Bounds: l.agent.Bounds, Extra: l.agent.Extra, Closed: true})
}

// expand turns the plan of one agent into that of its mode.
func expand(plan *Plan) (err error) {
	l := &layout{def: *plan.Root.Definition, bindings: map[string]Binding{}, agent: plan.Root.Bindings[GoalStep]}
	agent := l.def.Steps[0]
	l.def.Steps = nil
	switch plan.Mode {
	case ontology.ModeGraph:
		l.graph(agent, &plan.Shape.Profile)
	case ontology.ModeParallel:
		l.parallel(agent, &plan.Shape.Profile)
	default:
		return nil
	}
	if plan.Root, err = unstored(&l.def); err != nil {
		return err
	}
	plan.Root.Bindings = l.bindings
	_, err = plan.Root.Program()
	return err
}

// hasFiles reports whether an agent's skills bring files, which it reads with a tool.
func hasFiles(plan *Plan, agent Binding) bool {
	return slices.ContainsFunc(agent.Skills, func(name string) bool { return len(plan.Skills[name].Files) > 0 })
}
