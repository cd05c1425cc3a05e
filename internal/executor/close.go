package executor

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

var aborts = map[ontology.Code]string{
	ontology.CodeCancelled:     "the run was cancelled",
	ontology.CodeTerminated:    "the run's workflow was ended from outside, in Temporal",
	ontology.CodeUnavailable:   "the run could not be handed to Temporal",
	ontology.CodeJournalBehind: "the journal holds less of the run than Temporal has seen: it was restored from an older backup",
}

// Close ends a run: by the verdict of its steps or, if abort is set, before they
// have all ended. From then on no call starts. A closed run stays as it is.
func (e *Executor) Close(ctx context.Context, id ontology.RunID, abort ontology.Code) error {
	defer e.runs.Remove(id)
	r, err := e.load(ctx, id)
	if ontology.CodeOf(err) == ontology.CodeErased {
		return nil
	} else if err != nil {
		return err
	}
	outcome := aborted(abort)
	if abort == "" {
		if outcome, err = e.verdict(ctx, r); err != nil {
			return err
		}
	}
	// Before the run closes, so that its caller's next goal is planned in the light of it.
	judged := r.trace(r.startedAt, outcome)
	rewards := e.Planner.Learn(r.Plan, judged.Status, judged.Code, time.Since(r.startedAt))
	ending := telemetry.Ending{Status: outcome.Status, Began: r.startedAt}
	err = e.Journal.Finish(ctx, id, outcome, func(row *journal.Run, step journal.Step) *ontology.TraceRecord {
		if step.ID == "" {
			trace := r.runTrace(row.Usage, outcome)
			trace.Rewards = rewards
			ending.Code, ending.Usage, ending.Calls = trace.Code, row.Usage, row.Calls
			return trace
		}
		return r.stepTrace(step.ID, step.StartedAt, &journal.Outcome{Status: ontology.Cancelled})
	})
	if errors.Is(err, journal.ErrClosed) {
		return nil
	} else if err == nil {
		r.observed().Closed(ctx, e.Log, ending)
	}
	return err
}

func aborted(why ontology.Code) *journal.Outcome {
	outcome := &journal.Outcome{Status: ontology.Failed, Failure: &ontology.Failure{Code: why, Message: aborts[why]}}
	if outcome.Failure.Message == "" {
		outcome.Failure.Message = "a step could not be run (" + string(why) + "): see the worker's log"
	}
	if why == ontology.CodeCancelled || why == ontology.CodeTerminated {
		outcome.Status = ontology.Cancelled
	}
	return outcome
}

// verdict is the outcome of a run whose steps have all ended.
func (e *Executor) verdict(ctx context.Context, r *run) (*journal.Outcome, error) {
	if r.coordinator != nil {
		return ledger{e.Journal, r}.closeout(ctx)
	}
	steps, err := e.Journal.Steps(ctx, r.id)
	if err != nil {
		return nil, err
	}
	skeleton := r.header.Skeleton
	culprit, degraded := scheduleOf(skeleton, steps).Verdict()
	if culprit >= 0 {
		failed, err := e.Journal.Outcome(ctx, r.id, skeleton[culprit].ID)
		if failed == nil { // the workflow saw it end
			return aborted(ontology.CodeJournalBehind), err
		}
		return &journal.Outcome{Status: ontology.Failed, Failure: failed.Failure}, err
	}
	ungrounded, err := e.ungrounded(ctx, r)
	if err != nil {
		return nil, err
	}
	outcome := &journal.Outcome{Status: ontology.Completed, Degraded: degraded || ungrounded}
	for _, step := range steps {
		outcome.Degraded = outcome.Degraded || step.Degraded
	}
	outcome.Output, err = r.root.output(ctx, skeleton)
	if failure, ok := errors.AsType[*ontology.Failure](under("output", err)); ok {
		return &journal.Outcome{Status: ontology.Failed, Failure: failure}, nil
	}
	return outcome, err
}

// scheduleOf replays the steps that have ended, which tells the blocked ones.
func scheduleOf(skeleton ontology.Skeleton, steps map[string]journal.Step) *ontology.Schedule {
	schedule := ontology.NewSchedule(skeleton)
	for i := range skeleton {
		if status := steps[skeleton[i].ID].Status; status.Settled() && status != ontology.Cancelled {
			schedule.Settle(i, status)
		}
	}
	return schedule
}

// Pause marks a run as waiting, unless a step can go on after all.
func (e *Executor) Pause(ctx context.Context, id ontology.RunID) error {
	defer e.runs.Remove(id) // a waiting run holds nothing
	return e.Journal.Pause(ctx, id)
}

// Decide settles a request on behalf of who, and wakes its step. A workflow that
// brings a decision passes its own id as from, and is not signalled.
func (e *Executor) Decide(ctx context.Context, who ontology.Principal, request *journal.Request, decision ontology.Decision, from string) (*journal.Request, error) {
	row, err := e.Journal.Run(ctx, request.RunID)
	if err != nil {
		return nil, err
	}
	if err := e.Policy.CheckDecide(who, Subject(row), request.Approvers); err != nil {
		return nil, err
	}
	settled, wake, err := e.Journal.Decide(ctx, request, decision, who.ID)
	if err != nil {
		return nil, err
	}
	e.Log.InfoContext(ctx, "request decided", "run_id", row.ID, "step", settled.Step, "decision", settled.Status)
	if wake && row.WorkflowID != from {
		e.Wake(context.WithoutCancel(ctx), row.WorkflowID, settled.Owner)
	}
	return settled, nil
}

// Forget erases a closed run's content, in the journal and in this worker's memory.
func (e *Executor) Forget(ctx context.Context, id ontology.RunID) error {
	defer e.runs.Remove(id)
	return e.Journal.Forget(ctx, id)
}
