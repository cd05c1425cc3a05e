package workflows

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// heartbeatTimeout is how soon a dead worker is noticed.
const heartbeatTimeout = 7 * time.Second

// step is what the workflow tracks of a step, beside its state in the envelope.
type step struct {
	parked bool
	// woken is set when a wake-up overtook the report that the step waits.
	woken bool
	// expired is the workflow's time when the timer of a request fired.
	expired   time.Time
	stopTimer workflow.CancelFunc
}

// lay prepares the schedule. Steps that a retry inherited, or that ended before a continue-as-new, are settled.
func (r *run) lay(skeleton ontology.Skeleton) {
	r.order, r.steps, r.index = ontology.NewSchedule(skeleton), make([]step, len(skeleton)), make(map[string]int, len(skeleton))
	for i := range skeleton {
		r.index[skeleton[i].ID] = i
		if status := r.envelope.Steps[i].Status; status.Settled() {
			r.order.Settle(i, status)
		}
	}
}

// schedule runs steps as they become ready, until none is left or the run is aborted.
func (r *run) schedule(ctx workflow.Context) {
	// Steps are not cancelled with the workflow: closing the run in the journal is what stops them.
	steady, _ := workflow.NewDisconnectedContext(ctx)
	for ctx.Err() == nil && r.abort == "" && !r.envelope.Status.Settled() {
		r.launchReady(steady)
		if r.active == 0 && r.parked == 0 {
			return
		}
		if r.active == 0 {
			r.pause(steady)
		}
		active := r.active
		_ = workflow.Await(ctx, func() bool {
			// A history is renewed only after it has grown, so each one makes progress.
			r.renewing = len(r.due) == 0 && r.active == active && r.historyIsLong(ctx)
			return r.renewing || r.active != active || len(r.due) > 0 || r.abort != ""
		})
		if r.renewing {
			return
		}
	}
	if ctx.Err() != nil {
		r.abort = ontology.CodeCancelled
	}
}

func (r *run) launchReady(ctx workflow.Context) {
	r.resumeDue(ctx)
	for i, ready := r.order.Next(); ready; i, ready = r.order.Next() {
		r.launch(ctx, i)
	}
}

func (r *run) resumeDue(ctx workflow.Context) {
	for _, i := range r.due {
		if i != noStep && r.steps[i].parked {
			s := &r.steps[i]
			if s.parked, r.parked = false, r.parked-1; s.stopTimer != nil {
				s.stopTimer()
			}
			r.launch(ctx, i)
		}
	}
	r.due = nil
}

// runAgent makes one attempt at a step.
func runAgent(ctx workflow.Context, input ontology.StepInput, priority ontology.Priority) workflow.Future {
	options := workflow.ActivityOptions{
		Summary: input.Step, StartToCloseTimeout: forever, HeartbeatTimeout: heartbeatTimeout,
		// The journal counts a step's real failures, and caps its crashes.
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 5 * time.Second},
		Priority:    temporal.Priority{PriorityKey: priority.Rank() + 2},
	}
	if priority == ontology.PriorityBackground {
		options.TaskQueue = workflow.GetInfo(ctx).TaskQueueName + ontology.BackgroundSuffix
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), ontology.ActivityRunAgent, input)
}

func (r *run) stepInput(i int) ontology.StepInput {
	return ontology.StepInput{Run: r.envelope.RunID, Step: r.envelope.Steps[i].ID, Position: r.position, Now: r.steps[i].expired}
}

func (r *run) launch(ctx workflow.Context, i int) {
	state := &r.envelope.Steps[i]
	var future workflow.Future
	if r.delegate != nil {
		future = r.delegate(ctx, r.stepInput(i))
	}
	if future == nil {
		future = runAgent(ctx, r.stepInput(i), r.priority)
	}
	r.active++
	r.steps[i].woken, state.Status, r.envelope.Status, r.paused = false, ontology.Running, ontology.Running, false
	if request := r.envelope.ApprovalRequest; request != nil && ontology.StepOf(request.Step) == state.ID {
		r.envelope.ApprovalRequest = nil
	}
	r.showWaiting(ctx, false)
	workflow.Go(ctx, func(ctx workflow.Context) {
		var report ontology.StepReport
		if err := future.Get(ctx, &report); err != nil {
			r.abort = cmp.Or(r.abort, codeOf(err))
		} else if !r.envelope.Status.Settled() {
			r.hear(ctx, i, report)
		}
		r.active--
	})
}

