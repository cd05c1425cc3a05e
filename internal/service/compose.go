package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// ComposeRequest asks for a draft.
type ComposeRequest struct {
	Goal     string            `json:"goal" doc:"What the workflow is to do."`
	Name     string            `json:"name,omitempty" doc:"The draft's name. Default: the model's choice."`
	MaxSteps int               `json:"max_steps,omitempty" doc:"The most steps that it may have. Default: 30."`
	Model    string            `json:"model,omitempty" doc:"The route that drafts it. Default: default."`
	Priority ontology.Priority `json:"priority,omitempty" doc:"interactive, orchestration (the default) or background."`
}

// Compose drafts a definition from what p may run. It stores nothing and runs nothing.
func (s *Service) Compose(ctx context.Context, p ontology.Principal, req ComposeRequest) (*plan.Draft, error) {
	return s.compose(ctx, p, plan.Brief{Goal: req.Goal, Name: req.Name, MaxSteps: req.MaxSteps, Route: req.Model, Priority: req.Priority})
}

func (s *Service) compose(ctx context.Context, p ontology.Principal, brief plan.Brief) (_ *plan.Draft, err error) {
	if err := policy.CheckScope(p, ontology.ScopeRun); err != nil {
		return nil, err
	}
	if brief.Priority, err = ontology.ParsePriority(string(brief.Priority)); err != nil {
		return nil, err
	}
	if brief.Tools, err = s.Tools(ctx, p); err != nil {
		return nil, err
	}
	return s.Planner.Compose(ctx, s.Models, p, brief)
}

// Compiled is the result of graph_workflows' compile and compile_process.
type Compiled struct {
	// Status is compiled or, for a caller who may not store workflows, drafted.
	Status     string               `json:"status"`
	WorkflowID string               `json:"workflow_id,omitempty"`
	Name       string               `json:"name"`
	Mermaid    string               `json:"mermaid"`
	Definition *ontology.Definition `json:"definition"`
}

func (s *Service) compileWorkflow(ctx context.Context, p ontology.Principal, req WorkflowsRequest, _ Progress) (any, error) {
	return s.compile(ctx, p, req, req.Task, "")
}

func (s *Service) compileProcess(ctx context.Context, p ontology.Principal, req WorkflowsRequest, _ Progress) (any, error) {
	if err := policy.CheckScope(p, ontology.ScopeRun); err != nil {
		return nil, err
	}
	id := strings.TrimPrefix(req.Workflow, ontology.ProcessNode(""))
	if id == "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "give the business process's id in workflow")
	}
	process, err := s.Catalog.Process(ctx, id)
	if err != nil {
		return nil, err
	}
	goal := fmt.Sprintf("Carry out the business process %q. %s\n%s", process.Name, process.Description, req.Task)
	for _, entry := range process.Workflows {
		if entry.Description != "" && s.Policy.MayBrowse(p, entry.Name) {
			goal += "\nA workflow that carries it out today: " + entry.Description
		}
	}
	return s.compile(ctx, p, req, goal, id)
}

// compile drafts a workflow and, for an admin, stores it. It never replaces one.
func (s *Service) compile(ctx context.Context, p ontology.Principal, req WorkflowsRequest, goal, process string) (*Compiled, error) {
	stores := p.Has(ontology.ScopeAdmin)
	if stores && req.Name != "" { // this only spares the draft: AddWorkflow has the last word
		if taken, err := s.taken(ctx, req.Name); taken || err != nil {
			return nil, cmp.Or[error](err, catalog.NameTaken(req.Name))
		}
	}
	draft, err := s.compose(ctx, p, plan.Brief{Goal: goal, Name: req.Name, MaxSteps: req.MaxSteps, Priority: req.Priority})
	if err != nil {
		return nil, err
	}
	def := draft.Definition
	def.Realizes = process
	compiled := &Compiled{Status: "drafted", Name: def.Name, Mermaid: draft.Mermaid, Definition: def}
	if !stores {
		return compiled, nil
	}
	if req.Name == "" { // a policy rule or a grant may be waiting for a name that the model chose
		stem, _ := ontology.Clip(def.Name, 40)
		def.Name = fmt.Sprintf("compiled.%s.%.8s", stem, strings.TrimPrefix(string(ontology.NewRunID()), "run:"))
	}
	stored, err := s.Catalog.AddWorkflow(ctx, def)
	compiled.Status, compiled.Name, compiled.WorkflowID = "compiled", stored.Name, stored.ID
	return compiled, err
}

func (s *Service) taken(ctx context.Context, name string) (bool, error) {
	stored, err := s.Catalog.Stored(ctx, catalog.KindWorkflow, []string{name})
	return stored[name], err
}
