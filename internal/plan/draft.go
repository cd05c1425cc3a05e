package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidemark-run/tidemark/ontology"
)

// bindLive is Bind for a definition that no person wrote: each tool that a step names must be live and the caller's to use.
func (p *Planner) bindLive(ctx context.Context, who ontology.Principal, def *ontology.Definition) (*Plan, error) {
	plan, err := p.Bind(ctx, who, def)
	if err != nil {
		return nil, err
	}
	for _, step := range def.Steps {
		named := slices.DeleteFunc(slices.Concat(step.Tools, step.RequiredTools, []string{step.Tool}), isBare) // Bind has found the bare ones
		live, err := p.fleet.Resolve(ctx, named)
		for _, tool := range live {
			err = cmp.Or(err, p.policy.CheckUse(who, tool.Qualified()))
		}
		if err != nil {
			return nil, refusalOf(fmt.Sprintf("step %q", step.ID), err)
		}
	}
	return plan, nil
}

const (
	// DynamicName is what the ACL and the policy know a run of an unstored draft by. No model or caller chooses it, so it takes no workflow's rights.
	DynamicName = "dynamic"
	// SourceComposed is the Resolution.Source of such a run.
	SourceComposed = "composed"
)

// resolveDraft is admit's check of a draft that is run without being stored.
func (p *Planner) resolveDraft(ctx context.Context, who ontology.Principal, req ontology.RunRequest) (*Plan, map[string]json.RawMessage, error) {
	if err := p.policy.CheckRun(who, DynamicName); err != nil {
		return nil, nil, err
	}
	def := *req.Draft
	def.Name = DynamicName
	plan, err := p.bindLive(ctx, who, &def)
	if err != nil {
		return nil, nil, err
	}
	program, err := plan.Root.Program()
	if err != nil {
		return nil, nil, err
	}
	plan.Resolution.ID, plan.Resolution.Source = "", SourceComposed
	inputs, err := program.Inputs(req.Inputs)
	return plan, inputs, err
}
