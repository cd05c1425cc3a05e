package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/ontology"
)

// Dispatch is what a plan keeps of the dispatch that it was made from.
type Dispatch struct {
	Document *dispatch.Document        `json:"document"`
	Outline  *ontology.DispatchOutline `json:"outline"`
}

// Preflight checks a dispatch for a host that offers the available operations, and
// plans it. It spawns nothing and asks no model. The plan is nil if the preflight blocks.
func (p *Planner) Preflight(ctx context.Context, who ontology.Principal, req ontology.DispatchRequest, available []string) (dispatch.Clearance, *Plan, error) {
	clearance, coordinator := dispatch.Check([]byte(ontology.Text(req.Document)), ontology.NewRunID(), available)
	if coordinator == nil {
		return clearance, nil, nil
	}
	d := &dispatchPlanner{binder: p.binder(ctx, who), Coordinator: coordinator, def: &ontology.Definition{Name: dispatchName(coordinator.Document.ID)}}
	plan, err := d.compile(cmp.Or(req.Wait, ontology.DefaultWaveWait))
	switch code := ontology.CodeOf(err); {
	case code == ontology.CodeLimit:
		return clearance.Blocked(dispatch.BlockLimit, "with a step for each agent, "+err.Error()), nil, nil
	case code != ontology.CodeDenied && slices.Contains(unrunnable, code):
		return clearance.Blocked(dispatch.BlockCapability, strings.Split(err.Error(), "\n")...), nil, nil
	}
	return clearance, plan, err
}

// resolveDispatch is admit's preflight. Whoever gets this far has a journal, and Temporal is asked next.
func (p *Planner) resolveDispatch(ctx context.Context, who ontology.Principal, req ontology.RunRequest) (*Plan, error) {
	if req.Workflow != "" || req.Goal != nil || req.Task != "" || len(req.Inputs) > 0 {
		return nil, ontology.Failf(ontology.CodeInvalid, "a dispatch takes no workflow, goal, task or inputs")
	}
	clearance, plan, err := p.Preflight(ctx, who, *req.Dispatch, dispatch.Operations())
	if plan == nil && err == nil {
		err = ontology.Failf(ontology.CodeInvalidDefinition, "%s: %s", clearance.Preflight.Blockers[0], strings.Join(clearance.Reasons, "\n"))
	}
	return plan, err
}

// dispatchName is what the ACL and the policy know a dispatch by. The caller
// chooses the id, so the prefix keeps it from taking a workflow's rights.
func dispatchName(id string) string {
	if name := "dispatch." + id; ontology.CheckName(name) == nil {
		return name
	}
	return "dispatch.unnamed"
}

// dispatchPlanner makes a definition with a step for each action, and a gate for each wave that asks a person.
type dispatchPlanner struct {
	*binder
	*dispatch.Coordinator
	def *ontology.Definition
}

func (d *dispatchPlanner) compile(wait ontology.Duration) (*Plan, error) {
	if err := d.policy.CheckRun(d.who, d.def.Name); err != nil {
		return nil, err
	}
	capabilities, err := d.capabilities()
	if err != nil {
		return nil, err
	}
	outline := &ontology.DispatchOutline{Wait: wait}
	var after []string
	for i := range d.Plans {
		wave := d.addWave(&d.Plans[i], capabilities, after)
		if outline.Waves, after = append(outline.Waves, wave), wave.Actions; wave.Gate != "" {
			after = []string{wave.Gate}
		}
	}
	plan, err := d.bindUnstored(d.def)
	if err != nil {
		return nil, err
	}
	plan.Mode, plan.Dispatch = ontology.ModeDispatch, &Dispatch{Document: d.Document, Outline: outline}
	plan.Resolution = ontology.Resolution{Kind: string(ontology.ModeDispatch), Name: d.def.Name, Source: sourceCaller}
	return plan, nil
}

// capabilities gives, for each capability_ref, a step that names its skill or else its template. The failure lists all that are missing.
func (d *dispatchPlanner) capabilities() (map[string]ontology.Step, error) {
	steps := map[string]ontology.Step{}
	var missing []ontology.Fault
	for _, role := range d.Document.Strategy.Roles {
		ref := role.Capability
		if _, seen := steps[ref]; seen {
			continue
		}
		skill, err := d.skill(ref, true)
		if steps[ref] = (ontology.Step{Skill: ref}); skill == nil && err == nil {
			steps[ref] = ontology.Step{Agent: ref}
			_, err = d.template(ref)
		}
		if ontology.CodeOf(err) == ontology.CodeNotFound {
			missing = append(missing, ontology.Fault{Message: fmt.Sprintf("role %q: no skill or agent template named %q has been ingested", role.ID, ref)})
		} else if err != nil {
			return nil, err
		}
	}
	return steps, ontology.Refusal(ontology.CodeNotFound, missing)
}

func (d *dispatchPlanner) addWave(plan *dispatch.RunPlan, capabilities map[string]ontology.Step, after []string) (wave ontology.WaveOutline) {
	for _, action := range plan.Actions {
		step := capabilities[action.Capability]
		step.ID, step.Task, step.Literal, step.DependsOn = action.ID, action.Prompt(), true, after
		step.Output = json.RawMessage(dispatch.AnswerSchema)
		d.def.Steps, wave.Actions = append(d.def.Steps, step), append(wave.Actions, step.ID)
	}
	if question := d.Document.Question(plan.Wave); question != "" {
		wave.Gate = d.gateStep(cmp.Or(string(plan.Wave.Gate), plan.Wave.ID))
		d.def.Steps = append(d.def.Steps, ontology.Step{ID: wave.Gate, Kind: ontology.KindGate, Task: question, Literal: true, DependsOn: wave.Actions})
	}
	return wave
}

// gateStep is the id of a gate's step: the one wanted if that is free and fit to be one, else gate-N.
func (d *dispatchPlanner) gateStep(id string) string {
	taken := func(step ontology.Step) bool { return step.ID == id }
	for n := 1; !ontology.ValidStepID(id) || strings.HasPrefix(id, "spawn-") || slices.ContainsFunc(d.def.Steps, taken); n++ {
		id = fmt.Sprint("gate-", n)
	}
	return id
}
