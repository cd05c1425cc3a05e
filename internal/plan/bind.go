package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// binder makes one plan. It asks the catalog about each name once.
type binder struct {
	*Planner
	ctx  context.Context
	who  ontology.Principal
	plan *Plan
	// trail holds the workflows being bound, outermost first.
	trail []string
	// below is the number of levels of sub-workflows under each bound flow.
	below     map[string]int
	skills    map[string]*catalog.Skill
	templates map[string]*ontology.Template
	offers    map[string]offer
}

func (p *Planner) binder(ctx context.Context, who ontology.Principal) *binder {
	return &binder{
		Planner: p, ctx: ctx, who: who, below: map[string]int{}, offers: map[string]offer{},
		skills: map[string]*catalog.Skill{}, templates: map[string]*ontology.Template{},
		plan: &Plan{Mode: ontology.ModeWorkflow, Flows: map[string]*Flow{}, Skills: map[string]*catalog.Skill{}},
	}
}

// load checks the ACL first, so that a refusal says nothing of what is stored.
func (b *binder) load(name string) (*Flow, error) {
	if err := b.policy.CheckRun(b.who, name); err != nil {
		return nil, err
	}
	def, digest, err := b.catalog.Workflow(b.ctx, name, b.policy.Browsable(b.who))
	return &Flow{Digest: digest, Definition: def}, err
}

func (b *binder) bindRoot(root *Flow) (*Plan, error) {
	name := root.Definition.Name
	b.plan.Root = root
	b.plan.Resolution = ontology.Resolution{Kind: "workflow", Name: name, ID: ontology.WorkflowNode(name), Source: sourceCaller}
	if err := b.bindFlow(root); err != nil {
		return nil, err
	}
	return b.plan, nil
}

// bindFlow reports the faults of all steps, under the code of the first.
func (b *binder) bindFlow(flow *Flow) error {
	program, err := flow.Program()
	if err != nil {
		return err
	}
	b.trail = append(b.trail, flow.Definition.Name)
	defer func() { b.trail = b.trail[:len(b.trail)-1] }()
	flow.Bindings = make(map[string]Binding, len(program.Steps))
	var code ontology.Code
	var faults []ontology.Fault
	for _, step := range program.Steps {
		flow.Bindings[step.Source.ID], err = b.bindStep(step, flow.Definition.Defaults)
		if failure, refused := errors.AsType[*ontology.Failure](err); refused {
			code = cmp.Or(code, failure.Code)
			faults = append(faults, ontology.Fault{Message: fmt.Sprintf("step %q: %s", step.Source.ID, failure.Message)})
			// A sub-workflow that failed is not remembered, so going on could bind it exponentially often.
			if step.Source.Workflow != "" || len(faults) == maxRefusals {
				break
			}
		} else if err != nil {
			return err
		}
	}
	return ontology.Refusal(code, faults)
}

// maxRefusals bounds the steps that one refusal lists.
const maxRefusals = 10

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return ontology.Failf(ontology.CodeInvalidDefinition, "%v", err)
}

func (b *binder) bindStep(step *Step, defaults ontology.Bounds) (binding Binding, err error) {
	s := step.Source
	bounds := orElse(s.Bounds, defaults)
	switch kindOf(s) {
	case gateStep:
		binding.Timeout = s.Timeout
	case toolStep:
		binding.Timeout, binding.Retry = bounds.Timeout, bounds.Retry
		binding.Tool, err = b.tool(s.Tool, "")
	case workflowStep:
		binding.Timeout, binding.Retry, binding.Budget = bounds.Timeout, bounds.Retry, bounds.Budget
		err = b.subWorkflow(step)
	default:
		return b.agent(s, defaults)
	}
	return binding, err
}

// orElse fills what is unset in bounds from fallback.
func orElse(bounds, fallback ontology.Bounds) ontology.Bounds {
	return ontology.Bounds{
		Model: cmp.Or(bounds.Model, fallback.Model), MaxTurns: cmp.Or(bounds.MaxTurns, fallback.MaxTurns),
		Timeout: cmp.Or(bounds.Timeout, fallback.Timeout), Retry: cmp.Or(bounds.Retry, fallback.Retry), Budget: cmp.Or(bounds.Budget, fallback.Budget),
	}
}

