package service

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// hostPatience is how long a preflight waits for a worker that has only just started.
const hostPatience = 5 * time.Second

// Preflight says whether a dispatch could run now. It starts nothing, and asks no model.
func (s *Service) Preflight(ctx context.Context, p ontology.Principal, req ontology.DispatchRequest) (dispatch.Clearance, error) {
	if err := policy.CheckScope(p, ontology.ScopeRun); err != nil {
		return dispatch.Clearance{}, err
	}
	clearance, _, err := s.Planner.Preflight(ctx, p, req, s.hostOperations(ctx))
	return clearance, err
}

// hostOperations finds out what the engine can do for a dispatch at this moment.
// Workflows wait and interrupt, an agent also needs an activity, and the journal lists the agents.
func (s *Service) hostOperations(ctx context.Context) (available []string) {
	ctx, cancel := context.WithTimeout(ctx, hostPatience)
	defer cancel()
	if s.Journal.Ping(ctx) == nil {
		available = append(available, dispatch.OpInventory)
	}
	if !s.polled(ctx, enums.TASK_QUEUE_TYPE_WORKFLOW) {
		return available
	}
	if s.polled(ctx, enums.TASK_QUEUE_TYPE_ACTIVITY) {
		available = append(available, dispatch.OpSpawn)
	}
	return append(available, dispatch.OpWait, dispatch.OpInterrupt)
}

// polled waits until Temporal knows of a worker for this kind of task, and reports whether it came to.
func (s *Service) polled(ctx context.Context, kind enums.TaskQueueType) bool {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if queue, err := s.Temporal.DescribeTaskQueue(ctx, s.Config.Temporal.TaskQueue, kind); err == nil && len(queue.GetPollers()) > 0 {
			return true
		}
	}
	return false
}

// DispatchReport returns the records and events of a run that is a dispatch.
func (s *Service) DispatchReport(ctx context.Context, p ontology.Principal, id ontology.RunID) (*dispatch.Report, error) {
	row, err := s.readable(ctx, p, id)
	if err != nil {
		return nil, err
	}
	return s.Executor.DispatchReport(ctx, row)
}
