// Package starter starts and steers Tidemark runs through a Temporal client. It
// links the Temporal SDK and nothing of the engine.
//
// What it sends and gets back is plain JSON in Temporal's history, inputs and
// output included. To keep content out of the history, use the REST API.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/ontology"
)

// Starter starts runs. It is safe for concurrent use.
type Starter struct {
	// Client is the caller's to dial and close.
	Client client.Client
	// TaskQueue defaults to ontology.TaskQueue.
	TaskQueue string
}

// Run is a handle on one run's workflow.
type Run struct {
	client client.Client
	// WorkflowID finds the run again, through Attach.
	WorkflowID string
}

// Start starts a stored workflow, or a goal when request.Goal is set, and does
// not wait. A request that admission refuses shows as an error from Wait.
func (s Starter) Start(ctx context.Context, request ontology.RunRequest) (*Run, error) {
	options := client.StartWorkflowOptions{TaskQueue: cmp.Or(s.TaskQueue, ontology.TaskQueue)}
	started, err := s.Client.ExecuteWorkflow(ctx, options, ontology.WorkflowRun, ontology.Start{RunRequest: request})
	if err != nil {
		return nil, err
	}
	return s.Attach(started.GetID()), nil
}

// Attach returns a handle on a run that has been started. The workflow id of a
// run from the CLI, REST or MCP is its run id.
func (s Starter) Attach(workflowID string) *Run {
	return &Run{client: s.Client, WorkflowID: workflowID}
}

// Wait returns the envelope when the run next waits for a decision or ends.
// A failed or cancelled run is an envelope with that status, and no error.
func (r *Run) Wait(ctx context.Context) (*ontology.Envelope, error) {
	var envelope ontology.Envelope
	err := r.update(ctx, &envelope, ontology.UpdateWait)
	if err == nil {
		return &envelope, nil
	}
	// A workflow that has closed takes no updates, and one that closes ends those in flight.
	_, closed := errors.AsType[*serviceerror.NotFound](err)
	if _, answered := errors.AsType[*temporal.ApplicationError](err); closed || answered {
		return r.Result(ctx)
	}
	return nil, err
}

// Result returns the envelope when the run ends, however long it waits for
// decisions. A refused request is an *ontology.Failure.
func (r *Run) Result(ctx context.Context) (*ontology.Envelope, error) {
	var envelope ontology.Envelope
	err := r.client.GetWorkflow(ctx, r.WorkflowID, "").Get(ctx, &envelope)
	if err == nil {
		return &envelope, nil
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Details(&envelope) == nil && envelope.RunID != "" {
		return &envelope, nil
	}
	if temporal.IsCanceledError(err) {
		return r.Status(ctx)
	}
	return nil, asFailure(err)
}

// Status returns the envelope as it is now, without content.
func (r *Run) Status(ctx context.Context) (*ontology.Envelope, error) {
	answer, err := r.client.QueryWorkflow(ctx, r.WorkflowID, "", ontology.QueryStatus)
	if err != nil {
		return nil, err
	}
	var envelope ontology.Envelope
	return &envelope, answer.Get(&envelope)
}

// Approve approves the request with this id, which an envelope's ApprovalRequest gives.
func (r *Run) Approve(ctx context.Context, approvalID, reason string) error {
	return r.Decide(ctx, ontology.Approval{ApprovalID: approvalID, Approved: new(true), Reason: reason})
}

// Reject rejects a request. A model whose call is rejected is told the reason.
func (r *Run) Reject(ctx context.Context, approvalID, reason string) error {
	return r.Decide(ctx, ontology.Approval{ApprovalID: approvalID, Approved: new(false), Reason: reason})
}

// Decide sends any decision, and returns once it is recorded. One that is
// refused, as when the request is already settled, is an *ontology.Failure.
// If the workflow has ended or never existed, errors.As finds both a Failure with
// CodeNotFound and Temporal's *serviceerror.NotFound.
func (r *Run) Decide(ctx context.Context, approval ontology.Approval) error {
	err := r.update(ctx, nil, ontology.MessageApproval, approval)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return fmt.Errorf("%w: %w", ontology.Failf(ontology.CodeNotFound, "no workflow %s is open to take the decision", r.WorkflowID), err)
	}
	return asFailure(err)
}

// Cancel asks the run to stop, and does not wait. Result does.
func (r *Run) Cancel(ctx context.Context) error {
	return r.client.CancelWorkflow(ctx, r.WorkflowID, "")
}

func (r *Run) update(ctx context.Context, into any, name string, args ...any) error {
	handle, err := r.client.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: r.WorkflowID, UpdateName: name, Args: args, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return err
	}
	return handle.Get(ctx, into)
}

// asFailure restores the code that Temporal carries as a failure's type.
func asFailure(err error) error {
	if refused, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return &ontology.Failure{Code: ontology.Code(refused.Type()), Message: refused.Message()}
	}
	return err
}
