package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// maxCrashes bounds the attempts in a row that die without adding to the journal.
	maxCrashes = 10
	// drainGrace is how long model requests and reads may go on in a worker that is stopping.
	drainGrace = 10 * time.Second
)

// ErrDraining ends an attempt whose worker is stopping. Another goes on from the journal.
var ErrDraining = errors.New("the worker is stopping")

// attempt is one go at one of a run's steps, with all that is inside it.
type attempt struct {
	*agent.Step
	run *run
	// clock is the workflow's time when a timer has fired, which may be ahead of this machine's.
	clock time.Time
	now   func() time.Time
	meter *agent.Meter
}

// Step takes one of a run's steps as far as it can go: to its end, or to where it
// needs a decision. begun, if set, gets a function that reads the journal position
// reached. After an error, a later attempt goes on from the journal.
func (e *Executor) Step(ctx context.Context, in ontology.StepInput, begun func(position func() int64)) (report ontology.StepReport, err error) {
	if e.open.Err() != nil {
		return ontology.StepReport{}, ErrDraining
	}
	closed, stopWatching := e.whileOpen(ctx, in.Run)
	defer stopWatching()
	written, err := e.Journal.Begin(ctx, in.Run, in.Step, in.Position)
	switch {
	case errors.Is(err, journal.ErrClosed):
		return ontology.StepReport{Status: ontology.Cancelled}, nil
	case err != nil:
		return ontology.StepReport{}, err
	case written.Settled != nil:
		return e.reportSettled(ctx, written)
	case begun != nil:
		begun(written.Synced)
	}
	r, err := e.load(ctx, in.Run)
	if err != nil {
		return ontology.StepReport{}, err
	}
	ctx, end := r.observed().BeginStep(ctx, e.Log, in.Step)
	defer func() { end(report.Status, report.Code, err) }()
	starting, thinking, stop := e.bounds(ctx, closed)
	defer stop()
	a := &attempt{run: r, clock: in.Now, now: e.Now, meter: agent.NewMeter(), Step: &agent.Step{
		Runtime: e.agents, Attempt: written, Key: r.key, WorkflowID: r.workflowID, Principal: r.Principal, Priority: r.header.Priority,
		RunBudget: r.root.Definition.Budget.Tokens, Thinking: thinking, Calling: closed,
	}}
	report, err = a.advance(starting)
	switch {
	case err == nil:
		return a.complete(report), nil
	case closed.Err() != nil || errors.Is(err, journal.ErrClosed):
		return ontology.StepReport{Status: ontology.Cancelled}, nil
	case e.open.Err() != nil:
		return report, cmp.Or(written.Release(ctx), ErrDraining)
	}
	return report, err
}

// whileOpen returns a context that ends when the run closes, and not merely when ctx does.
func (e *Executor) whileOpen(ctx context.Context, id ontology.RunID) (_ context.Context, stop func()) {
	open, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := e.Journal.OnStatus(id, func(status ontology.Status) {
		if status.Settled() {
			cancel()
		}
	})
	// Of a run that another process closed, this one hears through Temporal.
	unhook := context.AfterFunc(ctx, func() {
		if tally, err := e.Journal.Tally(open, id); err == nil && tally.Status.Settled() {
			cancel()
		}
	})
	return open, func() { unhook(); unwatch(); cancel() }
}

// bounds returns a context that ends when nothing new may start, and one that ends a little later in a draining worker.
func (e *Executor) bounds(ctx, open context.Context) (starting, thinking context.Context, stop func()) {
	thinking, stopThinking := context.WithCancel(ctx)
	starting, stopStarting := context.WithCancel(thinking)
	unhookClose := context.AfterFunc(open, stopThinking)
	unhookDrain := context.AfterFunc(e.open, func() {
		stopStarting()
		time.AfterFunc(drainGrace, stopThinking)
	})
	return starting, thinking, func() { unhookClose(); unhookDrain(); stopStarting(); stopThinking() }
}

