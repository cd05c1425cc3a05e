package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	sweepEvery = 30 * time.Second
	// auditPage is how many running runs, and how many waiting ones, a sweep asks Temporal about unprompted.
	auditPage = 25
	// censusPage is how many waiting runs a sweep counts in Temporal's list, with one query.
	// Where the count falls short, it is narrowed down to censusGroup runs, which are then asked about.
	censusPage, censusGroup = 1000, 125
	// sweepOverlap allows for a late visibility store, and for clocks that differ.
	sweepOverlap = time.Minute
	janitorItem  = "janitor"
)

// ScheduleJanitor makes sure that the task queue has its janitor, and has it sweep now.
func (s *Service) ScheduleJanitor(ctx context.Context) error {
	queue, schedules := s.Config.Temporal.TaskQueue, s.Temporal.ScheduleClient()
	id := queue + "-janitor"
	_, err := schedules.Create(ctx, client.ScheduleOptions{
		ID:     id,
		Spec:   client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: sweepEvery}}},
		Action: &client.ScheduleWorkflowAction{ID: id, Workflow: ontology.WorkflowJanitor, TaskQueue: queue},
		Note:   "Tidemark's housekeeping: it keeps the journal and Temporal in step, and applies retention.",
		// Ticks that were missed while no server ran are not made up for.
		CatchupWindow: sweepEvery, TriggerImmediately: true,
	})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return schedules.GetHandle(ctx, id).Trigger(ctx, client.ScheduleTriggerOptions{})
	}
	return err
}

// bookmark is where a sweep leaves off.
type bookmark struct {
	// Since is the time up to which terminations and cancellations have been dealt with.
	Since time.Time `json:"since"`
	// Cursors lead the audit through the open runs of each status, round and round.
	Cursors map[ontology.Status]string `json:"cursors"`
	// Census leads the census through the waiting runs in the same way.
	Census string `json:"census,omitempty"`
}

// sweep is one round of the janitor.
type sweep struct {
	*Service
	ontology.Chores
	bookmark
}

// Sweep mends what a crash or an operator has left between the journal, Temporal and
// the graph, and applies retention. A chore that fails does not hold up the others.
func (s *Service) Sweep(ctx context.Context) (ontology.Chores, error) {
	w := &sweep{Service: s, bookmark: bookmark{Cursors: map[ontology.Status]string{}}}
	if _, err := s.Journal.Item(ctx, janitorItem, "bookmark", &w.bookmark); err != nil {
		return w.Chores, err
	}
	err := errors.Join(
		w.catchUp(ctx), w.launchUnbound(ctx), w.audit(ctx, ontology.Running), w.audit(ctx, ontology.Waiting), w.census(ctx),
		w.repeatWakeups(ctx), s.Journal.PutItem(ctx, janitorItem, "bookmark", w.bookmark),
		s.Recorder.Drain(ctx, ""), w.retain(ctx),
	)
	if w.Chores != (ontology.Chores{}) {
		s.Log.InfoContext(ctx, "swept", "chores", w.Chores)
	}
	return w.Chores, err
}

// catchUp tells each side of what has ended on the other since the last sweep.
func (w *sweep) catchUp(ctx context.Context) error {
	began := time.Now()
	err := errors.Join(w.closeTerminated(ctx), w.dismissAborted(ctx))
	if err == nil {
		w.Since = began.Add(-sweepOverlap)
	}
	return err
}

// closeTerminated finds with one query, however many runs are open, those whose workflow was ended from outside.
func (w *sweep) closeTerminated(ctx context.Context) (failed error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: ontology.AttributeRunID + " IS NOT NULL AND ExecutionStatus IN ('Terminated', 'TimedOut')"}
	if !w.Since.IsZero() {
		request.Query += fmt.Sprintf(" AND CloseTime > '%s'", w.Since.UTC().Format(time.RFC3339))
	}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := w.Temporal.ListWorkflow(ctx, request)
		if err != nil {
			return errors.Join(failed, err)
		}
		for _, execution := range page.Executions {
			failed = errors.Join(failed, w.reconcileListed(ctx, execution.GetSearchAttributes().GetIndexedFields()[ontology.AttributeRunID]))
		}
		request.NextPageToken = page.NextPageToken
	}
	return failed
}

func (w *sweep) reconcileListed(ctx context.Context, attribute *common.Payload) error {
	var id ontology.RunID
	if err := converter.GetDefaultDataConverter().FromPayload(attribute, &id); err != nil {
		return err
	}
	row, err := w.Journal.Run(ctx, id)
	switch {
	case ontology.CodeOf(err) == ontology.CodeNotFound: // another deployment's
		return nil
	case err != nil || row.Status.Settled():
		return err
	}
	return w.reconcile(ctx, row)
}

