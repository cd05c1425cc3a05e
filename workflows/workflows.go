// Package workflows holds Tidemark's Temporal workflows. They see ids, names,
// statuses and counts, and leave all content to the activities.
package workflows

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// Register adds the workflows under their fixed names.
func Register(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflowWithOptions(Run, workflow.RegisterOptions{Name: ontology.WorkflowRun})
	registry.RegisterWorkflowWithOptions(Orchestrate, workflow.RegisterOptions{Name: ontology.WorkflowOrchestrate})
	registry.RegisterWorkflowWithOptions(Dispatch, workflow.RegisterOptions{Name: ontology.WorkflowDispatch})
	registry.RegisterWorkflowWithOptions(Agent, workflow.RegisterOptions{Name: ontology.WorkflowAgent})
	registry.RegisterWorkflowWithOptions(Janitor, workflow.RegisterOptions{Name: ontology.WorkflowJanitor})
}

// Run is RunWorkflow. Its payload is an ontology.Start, which admit reads strictly.
// Callers leave position out: it carries the journal's across a continue-as-new.
func Run(ctx workflow.Context, payload json.RawMessage, position int64) (*ontology.Envelope, error) {
	r := newRun(ctx, payload, position)
	if err := r.listen(ctx); err != nil {
		return nil, err
	}
	if err := r.admit(ctx); err != nil {
		return nil, r.refused(ctx, err)
	}
	if r.follower {
		return r.follow(ctx)
	}
	if r.outline != nil {
		r.conduct(ctx)
	} else if r.schedule(ctx); r.renewing {
		return nil, r.renew(ctx)
	}
	return r.close(ctx)
}

// Orchestrate is Run for a goal. Its payload is an ontology.Orchestration.
func Orchestrate(ctx workflow.Context, payload json.RawMessage, position int64) (*ontology.Envelope, error) {
	return Run(ctx, payload, position)
}

// bookkeep runs a local activity, which waits out an outage of the journal.
func bookkeep(ctx workflow.Context, activity string, input, result any) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: 2 * time.Minute, ScheduleToCloseTimeout: forever,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 15 * time.Second},
	})
	return workflow.ExecuteLocalActivity(ctx, activity, input).Get(ctx, result)
}

// forever is a time-out that Temporal requires and Tidemark does not want.
const forever = 20 * 365 * 24 * time.Hour

// codeOf reads the code that an activity gave as its failure's type.
func codeOf(err error) ontology.Code {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return ontology.Code(failure.Type())
	}
	return ontology.CodeInternal
}

// bare takes an activity's failure out of its wrapper, so that the workflow's own failure has the code as its type.
func bare(err error) error {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return temporal.NewNonRetryableApplicationError(failure.Message(), failure.Type(), nil)
	}
	return err
}