// advance runs the step until it settles or parks.
func (a *attempt) advance(ctx context.Context) (ontology.StepReport, error) {
	index, known := a.run.root.program.Index[a.Attempt.Step]
	if !known {
		return ontology.StepReport{}, ontology.Failf(ontology.CodeNotFound, "%s has no such step", a.run.id)
	}
	if err := a.run.checkDue(ctx, index); err != nil {
		return ontology.StepReport{}, err
	}
	for {
		s := a.site(a.run.root, index, a.meter)
		if a.Attempt.Crashes >= maxCrashes {
			return a.settle(ctx, s, s.failed(ontology.Failf(ontology.CodeCrashLoop,
				"%d attempts in a row ended without progress: see the worker's log", a.Attempt.Crashes)))
		}
		outcome, err := s.conclude(ctx, s.step)
		pause, paused := errors.AsType[*agent.Pause](err)
		if err == nil {
			return a.settle(ctx, s, outcome)
		} else if !paused {
			return ontology.StepReport{}, err
		}
		if parked, err := a.Attempt.Park(ctx, pause.Requests); parked || err != nil {
			return waiting(pause), err
		}
		if err := a.Attempt.Reload(ctx); err != nil {
			return ontology.StepReport{}, err
		}
	}
}

// checkDue refuses a step whose dependencies have not passed in the journal. Whoever
// can reach Temporal can have any step scheduled, and must not get past a gate that way.
func (r *run) checkDue(ctx context.Context, index int) error {
	skeleton := r.header.Skeleton
	for _, i := range skeleton[index].Dependencies() {
		need, err := r.root.result(ctx, skeleton[i].ID)
		if err != nil {
			return err
		}
		if !skeleton[i].Passes(need.Status) {
			return ontology.Failf(ontology.CodeConflict, "step %s is not due: %s is %s", skeleton[index].ID, skeleton[i].ID, need.Status)
		}
	}
	return nil
}

func (a *attempt) settle(ctx context.Context, s *site, outcome *journal.Outcome) (ontology.StepReport, error) {
	trace := a.run.stepTrace(a.Attempt.Step, a.Attempt.StartedAt, outcome)
	trace.Usage, trace.Task = s.Meter.Spent().Usage, a.Key.Fingerprint(s.asked)
	if err := a.Attempt.Settle(ctx, s.Take(), outcome, trace); err != nil {
		return ontology.StepReport{}, err
	}
	a.run.root.learn(a.Attempt.Step, outcome)
	return ontology.StepReport{Status: outcome.Status, Code: trace.Code}, nil
}

func waiting(pause *agent.Pause) ontology.StepReport {
	first := slices.MinFunc(pause.Requests, func(a, b *journal.Request) int { return a.CreatedAt.Compare(b.CreatedAt) })
	report := ontology.StepReport{Status: ontology.Waiting, Request: first.WithoutContent()}
	for _, request := range pause.Requests {
		if at := request.ExpiresAt; !at.IsZero() && (report.WakeAt.IsZero() || at.Before(report.WakeAt)) {
			report.WakeAt = at
		}
	}
	return report
}

func (a *attempt) complete(report ontology.StepReport) ontology.StepReport {
	report.TraceID, report.Calls = provenance.TraceID(a.Key, a.run.id, a.Attempt.Step), a.Attempt.Calls()
	return withTally(report, a.Attempt.Tally())
}

func withTally(report ontology.StepReport, tally journal.Tally) ontology.StepReport {
	report.Position, report.Usage, report.CallCount = tally.Position, tally.Usage, tally.Calls
	return report
}

// reportSettled reports a step that an earlier attempt ended. It needs no content, which may be gone.
func (e *Executor) reportSettled(ctx context.Context, written *journal.Attempt) (ontology.StepReport, error) {
	key, err := e.Journal.Key(ctx, written.Run)
	if err != nil {
		return ontology.StepReport{}, err
	}
	report := ontology.StepReport{Status: written.Settled.Status, Code: written.Settled.Code, TraceID: provenance.TraceID(key, written.Run, written.Step)}
	return withTally(report, written.Tally()), nil
}

// expired reports whether a request's time is up.
func (a *attempt) expired(request *journal.Request) bool {
	at := request.ExpiresAt
	return !at.IsZero() && (!a.now().Before(at) || !a.clock.Before(at))
}