func (w *sweep) dismissAborted(ctx context.Context) error {
	rows, failed := w.Journal.Aborted(ctx, w.Since)
	for _, row := range rows {
		asked, err := w.dismiss(ctx, row)
		if failed = errors.Join(failed, err); asked {
			w.Cancelled++
		}
	}
	return failed
}

func (w *sweep) launchUnbound(ctx context.Context) error {
	rows, err := w.Journal.Unbound(ctx)
	return errors.Join(err, w.reconcileEach(ctx, rows))
}

// audit checks the next few open runs. It finds what no query shows, such as a history that is gone but still listed.
func (w *sweep) audit(ctx context.Context, status ontology.Status) error {
	rows, next, err := w.Journal.Runs(ctx, ontology.RunFilter{Status: status, Cursor: w.Cursors[status], Limit: auditPage}, nil)
	if err != nil {
		return err
	}
	w.Cursors[status] = next
	return w.reconcileEach(ctx, rows)
}

// census looks for lost workflows among the next many waiting runs. Running ones
// are left to the audit: they end by themselves, and so leave the lost ones behind.
func (w *sweep) census(ctx context.Context) error {
	rows, next, err := w.Journal.Runs(ctx, ontology.RunFilter{Status: ontology.Waiting, Cursor: w.Census, Limit: censusPage}, nil)
	if err != nil {
		return err
	}
	if w.Census = next; len(rows) == 0 {
		return nil
	}
	return w.reconcileUncounted(ctx, rows)
}

// reconcileUncounted takes a short count only as a hint, since Temporal's list may lag.
func (w *sweep) reconcileUncounted(ctx context.Context, rows []*journal.Run) error {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = string(row.ID)
	}
	// Asked for the status Running, SQLite would go through every open workflow instead of looking up the ids.
	open, err := w.Temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: fmt.Sprintf(
		"%s IN ('%s') AND ExecutionStatus NOT IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')",
		ontology.AttributeRunID, strings.Join(ids, "', '"))})
	switch {
	case err != nil || open.GetCount() >= int64(len(rows)):
		return err
	case len(rows) <= censusGroup:
		return w.reconcileEach(ctx, rows)
	}
	half := len(rows) / 2
	return errors.Join(w.reconcileUncounted(ctx, rows[:half]), w.reconcileUncounted(ctx, rows[half:]))
}

func (w *sweep) reconcileEach(ctx context.Context, rows []*journal.Run) (failed error) {
	for _, row := range rows {
		failed = errors.Join(failed, w.reconcile(ctx, row))
	}
	return failed
}

// reconcile gives an open run its workflow, or closes it if that has ended.
func (w *sweep) reconcile(ctx context.Context, row *journal.Run) error {
	execution, err := w.driver(ctx, row)
	why := ontology.CodeTerminated
	switch status := execution.GetStatus(); {
	case err != nil:
		return err
	case execution == nil && row.Execution == "":
		if err = w.launch(ctx, row); err == nil {
			w.Launched++
		}
		return err
	case status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, status == enums.WORKFLOW_EXECUTION_STATUS_FAILED, status == enums.WORKFLOW_EXECUTION_STATUS_CANCELED:
		why = ontology.CodeJournalBehind // a workflow closes its run before it ends
	case execution != nil && status != enums.WORKFLOW_EXECUTION_STATUS_TERMINATED && status != enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		return nil
	}
	// The run may have closed in good order since its row was read.
	if tally, err := w.Journal.Tally(ctx, row.ID); err != nil || tally.Status.Settled() {
		return err
	}
	if err = w.Executor.Close(ctx, row.ID, why); err == nil {
		w.Closed++
	}
	return err
}

func (w *sweep) repeatWakeups(ctx context.Context) error {
	wakeups, err := w.Journal.Wakeups(ctx)
	for _, wakeup := range wakeups {
		w.Wake(ctx, wakeup.WorkflowID, wakeup.Step)
	}
	w.Woken = len(wakeups)
	return err
}

func (w *sweep) retain(ctx context.Context) error {
	ago := func(d ontology.Duration) time.Time { return time.Now().Add(-d.Std()) }
	var erasing, expiring error
	keep := w.Config.Retention
	w.Erased, erasing = w.Journal.Sweep(ctx, journal.Cutoffs{
		Transcripts: ago(keep.Transcripts), Content: ago(keep.Content),
		// A tombstone leads to the run's trace, and answers a reset of its workflow.
		Tombstones: ago(max(keep.Traces, keep.History)),
	})
	w.Expired, expiring = w.Recorder.Expire(ctx, ago(keep.Traces))
	return errors.Join(erasing, expiring)
}
