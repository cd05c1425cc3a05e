package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// stepKind is a set of the kinds of step.
type stepKind uint8

const (
	agentStep stepKind = 1 << iota
	gateStep
	toolStep
	workflowStep
)

var stepKinds = map[string]stepKind{
	export.AgentStep: agentStep, export.GateStep: gateStep, export.ToolStep: toolStep, export.WorkflowStep: workflowStep,
}

func kindOf(step *ontology.Step) stepKind { return stepKinds[export.StepKind(step)] }

func (k stepKind) String() string {
	var names []string
	for i, name := range []string{"an agent step", "a gate (kind: gate)", "a step with tool", "a step with workflow"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

var (
	textType = &expr.Type{Kinds: expr.Text}
	gateType = expr.Record(map[string]*expr.Type{"reason": textType, "by": textType, "decision": {Kinds: expr.Text, Enum: []string{
		string(ontology.VerdictApproved), string(ontology.VerdictRejected), string(ontology.VerdictExpired),
	}}})
)

func (c *compiler) step(i int) place {
	return place{c.top.report, []any{"steps", i}, fmt.Sprintf("step %q: ", c.ids[i])}
}

// declare settles a step's type, which expressions anywhere in the file may need.
func (c *compiler) declare(i int) {
	step, result := &Step{Source: &c.def.Steps[i]}, &expr.Type{}
	switch kind := kindOf(step.Source); {
	case kind == gateStep:
		result = gateType
	case step.Source.Output != nil:
		s := c.schema(c.step(i).key("output"), step.Source.Output)
		step.Output, result = s.compiled, s.shape
	case kind == agentStep:
		result = textType
	}
	c.program.Steps, c.results = append(c.program.Steps, step), append(c.results, result)
}

// keys refuses the keys that would have no effect on a step, and values out of range.
func (c *compiler) keys(i int) {
	p, s := c.step(i), &c.def.Steps[i]
	kind := kindOf(s)
	for _, key := range []struct {
		name  string
		set   bool
		suits stepKind
	}{
		{"task", s.Task != "", agentStep | gateStep}, {"literal", s.Literal, agentStep | gateStep},
		{"model", s.Model != "", agentStep}, {"max_turns", s.MaxTurns != 0, agentStep},
		{"skill", s.Skill != "", agentStep}, {"agent", s.Agent != "", agentStep}, {"role", s.Role != "", agentStep},
		{"tools", len(s.Tools) > 0, agentStep}, {"required_tools", len(s.RequiredTools) > 0, agentStep},
		{"budget", s.Budget.Tokens != 0, agentStep | workflowStep},
		{"retry", s.Retry.Attempts != 0, agentStep | toolStep | workflowStep},
		{"output", s.Output != nil, agentStep | toolStep | workflowStep},
		{"tool", s.Tool != "", toolStep}, {"args", s.Args != nil, toolStep},
		{"workflow", s.Workflow != "", workflowStep}, {"inputs", s.Inputs != nil, workflowStep},
		{"approvers", len(s.Approvers) > 0, gateStep},
	} {
		if key.set && key.suits&kind == 0 {
			p.at(key.name).errorf("%s is for %s, and this is %s", key.name, key.suits, kind)
		}
	}
	if s.Skill != "" && s.Agent != "" {
		p.at("agent").errorf("give skill or agent, not both: a template lists its own skills")
	}
	if s.Concurrency != 0 && s.ForEach == "" {
		p.at("concurrency").errorf("concurrency needs for_each")
	}
	if s.MaxIterations != 0 && s.Until == "" {
		p.at("max_iterations").errorf("max_iterations needs until")
	}
	if s.Workflow != "" && s.Workflow == c.def.Name {
		p.at("workflow").errorf("a workflow cannot run itself: repeat a step with until")
	}
	p.key("kind").oneOf(s.Kind, ontology.KindGate)
	p.key("on_failure").oneOf(s.OnFailure, ontology.Continue, "fail")
	p.key("concurrency").notNegative(int64(s.Concurrency))
	p.key("max_iterations").notNegative(int64(s.MaxIterations))
	p.key("approvers").check(config.CheckPrincipals(s.Approvers))
	checkBounds(p, s.Bounds, c.cfg)
	checkTools(p.key("tools"), s.Tools, c.cfg)
	if s.Tool != "" {
		p.key("tool").check(c.oneTool(s.Tool))
	}
	if kind == agentStep {
		c.agent(p, s)
	}
}

func (c *compiler) oneTool(tool string) error {
	if strings.HasSuffix(tool, "/*") {
		return fmt.Errorf("name one tool, not %s", tool)
	}
	return checkTool(c.cfg, tool)
}

func (c *compiler) agent(p place, s *ontology.Step) {
	plain := s.Skill == "" && s.Agent == "" && s.Role == ""
	if plain && strings.TrimSpace(s.Task) == "" {
		p.warnf("it has no task, so its agent is shown only the run's --task")
	}
	if c.cfg != nil && s.Agent == "" && cmp.Or(s.Model, c.def.Defaults.Model) == "" && !c.warnedOfRoute {
		if err := checkRoute(c.cfg, config.DefaultRoute); err != nil {
			p.warnf("%v", err)
			c.warnedOfRoute = true
		}
	}
	// With a skill, a template or a bare name, only the planner knows the step's tools.
	settled := plain && !slices.ContainsFunc(s.Tools, isBare)
	for j, tool := range s.RequiredTools {
		err := c.oneTool(tool)
		if err == nil && settled && !isBare(tool) {
			err = checkRequired(s.Tools, tool)
		}
		p.key("required_tools").at(j).check(err)
	}
}

func isBare(tool string) bool { return !strings.Contains(tool, "/") }

func checkRequired(tools []string, required string) error {
	if !policy.MatchAny(tools, required) {
		return fmt.Errorf("%s is required but is not among the step's tools", required)
	}
	return nil
}

func (c *compiler) expressions(i int) {
	p, step := c.step(i), c.program.Steps[i]
	s, env := step.Source, c.env(p, i)
	var reads []expr.Read
	if step.ForEach = p.key("for_each").expression(s.ForEach, env, expr.List); step.ForEach != nil {
		reads = append(reads, step.ForEach.Reads...)
	}
	step.When = p.key("when").expression(s.When, env, expr.Bool)
	if step.ForEach != nil {
		env.Item = step.ForEach.Type.Element()
	} else if s.ForEach != "" {
		env.Item = &expr.Type{}
	}
	if s.Until != "" {
		env.Previous = c.results[i]
	}
	if s.Task != "" && s.Literal {
		step.Task = expr.Literal(s.Task)
	} else if s.Task != "" {
		step.Task = expr.CompileText(s.Task, env, p.key("task").inside)
		reads = append(reads, step.Task.Reads...)
	}
	step.Shown = unread(s.DependsOn, reads, c.program.Index)

	step.Args, step.Inputs = p.key("args").object(s.Args, env), p.key("inputs").object(s.Inputs, env)
	step.Until = p.key("until").expression(s.Until, withSelf(*env, s.ID), expr.Bool)
	for _, t := range []*expr.Template{step.Args, step.Inputs} {
		if t != nil {
			reads = append(reads, t.Reads...)
		}
	}
	for _, e := range []*expr.Expr{step.When, step.Until} {
		if e != nil {
			reads = append(reads, e.Reads...)
		}
	}
	step.Reads = stepsOf(reads, s.ID)
	c.warnOfSkips(p, s, reads)
}

// withSelf lets until read its own step's latest result.
func withSelf(env expr.Env, self string) *expr.Env {
	others := env.Step
	env.Self = self
	env.Step = func(id string) (*expr.Type, error) {
		if id == self {
			return env.Previous, nil
		}
		return others(id)
	}
	return &env
}

// object compiles args or inputs: a mapping, or one {{ }} that gives one.
func (p place) object(raw json.RawMessage, env *expr.Env) *expr.Template {
	if raw == nil {
		return nil
	}
	t := expr.CompileJSON(raw, env, p.inside)
	if !t.Type.Fits(&expr.Type{Kinds: expr.Object}) {
		p.errorf("must be a mapping of names to values, not %s", t.Type)
	}
	return t
}

// unread returns the dependencies that exist and whose output is not in reads.
func unread(dependencies []string, reads []expr.Read, index map[string]int) []string {
	read := make(map[string]bool, len(reads))
	for _, r := range reads {
		read[r.Step] = read[r.Step] || r.Output
	}
	return slices.DeleteFunc(slices.Clone(dependencies), func(id string) bool {
		_, exists := index[id]
		return read[id] || !exists
	})
}

// warnOfSkips finds a step that seems to expect being skipped along with the
// step before it. A join of branches and a step behind a conditional gate are meant to run.
func (c *compiler) warnOfSkips(p place, s *ontology.Step, reads []expr.Read) {
	if s.When != "" {
		return
	}
	skippable := func(id string) *ontology.Step {
		if i, ok := c.program.Index[id]; ok && id != s.ID && c.def.Steps[i].When != "" {
			return &c.def.Steps[i]
		}
		return nil
	}
	warn := func(id, outcome string) {
		p.at("depends_on").warnf("if %q is skipped, this step %s; to skip it too, add when: steps.%s.status == \"completed\"", id, outcome, id)
	}
	for _, read := range reads {
		if read.Inside && skippable(read.Step) != nil {
			warn(read.Step, "fails on its null output")
			return
		}
	}
	if len(s.DependsOn) == 1 && !slices.Contains(reads, expr.Read{Step: s.DependsOn[0]}) {
		if only := skippable(s.DependsOn[0]); only != nil && kindOf(only) != gateStep {
			warn(only.ID, "still runs")
		}
	}
}
