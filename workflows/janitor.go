package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// Janitor makes one sweep. It is tried once: the next tick of its schedule is its retry.
func Janitor(ctx workflow.Context) (swept ontology.Swept, err error) {
	var last ontology.Swept
	if workflow.HasLastCompletionResult(ctx) {
		_ = workflow.GetLastCompletionResult(ctx, &last) // one that cannot be read is merely not deleted
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour, HeartbeatTimeout: heartbeatTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	swept.WorkflowID = workflow.GetInfo(ctx).WorkflowExecution.ID
	err = workflow.ExecuteActivity(ctx, ontology.ActivitySweep, last).Get(ctx, &swept.Chores)
	return swept, err
}
