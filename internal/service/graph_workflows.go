package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// WorkflowsRequest holds the parameters of graph_workflows. One that an action does not read is
// accepted at its `usual` value, and else refused by name. No action reads a hidden one.
type WorkflowsRequest struct {
	Action       string `json:"action,omitempty" enum:"list,execute,dispatch,status,export,compile,compile_process,execute_dynamic" doc:"list (the default) finds workflows; execute runs one and waits; dispatch starts one and returns at once; status reads a run; export returns a definition; compile drafts and stores a workflow for task, and compile_process for a business process; execute_dynamic drafts one for task and runs it unstored."`
	Workflow     string `json:"workflow,omitempty" doc:"The workflow's name. For status, a run_id. For compile_process, the process's id. For execute_dynamic, an optional workflow to start from."`
	Task         string `json:"task,omitempty" doc:"For execute and dispatch: text that is shown to every agent of the run. For list: words to search for. For compile and execute_dynamic: the goal."`
	ExportFormat string `json:"export_format,omitempty" usual:"bpmn" enum:"bpmn,json,yaml,skill" doc:"For export. Default: bpmn."`
	Limit        int    `json:"limit,omitempty" usual:"50" minimum:"1" maximum:"1000" doc:"For list. Default: 50."`
	Cursor       string `json:"cursor,omitempty" doc:"For list: the previous result's next."`
	StartOptions

	Name            string `json:"name,omitempty" doc:"For compile: the new workflow's name."`
	MaxSteps        int    `json:"max_steps,omitempty" usual:"30" minimum:"1" maximum:"1000" doc:"The most steps in a draft. Default: 30."`
	MaxAgentCalls   int    `json:"max_agent_calls,omitempty" usual:"50" minimum:"1" maximum:"300" doc:"For execute_dynamic: the most agents. Default: 50."`
	MaxConcurrency  int    `json:"max_concurrency,omitempty" usual:"8" minimum:"1" maximum:"64" doc:"For execute_dynamic: the most steps at once. Default: 8."`
	BudgetTokens    int64  `json:"budget_tokens,omitempty" minimum:"0" doc:"For execute_dynamic: the most tokens that the drafted run may use."`
	ModelClass      string `json:"model_class,omitempty" usual:"standard" enum:"standard,economy" doc:"For execute_dynamic: economy takes the model route of that name."`
	DynamicFallback string `json:"dynamic_fallback,omitempty" usual:"error" enum:"error,stored_dag" doc:"For execute_dynamic: stored_dag runs workflow as it is stored if drafting fails."`
	WorkflowRunID   string `json:"workflow_run_id,omitempty" hidden:"true"`
}

// workflowAction is one action of graph_workflows, and the parameters that it reads.
type workflowAction struct {
	parameters string
	do         func(*Service, context.Context, ontology.Principal, WorkflowsRequest, Progress) (any, error)
}

const startParameters = "workflow task inputs key priority wait_seconds"

var workflowActions = map[string]workflowAction{
	"list":     {"task limit cursor", (*Service).listWorkflows},
	"execute":  {startParameters, startWorkflow(defaultWait)},
	"dispatch": {startParameters, startWorkflow(0)},
	"status":   {"workflow wait_seconds", (*Service).workflowStatus},
	"export":   {"workflow export_format", (*Service).exportWorkflow},

	"compile":         {"task name max_steps", (*Service).compileWorkflow},
	"compile_process": {"workflow task name max_steps", (*Service).compileProcess},
	"execute_dynamic": {
		startParameters + " max_steps max_agent_calls max_concurrency budget_tokens model_class dynamic_fallback", (*Service).executeDynamic,
	},
}

// GraphWorkflows lists, drafts, runs or exports workflows. An action that starts or reads a run returns its *ontology.Envelope.
func (s *Service) GraphWorkflows(ctx context.Context, p ontology.Principal, req WorkflowsRequest, progress Progress) (any, error) {
	name := cmp.Or(req.Action, "list")
	action, ok := workflowActions[name]
	if !ok {
		return nil, ontology.Failf(ontology.CodeInvalid, "the action %q is not implemented: use %s",
			name, strings.Join(slices.Sorted(maps.Keys(workflowActions)), ", "))
	}
	read := strings.Fields(action.parameters)
	for _, given := range req.given() {
		// Any action may be told a priority or a wait: neither changes what it does.
		if !slices.Contains(read, given) && given != "action" && given != "priority" && given != "wait_seconds" {
			return nil, ontology.Failf(ontology.CodeInvalid, "the action %s does not implement the parameter %s: it takes %s", name, given, strings.Join(read, ", "))
		}
	}
	return action.do(s, ctx, p, req, progress)
}

