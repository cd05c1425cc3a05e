package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// run is the state of one run's workflow.
type run struct {
	payload  json.RawMessage
	position int64
	priority ontology.Priority
	follower bool
	// outline and delegate are set for a dispatch. delegate makes a step's attempt in place of an activity, or returns nil.
	outline  *ontology.DispatchOutline
	delegate func(workflow.Context, ontology.StepInput) workflow.Future
	// envelope is nil until the run is admitted.
	envelope *ontology.Envelope

	order *ontology.Schedule
	steps []step
	index map[string]int
	// active counts the steps that have an activity, and parked those that wait for a decision.
	active, parked int
	// due lists the parked steps that may be able to go on.
	due []int
	// abort is why the run ends before its steps do.
	abort ontology.Code

	approvals, wakes workflow.ReceiveChannel
	// deciding counts the decisions on their way to the journal.
	deciding int
	// paused is set while the envelope says all that there is to say about a waiting run.
	paused, renewing, ended bool
	// shownWaiting is the value of the search attribute.
	shownWaiting bool
}

func newRun(ctx workflow.Context, payload json.RawMessage, position int64) *run {
	return &run{
		payload: payload, position: position,
		approvals: workflow.GetSignalChannel(ctx, ontology.MessageApproval), wakes: workflow.GetSignalChannel(ctx, ontology.SignalWake),
	}
}

// admit passes the gate. It cannot be cancelled halfway, which would leave an open run behind.
func (r *run) admit(ctx workflow.Context) error {
	info := workflow.GetInfo(ctx)
	first := info.FirstRunID
	if info.CronSchedule != "" { // the runs of a cron share their first
		first = info.OriginalRunID
	}
	input := ontology.AdmitInput{
		Payload: r.payload, WorkflowType: info.WorkflowType.Name, WorkflowID: info.WorkflowExecution.ID,
		Execution: ontology.Execution(info.WorkflowExecution.ID, first), Position: r.position,
	}
	var admission ontology.Admission
	steady, _ := workflow.NewDisconnectedContext(ctx)
	if err := bookkeep(steady, ontology.ActivityAdmit, input, &admission); err != nil {
		return err
	}
	r.priority, r.follower, r.outline = admission.Priority, admission.Follower, admission.Dispatch
	r.adopt(admission.RunReport)
	r.lay(admission.Skeleton)
	return r.label(ctx)
}

func (r *run) adopt(report ontology.RunReport) {
	r.envelope, r.position = report.Envelope, max(r.position, report.Position)
}

func (r *run) refused(ctx workflow.Context, err error) error {
	r.end(ctx)
	return bare(err)
}

// close ends the run in the journal, delivers its provenance, and ends the workflow as the run ended.
func (r *run) close(ctx workflow.Context) (*ontology.Envelope, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	var report ontology.RunReport
	if err := bookkeep(ctx, ontology.ActivityClose, ontology.CloseInput{Run: r.envelope.RunID, Abort: r.abort}, &report); err != nil {
		return nil, r.refused(ctx, err)
	}
	r.adopt(report)
	r.showWaiting(ctx, false)
	_ = r.commitProvenance(ctx).Get(ctx, nil) // what is left in the outbox is delivered later
	return r.result(ctx)
}

func (r *run) result(ctx workflow.Context) (*ontology.Envelope, error) {
	r.end(ctx)
	switch failure := r.envelope.Error; r.envelope.Status {
	case ontology.Completed:
		return r.envelope, nil
	case ontology.Cancelled:
		if ctx.Err() != nil || r.abort == ontology.CodeCancelled {
			return nil, temporal.NewCanceledError(r.envelope)
		}
		fallthrough
	default:
		failure = cmp.Or(failure, &ontology.Failure{Code: ontology.CodeInternal})
		return nil, temporal.NewNonRetryableApplicationError(failure.Message, string(failure.Code), nil, r.envelope)
	}
}

// end lets the updates in flight answer.
func (r *run) end(ctx workflow.Context) {
	r.ended = true
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	_ = workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
}

// commitProvenance is tried once and briefly: a graph that is down must not hold up a run.
func (r *run) commitProvenance(ctx workflow.Context) workflow.Future {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ScheduleToCloseTimeout: 5 * time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteActivity(ctx, ontology.ActivityProvenance, r.envelope.RunID)
}

// renew starts a fresh history. admit then finds the same run.
func (r *run) renew(ctx workflow.Context) error {
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, r.payload, r.position)
}

// follow reports on a run that another execution drives, to which a key has led.
func (r *run) follow(ctx workflow.Context) (*ontology.Envelope, error) {
	for pause := 50 * time.Millisecond; !r.envelope.Status.Settled(); pause = min(2*pause, 15*time.Second) {
		r.paused = r.envelope.Status == ontology.Waiting && len(r.due) == 0
		if r.historyIsLong(ctx) {
			return nil, r.renew(ctx)
		}
		woken, err := workflow.AwaitWithTimeout(ctx, pause, func() bool { return len(r.due) > 0 })
		if woken {
			r.due, pause = nil, 25*time.Millisecond
		}
		var report ontology.RunReport
		if err == nil {
			err = bookkeep(ctx, ontology.ActivityReport, r.envelope.RunID, &report)
		}
		if ctx.Err() != nil { // the same key is the same run, to cancel too
			r.abort = ontology.CodeCancelled
			return r.close(ctx)
		}
		if err != nil {
			return nil, r.refused(ctx, err)
		}
		r.adopt(report)
	}
	return r.result(ctx)
}

// lastResort is the length at which a history is renewed even though steps are
// running. Their attempts are fenced off, and new ones go on from the journal.
const lastResort = 30_000

// historyIsLong says that the workflow should continue as new, and that no message would be lost.
func (r *run) historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	idle := r.active == 0 && workflow.AllHandlersFinished(ctx)
	return r.quiet() && (idle && info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > lastResort)
}