// hear takes in a step's report.
func (r *run) hear(ctx workflow.Context, i int, report ontology.StepReport) {
	state, provenance := &r.envelope.Steps[i], &r.envelope.Provenance
	state.Status, state.Error, state.TraceID = report.Status, report.Code, report.TraceID
	if report.Position > r.position {
		r.position, r.envelope.Usage, provenance.ToolCallCount = report.Position, report.Usage, report.CallCount
	}
	for _, call := range report.Calls {
		at, listed := slices.BinarySearchFunc(provenance.ToolCalls, call, func(a, b ontology.CallSummary) int { return a.Sequence - b.Sequence })
		if !listed {
			provenance.ToolCalls = slices.Insert(provenance.ToolCalls, at, call)
		}
	}
	switch report.Status {
	case ontology.Waiting:
		r.park(ctx, i, report)
	case ontology.Cancelled:
		r.abort = cmp.Or(r.abort, ontology.CodeCancelled)
	default:
		r.order.Settle(i, report.Status)
	}
}

func (r *run) park(ctx workflow.Context, i int, report ontology.StepReport) {
	s := &r.steps[i]
	s.parked, r.parked = true, r.parked+1
	r.envelope.ApprovalRequest = cmp.Or(r.envelope.ApprovalRequest, report.Request)
	if s.woken {
		r.wake(i)
	} else if !report.WakeAt.IsZero() {
		ctx, s.stopTimer = workflow.WithCancel(ctx)
		timer := workflow.NewTimerWithOptions(ctx, max(report.WakeAt.Sub(workflow.Now(ctx)), time.Millisecond), workflow.TimerOptions{Summary: report.Request.Step})
		workflow.Go(ctx, func(ctx workflow.Context) {
			if timer.Get(ctx, nil) == nil {
				s.expired = report.WakeAt
				r.wake(i)
			}
		})
	}
}

// wake has a step looked at again. Waking one that still has to wait does no harm.
func (r *run) wake(i int) {
	if r.steps[i].woken = true; r.steps[i].parked {
		r.due, r.paused = append(r.due, i), false
	} else {
		r.reconsider()
	}
}

// noStep is due when the run must only read the journal again.
const noStep = -1

// reconsider has a run with no step under way compare itself with the journal.
func (r *run) reconsider() {
	if r.active == 0 {
		r.due, r.paused = append(r.due, noStep), false
	}
}

// pause records that nothing can go on without a decision.
func (r *run) pause(ctx workflow.Context) {
	var report ontology.RunReport
	if err := bookkeep(ctx, ontology.ActivityPause, r.envelope.RunID, &report); err != nil {
		r.abort = codeOf(err)
		return
	}
	if r.isAheadOf(report) {
		r.abort = ontology.CodeJournalBehind
		return
	}
	r.adopt(report)
	for i := range r.steps {
		if r.steps[i].parked && r.envelope.Steps[i].Status != ontology.Waiting { // its wake-up was lost
			r.wake(i)
		}
	}
	if r.envelope.Status.Settled() {
		r.abort = ontology.CodeCancelled
	} else if r.paused = len(r.due) == 0 && r.envelope.Status == ontology.Waiting; r.paused {
		r.showWaiting(ctx, true)
		r.commitProvenance(ctx)
	}
}

// isAheadOf reports whether the workflow has seen more of the run than the journal holds.
func (r *run) isAheadOf(report ontology.RunReport) bool {
	for i, step := range report.Envelope.Steps {
		// A dispatch's agent can end as a workflow before it does in the journal.
		if seen := r.order.Status(i); r.outline == nil && seen.Settled() && seen != ontology.Blocked && !step.Status.Settled() {
			return true
		}
	}
	return report.Position < r.position
}
