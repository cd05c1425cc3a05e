package executor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

const maxKeyBytes = 1024

// Application asks for a run.
type Application struct {
	Principal ontology.Principal
	Request   ontology.RunRequest
	// WorkflowID and Execution name the workflow execution that asks. A front door
	// leaves them empty, and the run's id becomes its workflow id.
	WorkflowID, Execution string
	// Plain says that the caller put the request in Temporal's history.
	Plain bool

	inherit *journal.Inheritance
}

// Admit is the one gate. It checks a request and seals its plan in the journal,
// or returns the run that the same execution or key was admitted as.
func (e *Executor) Admit(ctx context.Context, a Application) (*journal.Run, error) {
	if err := a.check(); err != nil {
		return nil, err
	}
	if known, err := e.Journal.Claimed(ctx, a.claim()); known != nil || err != nil {
		return known, err
	}
	sealed, err := e.resolve(ctx, a)
	if err != nil {
		return nil, err
	}
	return e.store(ctx, a, sealed)
}

// Claimed reports whether the request's key already has its run, which Admit would return.
func (e *Executor) Claimed(ctx context.Context, a Application) (bool, error) {
	known, err := e.Journal.Claimed(ctx, a.claim())
	return known != nil, err
}

func (a *Application) check() (err error) {
	switch request := &a.Request; {
	case len(request.Task) > ontology.MaxValueBytes:
		return ontology.Failf(ontology.CodeLimit, "the task is larger than the limit of %d MiB", ontology.MaxValueBytes>>20)
	case len(request.Key) > maxKeyBytes:
		return ontology.Failf(ontology.CodeLimit, "the key is longer than the limit of %d bytes", maxKeyBytes)
	case request.Priority != "":
		request.Priority, err = ontology.ParsePriority(string(request.Priority))
	}
	return cmp.Or(policy.CheckScope(a.Principal, ontology.ScopeRun), err)
}

func (a *Application) claim() journal.Claim {
	claim := journal.Claim{Execution: a.Execution, Owner: a.Principal.ID, Tenant: a.Principal.Tenant, Key: a.Request.Key}
	if claim.Key == "" {
		return claim
	}
	asked := ontology.RunRequest{Workflow: a.Request.Workflow}
	if !a.Request.KeyAlone {
		asked.Task, asked.Inputs, asked.Goal = a.Request.Task, a.Request.Inputs, a.Request.Goal
		asked.Dispatch = a.Request.Dispatch
	}
	claim.Request = canonical(asked)
	return claim
}

// canonical encodes a value with sorted keys, so that their order makes no other request.
func canonical(value any) string {
	encoded, _ := json.Marshal(value) // an input that is not JSON is refused with its name later
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	return string(ontology.JSON(tree))
}

func (e *Executor) resolve(ctx context.Context, a Application) (sealed content, err error) {
	sealed = content{Request: a.Request, Principal: a.Principal}
	sealed.Plan, sealed.Inputs, err = e.Planner.Resolve(ctx, a.Principal, a.Request)
	sealed.Request.Inputs = nil // Inputs has them
	return sealed, err
}

func (e *Executor) store(ctx context.Context, a Application, sealed content) (*journal.Run, error) {
	id, key, def := ontology.NewRunID(), e.Keys.Current(), sealed.Plan.Root.Definition
	workflowID := cmp.Or(a.WorkflowID, string(id))
	header := &journal.Header{
		Skeleton: ontology.NewSkeleton(def), Resolution: sealed.Plan.Resolution, Mode: sealed.Plan.Mode, Shape: sealed.Plan.Shape,
		Priority: a.Request.Priority, TraceID: provenance.TraceID(key, id, ""), Plain: a.Plain, Anchor: telemetry.NewAnchor(ctx, sealed.Plan.Mode),
		Channel:     a.Request.Goal != nil && a.Request.Goal.OpenChannel,
		Attribution: ontology.Attribution{Actor: key.Ref("actor", a.Principal.ID), Correlation: key.Ref("correlation", cmp.Or(a.Request.Key, workflowID))},
	}
	if d := sealed.Plan.Dispatch; d != nil {
		header.Dispatch = d.Outline
	}
	if a.Principal.Tenant != "" {
		header.Attribution.Tenant = key.Ref("tenant", a.Principal.Tenant)
	}
	for i := range def.Steps {
		header.Kinds = append(header.Kinds, export.StepKind(&def.Steps[i]))
	}
	row, err := e.Journal.Admit(ctx, journal.Admission{
		Claim: a.claim(), ID: id, WorkflowID: workflowID, Capture: a.Request.Capture, Header: header, Content: sealed, Inherit: a.inherit,
	})
	if err != nil || row.ID != id {
		return row, err
	}
	r, err := e.remember(row, header, sealed)
	if err == nil {
		r.observed().Admitted(ctx, e.Log)
	}
	return row, err
}

// Subject is what the ACL knows of a run.
func Subject(row *journal.Run) policy.Run {
	return policy.Run{Workflow: row.Name, Owner: row.Owner, Tenant: row.Tenant}
}