func (b *binder) subWorkflow(step *Step) (err error) {
	name := step.Source.Workflow
	if slices.Contains(b.trail, name) {
		return invalid(fmt.Errorf("workflows run each other without end: %s -> %s", strings.Join(b.trail, " -> "), name))
	}
	if len(b.trail)+b.below[name] > ontology.MaxDepth {
		return ontology.Failf(ontology.CodeLimit, "sub-workflows are nested deeper than the limit of %d", ontology.MaxDepth)
	}
	flow := b.plan.Flows[name]
	if flow == nil {
		if flow, err = b.load(name); err != nil {
			return err
		}
		if err := b.bindFlow(flow); err != nil {
			return err
		}
		b.plan.Flows[name] = flow
	}
	parent := b.trail[len(b.trail)-1]
	b.below[parent] = max(b.below[parent], b.below[name]+1)
	program, err := flow.Program()
	if err != nil {
		return err
	}
	return program.accepts(step)
}

// accepts checks the inputs that a step passes, as far as they are known before the run.
func (p *Program) accepts(step *Step) error {
	if step.Inputs == nil {
		return ontology.Refusal(ontology.CodeInvalidDefinition, p.checkNames(nil))
	}
	passed := step.Inputs.Type
	if passed == nil || !passed.Closed {
		return nil
	}
	names := slices.Sorted(maps.Keys(passed.Fields))
	faults := p.checkNames(names)
	for _, name := range names {
		in, known := p.inputs[name]
		if have := passed.Fields[name]; known && !have.Fits(in.shape) && string(in.fallback) != "null" {
			faults = append(faults, ontology.Fault{Message: fmt.Sprintf("input %q must be %s, not %s", name, in.shape, have)})
		}
	}
	return ontology.Refusal(ontology.CodeInvalidDefinition, faults)
}

func (b *binder) agent(s *ontology.Step, defaults ontology.Bounds) (binding Binding, err error) {
	template := &ontology.Template{}
	if s.Agent != "" {
		if template, err = b.template(s.Agent); err != nil {
			return binding, err
		}
	}
	builtIn := ontology.Bounds{Model: config.DefaultRoute, MaxTurns: ontology.DefaultMaxTurns}
	binding.Bounds = orElse(orElse(s.Bounds, template.Bounds), orElse(defaults, builtIn))
	if err := checkRoute(b.cfg, binding.Model); err != nil {
		return binding, invalid(err)
	}
	binding.Role = cmp.Or(s.Role, template.Role)
	skills, err := b.skillsOf(s, template)
	if err != nil {
		return binding, err
	}
	home := "" // the server on which bare names are looked for first
	for _, skill := range skills {
		granted, err := b.skillTools(skill, len(s.Tools)+len(template.Tools) > 0)
		if err != nil {
			return binding, err
		}
		binding.Skills, binding.Tools = append(binding.Skills, skill.Name), append(binding.Tools, granted...)
		home = cmp.Or(home, skill.Server)
	}
	named, err := b.tools(slices.Concat(s.Tools, template.Tools), home)
	if err != nil {
		return binding, err
	}
	binding.Tools = append(binding.Tools, named...)
	slices.Sort(binding.Tools)
	binding.Tools = slices.Compact(binding.Tools)
	binding.RequiredTools, err = b.required(s.RequiredTools, binding.Tools, home)
	return binding, err
}

func (b *binder) template(name string) (template *ontology.Template, err error) {
	if template = b.templates[name]; template != nil {
		return template, nil
	}
	if err = b.policy.CheckRun(b.who, name); err == nil {
		template, err = b.catalog.Template(b.ctx, name, b.policy.Browsable(b.who))
	}
	b.templates[name] = template
	return template, err
}

// skillsOf returns a step's distinct skills: its template's prompt and skills, its own, and that of its role if there is one.
func (b *binder) skillsOf(s *ontology.Step, template *ontology.Template) ([]*catalog.Skill, error) {
	var skills []*catalog.Skill
	names := slices.Concat([]string{template.Prompt}, template.Skills, []string{s.Skill, s.Role})
	for i, name := range names {
		if name == "" {
			continue
		}
		skill, err := b.skill(name, i == len(names)-1)
		if err != nil {
			return nil, err
		}
		if skill != nil && !slices.ContainsFunc(skills, func(other *catalog.Skill) bool { return other.Name == skill.Name }) {
			skills = append(skills, skill)
		}
	}
	return skills, nil
}

func (b *binder) skill(name string, optional bool) (skill *catalog.Skill, err error) {
	skill, asked := b.skills[name]
	if !asked {
		if skill, err = b.catalog.FindSkill(b.ctx, name); err != nil {
			return nil, err
		}
		b.skills[name] = skill
	}
	if skill == nil && optional {
		return nil, nil
	}
	if skill == nil {
		if err := b.policy.CheckRun(b.who, name); err != nil {
			return nil, err
		}
		if skill, err = b.catalog.Skill(b.ctx, name, b.policy.Browsable(b.who)); err != nil { // it words the refusal
			return nil, err
		}
	}
	b.plan.Skills[skill.Name] = skill
	return skill, b.policy.CheckRun(b.who, skill.Name)
}
