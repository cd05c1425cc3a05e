package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// Defaults and limits of execute_dynamic.
const (
	defaultAgentCalls, maxAgentCalls = 50, 300
	maxDynamicConcurrency            = 64
	fallBackToStored                 = "stored_dag"
	economy                          = "economy"
)

// executeDynamic has a model plan a run, afresh or from a stored workflow, and takes the plan through the gate.
func (s *Service) executeDynamic(ctx context.Context, p ontology.Principal, req WorkflowsRequest, progress Progress) (any, error) {
	wait, run := req.wait(defaultWait), req.request(req.Workflow, req.Task)
	if err := cmp.Or(req.checkDynamic(), wait.check(), s.Policy.CheckRun(p, plan.DynamicName)); err != nil {
		return nil, err
	}
	// A key that is known gives its run, so nothing needs drafting.
	known, err := s.Executor.Claimed(ctx, executor.Application{Principal: p, Request: run})
	if err != nil {
		return nil, err
	}
	if !known {
		run.Draft, err = s.draftRun(ctx, p, req)
		if err != nil && (req.DynamicFallback != fallBackToStored || ctx.Err() != nil) {
			return nil, err
		}
	}
	return s.StartAndAwait(ctx, p, run, wait, progress)
}

func (r WorkflowsRequest) checkDynamic() error {
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{r.MaxAgentCalls < 0 || r.MaxAgentCalls > maxAgentCalls, "max_agent_calls must be between 1 and 300"},
		{r.MaxConcurrency < 0 || r.MaxConcurrency > maxDynamicConcurrency, "max_concurrency must be between 1 and 64"},
		{r.BudgetTokens < 0, "budget_tokens must not be negative"},
		{!slices.Contains([]string{"", "standard", economy}, r.ModelClass), "model_class must be standard or economy"},
		{!slices.Contains([]string{"", "error", fallBackToStored}, r.DynamicFallback), "dynamic_fallback must be error or stored_dag"},
		{r.DynamicFallback == fallBackToStored && r.Workflow == "", "dynamic_fallback stored_dag needs a workflow to fall back to"},
	} {
		if rule.broken {
			return ontology.Failf(ontology.CodeInvalid, "%s", rule.message)
		}
	}
	return nil
}

func (s *Service) draftRun(ctx context.Context, p ontology.Principal, req WorkflowsRequest) (*ontology.Definition, error) {
	brief := plan.Brief{
		Goal: req.Task, Name: plan.DynamicName, Inputs: plan.AnyInputs(req.Inputs), Priority: req.Priority,
		MaxSteps: req.MaxSteps, MaxAgents: cmp.Or(req.MaxAgentCalls, defaultAgentCalls), Numbered: true,
	}
	if req.ModelClass == economy {
		brief.Route = economy
	}
	if req.Workflow != "" {
		stored, err := s.basis(ctx, p, req)
		if err != nil {
			return nil, err
		}
		brief.Inputs = stored.Inputs
		for _, step := range stored.Steps {
			brief.KeptIDs = append(brief.KeptIDs, step.ID)
		}
		brief.Goal += "\n\nStart from this workflow, and keep only the steps that the goal needs:\n" + string(ontology.JSON(stored))
	}
	draft, err := s.compose(ctx, p, brief)
	if err != nil {
		return nil, err
	}
	def := draft.Definition
	def.Defaults.Model, def.Budget.Tokens = cmp.Or(brief.Route, def.Defaults.Model), cmp.Or(req.BudgetTokens, def.Budget.Tokens)
	plan.Throttle(def, cmp.Or(req.MaxConcurrency, ontology.DefaultConcurrency))
	return def, nil
}

// basis returns the stored workflow that a plan is to start from, if p could run it.
func (s *Service) basis(ctx context.Context, p ontology.Principal, req WorkflowsRequest) (*ontology.Definition, error) {
	stored, _, err := s.Planner.Resolve(ctx, p, req.request(req.Workflow, req.Task))
	if err != nil {
		return nil, err
	}
	def := stored.Root.Definition
	if slices.ContainsFunc(def.Steps, func(step ontology.Step) bool { return step.Kind == ontology.KindGate || step.Workflow != "" }) {
		return nil, ontology.Failf(ontology.CodeInvalid, "%s has a gate or a sub-workflow, which a model's plan might drop: use execute, or dynamic_fallback stored_dag", def.Name)
	}
	return def, nil
}
