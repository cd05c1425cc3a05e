// Package activities adapts the executor to Temporal. Nothing that it returns
// holds content, unless the run's caller put its input in Temporal's history.
package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/stack"
	"github.com/tidemark-run/tidemark/ontology"
)

// HeartbeatEvery is well inside a step's heartbeat time-out. A worker must not throttle heartbeats further.
const HeartbeatEvery = 2 * time.Second

// Activities holds what the activities work with.
type Activities struct {
	Executor *executor.Executor
	Recorder *provenance.Recorder
	// Sweep is one round of the janitor.
	Sweep func(context.Context) (ontology.Chores, error)
}

// Register adds the activities of a run under their fixed names.
func (a *Activities) Register(registry worker.ActivityRegistry) {
	for name, fn := range map[string]any{
		ontology.ActivityAdmit:      a.admit,
		ontology.ActivityRunAgent:   a.runAgent,
		ontology.ActivityPause:      a.pause,
		ontology.ActivityReport:     a.report,
		ontology.ActivityDecide:     a.decide,
		ontology.ActivityHost:       a.host,
		ontology.ActivityClose:      a.close,
		ontology.ActivityProvenance: a.commitProvenance,
		ontology.ActivitySweep:      a.sweep,
	} {
		registry.RegisterActivityWithOptions(fn, activity.RegisterOptions{Name: name})
	}
}

// runAgent is one attempt at a whole step. Its heartbeats carry the journal's position to the next attempt.
func (a *Activities) runAgent(ctx context.Context, in ontology.StepInput) (ontology.StepReport, error) {
	stack.Reserve()
	var reached int64
	if activity.HasHeartbeatDetails(ctx) && activity.GetHeartbeatDetails(ctx, &reached) == nil {
		in.Position = max(in.Position, reached)
	}
	var position atomic.Value
	position.Store(func() int64 { return in.Position })
	beat := func() { activity.RecordHeartbeat(ctx, position.Load().(func() int64)()) }
	done := make(chan struct{})
	defer close(done)
	go heartbeat(beat, done)
	report, err := a.Executor.Step(ctx, in, func(reached func() int64) { position.Store(reached) })
	if err != nil {
		beat() // a journal is usually restored just after its workers have been stopped
	}
	return report, a.forTemporal(ctx, err, false)
}

// heartbeat beats from a ticker, so that a slow model is not taken for a dead worker.
func heartbeat(beat func(), done <-chan struct{}) {
	ticker := time.NewTicker(HeartbeatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			beat()
		case <-done:
			return
		}
	}
}

func (a *Activities) commitProvenance(ctx context.Context, run ontology.RunID) error {
	return a.forTemporal(ctx, a.Recorder.Drain(ctx, run), false)
}

// forTemporal is an activity's error. A refusal is final and has its code as its
// type; its message goes along only if quote is set. Anything else is tried again,
// and its cause goes to the log alone.
func (a *Activities) forTemporal(ctx context.Context, err error, quote bool) error {
	failure, refused := errors.AsType[*ontology.Failure](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, executor.ErrDraining):
		return temporal.NewApplicationErrorWithOptions(err.Error(), "draining", temporal.ApplicationErrorOptions{
			NextRetryDelay: 250 * time.Millisecond, Category: temporal.ApplicationErrorCategoryBenign,
		})
	case ctx.Err() != nil:
		return ctx.Err()
	case refused && failure.Code != ontology.CodeUnavailable && failure.Code != ontology.CodeInternal:
		if !quote {
			failure = failure.WithoutContent()
		}
		return temporal.NewNonRetryableApplicationError(failure.Message, string(failure.Code), nil)
	}
	info := activity.GetInfo(ctx)
	a.Executor.Log.WarnContext(ctx, "activity interrupted", "activity", info.ActivityType.Name, "workflow_id", info.WorkflowExecution.ID, "error", err)
	return temporal.NewApplicationError("interrupted: see the worker's log", string(ontology.CodeUnavailable))
}
