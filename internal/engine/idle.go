package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/ontology"
)

// lastCallers is how long a command that has just read engine.json may take to send its request.
const lastCallers = time.Second

// traffic counts the API's requests.
type traffic struct{ begun, ended atomic.Int64 }

func (t *traffic) count(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.begun.Add(1)
		defer t.ended.Add(1)
		next.ServeHTTP(w, r)
	})
}

// watch returns a function that reports whether any request was open since it was last called.
func (t *traffic) watch() func() bool {
	seen := t.ended.Load()
	return func() bool {
		before := seen
		seen = t.ended.Load()
		return t.begun.Load() != before
	}
}

// awaitIdle returns when ctx ends, or when the engine has had no request and
// no work for the whole limit. By then it has withdrawn engine.json.
func (e *engine) awaitIdle(ctx context.Context, limit time.Duration) error {
	requested, admitted := e.traffic.watch(), e.watchRuns(ctx)
	quiet := func() bool { return !cmp.Or(requested(), admitted()) && !e.hasWork(ctx) }
	for since := time.Now(); sleep(ctx, max(limit/20, 100*time.Millisecond)) == nil; {
		if !quiet() {
			since = time.Now()
		}
		if time.Since(since) < limit || e.hasSchedules(ctx) {
			continue
		}
		withdraw(e.home)
		if sleep(ctx, lastCallers) != nil || quiet() {
			e.log.Info("idle")
			return nil
		}
		if err := e.info.publish(e.home); err != nil {
			return err
		}
		since = time.Now()
	}
	return nil
}

// watchRuns returns a function that reports whether a run was admitted since it
// was last called. One that a Temporal client starts may end between two looks.
func (e *engine) watchRuns(ctx context.Context) func() bool {
	var seen ontology.RunID
	return func() bool {
		newest, _, err := e.service.Journal.Runs(ctx, ontology.RunFilter{Limit: 1}, nil)
		if err != nil || len(newest) == 0 || newest[0].ID == seen {
			return false
		}
		seen = newest[0].ID
		return true
	}
}

// hasWork leaves out runs that wait with no deadline: only a caller can move them, and a command starts an engine.
func (e *engine) hasWork(ctx context.Context) bool {
	backlog, err := e.service.Journal.Backlog(ctx)
	return err != nil || backlog.Running+backlog.Timers+backlog.Records+backlog.Notices > 0
}

// hasSchedules asks Temporal, which also knows those that its own clients made.
func (e *engine) hasSchedules(ctx context.Context) bool {
	starts := []string{ontology.WorkflowRun, ontology.WorkflowOrchestrate, ontology.WorkflowDispatch}
	schedules, err := e.service.Temporal.ScheduleClient().List(ctx, client.ScheduleListOptions{})
	for err == nil && schedules.HasNext() {
		var entry *client.ScheduleListEntry
		if entry, err = schedules.Next(); err == nil && !entry.Paused && slices.Contains(starts, entry.WorkflowType.Name) {
			return true
		}
	}
	return err != nil
}