// given names the parameters that are neither zero nor at their usual value, which some clients always send.
func (r WorkflowsRequest) given() (names []string) {
	value := reflect.ValueOf(r)
	for name, index := range document.Keys(value.Type()) {
		field := value.FieldByIndex(index)
		if empty := field.IsZero() || (field.Kind() == reflect.Map && field.Len() == 0); empty {
			continue
		}
		if usual, ok := value.Type().FieldByIndex(index).Tag.Lookup("usual"); !ok || usual != fmt.Sprint(field) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func startWorkflow(wait Seconds) func(*Service, context.Context, ontology.Principal, WorkflowsRequest, Progress) (any, error) {
	return func(s *Service, ctx context.Context, p ontology.Principal, req WorkflowsRequest, progress Progress) (any, error) {
		return s.StartAndAwait(ctx, p, req.request(req.Workflow, req.Task), req.wait(wait), progress)
	}
}

func (s *Service) workflowStatus(ctx context.Context, p ontology.Principal, req WorkflowsRequest, progress Progress) (any, error) {
	run, err := ontology.ParseRunID(req.Workflow)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeInvalid, "workflow: %v", err)
	}
	return s.Await(ctx, p, run, req.wait(0), progress)
}

func (s *Service) exportWorkflow(ctx context.Context, p ontology.Principal, req WorkflowsRequest, _ Progress) (any, error) {
	if req.Workflow == "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "name the workflow to export")
	}
	return s.Export(ctx, p, string(catalog.KindWorkflow)+":"+req.Workflow, cmp.Or(req.ExportFormat, "bpmn"))
}

// WorkflowList is the result of graph_workflows' list.
type WorkflowList struct {
	Source    string            `json:"source"`
	Workflows []WorkflowSummary `json:"workflows"`
	Next      string            `json:"next,omitempty"`
}

// WorkflowSummary is what a caller needs to know to run a workflow.
type WorkflowSummary struct {
	Name        string                     `json:"name"`
	Description string                     `json:"description,omitempty"`
	StepCount   int                        `json:"step_count"`
	Inputs      map[string]json.RawMessage `json:"inputs,omitempty"`
}

const (
	defaultWorkflows      = 50
	maxSummaryDescription = 300
)

// findWorkflows lists workflows or, given a task, searches them.
func (s *Service) findWorkflows(ctx context.Context, p ontology.Principal, req WorkflowsRequest) (page ontology.Page[catalog.Entry], _ error) {
	limit := cmp.Or(req.Limit, defaultWorkflows)
	switch {
	case limit < 1 || limit > catalog.MaxPage:
		return page, ontology.Failf(ontology.CodeInvalid, "limit must be between 1 and %d", catalog.MaxPage)
	case req.Task == "":
		return s.List(ctx, p, catalog.KindWorkflow, req.Cursor, limit)
	case req.Cursor != "":
		return page, ontology.Failf(ontology.CodeInvalid, "a search has one page, so it takes no cursor: raise limit instead")
	}
	hits, err := s.Search(ctx, p, req.Task, catalog.KindWorkflow, limit)
	for _, hit := range hits {
		page.Items = append(page.Items, hit.Entry)
	}
	return page, err
}

func (s *Service) listWorkflows(ctx context.Context, p ontology.Principal, req WorkflowsRequest, _ Progress) (any, error) {
	page, err := s.findWorkflows(ctx, p, req)
	if err != nil {
		return nil, err
	}
	list := WorkflowList{Source: "catalog", Workflows: []WorkflowSummary{}, Next: page.Next}
	for _, entry := range page.Items {
		def, _, err := s.Catalog.Workflow(ctx, entry.Name, nil)
		if ontology.CodeOf(err) == ontology.CodeDefinitionMissing { // removed meanwhile
			continue
		} else if err != nil {
			return nil, err
		}
		description, _ := ontology.Clip(def.Description, maxSummaryDescription)
		list.Workflows = append(list.Workflows, WorkflowSummary{def.Name, description, len(def.Steps), def.Inputs})
	}
	return list, nil
}
