package activities

import (
	"context"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"

	"github.com/tidemark-run/tidemark/ontology"
)

// sweep is the janitor's work. It does not hold up a worker that is stopping.
func (a *Activities) sweep(ctx context.Context, last ontology.Swept) (ontology.Chores, error) {
	sweeping, stop := context.WithCancel(ctx)
	defer stop()
	go heartbeat(func() { activity.RecordHeartbeat(ctx) }, sweeping.Done())
	go func() {
		defer stop()
		select {
		case <-activity.GetWorkerStopChannel(ctx):
		case <-sweeping.Done():
		}
	}()
	if last.WorkflowID != "" && last.Chores == (ontology.Chores{}) {
		// Idle sweeps would bury the runs in Temporal's list. One that cannot be deleted merely stays.
		_, _ = activity.GetClient(ctx).WorkflowService().DeleteWorkflowExecution(sweeping, &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: activity.GetInfo(ctx).Namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: last.WorkflowID},
		})
	}
	chores, err := a.Sweep(sweeping)
	return chores, a.forTemporal(sweeping, err, false)
}
