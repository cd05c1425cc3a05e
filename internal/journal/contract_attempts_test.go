package journal_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	o "github.com/tidemark-run/tidemark/ontology"
)

func fences(f *fixture) {
	run := f.admit()
	zombie := f.begin(run, "s")
	f.NoError(f.intend(zombie, 0, 0, ""))
	current := f.begin(run, "s")
	f.NotNil(current.Entry(journal.Key{Place: "s", Kind: journal.KindIntent}))

	f.ErrorIs(f.intend(zombie, 1, 0, ""), journal.ErrStale)
	f.ErrorIs(f.settle(zombie), journal.ErrStale)
	f.NoError(f.settle(current))
	f.ErrorIs(f.intend(current, 1, 0, ""), journal.ErrStale)
	f.Equal(o.Completed, f.begin(run, "s").Settled.Status)
}

func appendsAtomically(f *fixture) {
	run := f.admit()
	failures := race(func(i int) error { // failures share commits with successes
		a := f.begin(run, fmt.Sprint("s", i))
		entries := []*journal.Entry{entry(a, journal.KindTurn, 0, 0), entry(a, journal.KindTurn, i%2, 0)}
		return a.Append(f.t.Context(), journal.Batch{Entries: entries, Usage: o.Usage{InputTokens: 1}})
	})
	f.Len(failures, racers/2)
	f.Len(must(f.j.Entries(f.t.Context(), run, "")), racers)
	f.EqualValues(racers/2, must(f.j.Tally(f.t.Context(), run)).Usage.InputTokens)
}

func numbersCalls(f *fixture) {
	const each = 5
	ctx, run := f.t.Context(), f.admit()
	f.Empty(race(func(i int) (failed error) {
		a := f.begin(run, fmt.Sprint("s", i))
		for n := range each {
			failed = errors.Join(failed, f.intend(a, n, 0, ""), f.intend(a, n, 1, ""))
			_, err := f.complete(a, n)
			failed = errors.Join(failed, err)
		}
		return failed
	}))
	calls := must(f.j.Calls(ctx, run, ""))
	f.Len(calls, racers*each)
	for i, call := range calls {
		f.Equal(i, call.Sequence)
	}
	records := must(f.j.Pending(ctx, "", 1000))
	f.Len(records, len(calls))
	f.Equal([]string{marker}, records[0].Call.Targets)
	f.NoError(f.j.Delivered(ctx, records[1:]))
	f.Equal(records[:1], must(f.j.Pending(ctx, run, 1000)))
}

func refusesToBeBehind(f *fixture) {
	run := f.admit()
	a := f.begin(run, "s")
	_, err := f.j.Begin(f.t.Context(), run, "s", a.Tally().Position+1)
	f.code(o.CodeJournalBehind, err)
	_, err = f.j.Begin(f.t.Context(), o.NewRunID(), "s", 0)
	f.code(o.CodeJournalBehind, err)
	_, err = f.j.Begin(f.t.Context(), run, "s", a.Tally().Position)
	f.NoError(err)
}

func settlesOnce(f *fixture) {
	request := f.ask(f.begin(f.admit(), "s"), o.RequestGate)
	verdicts, winner := []o.Verdict{o.VerdictApproved, o.VerdictRejected}, make(chan o.Verdict, racers)
	f.oneWins(race(func(i int) error {
		_, err := f.decide(request, verdicts[i%2])
		if err == nil {
			winner <- verdicts[i%2]
		}
		return err
	}))
	settled := must(f.j.Gate(f.t.Context(), request.RunID, "s"))
	f.Equal([]any{<-winner, "user:ann", marker}, []any{settled.Status, settled.By, settled.Decision.Reason})
}

func consumesOnce(f *fixture) {
	a := f.begin(f.admit(), "s")
	request := f.ask(a, o.RequestCall)
	f.Error(f.intend(a, 0, 0, request.ApprovalID), "it is still pending")
	must(f.decide(request, o.VerdictApproved))
	f.Error(f.intend(f.begin(f.admit(), "s"), 0, 0, request.ApprovalID), "it is another run's")
	f.NoError(f.intend(a, 0, 0, request.ApprovalID))
	f.Error(f.intend(a, 0, 1, request.ApprovalID), "it is used up")

	f.NoError(a.Append(f.t.Context(), journal.Batch{Entries: []*journal.Entry{entry(a, journal.KindUnsent, 0, 0)}, Restore: request.ApprovalID}))
	f.NoError(f.intend(a, 0, 1, request.ApprovalID))
}

func missesNoDecision(f *fixture) {
	ctx, run := f.t.Context(), f.admit()
	a := f.begin(run, "s")
	early := f.ask(a, o.RequestCall)
	f.False(must(f.decide(early, o.VerdictApproved)))
	f.False(f.park(a, early), "a decision before the park keeps the attempt going")

	late := f.ask(a, o.RequestCall)
	f.True(f.park(a, late))
	f.NoError(f.j.Pause(ctx, run))
	f.Equal(o.Waiting, f.status(run))
	f.Equal(journal.Backlog{Waiting: 1, Requests: 1}, must(f.j.Backlog(ctx)))
	f.True(must(f.decide(late, o.VerdictApproved)))
	f.NoError(f.j.Pause(ctx, run))
	f.Equal(o.Running, f.status(run), "a pause that comes after the decision does not undo it")

	f.Equal([]journal.Wakeup{{WorkflowID: string(run), Step: "s"}}, must(f.j.Wakeups(ctx)))
	f.Equal(o.VerdictApproved, f.begin(run, "s").Asked(late.ApprovalID).Status)
	f.Empty(must(f.j.Wakeups(ctx)))
}

func expires(f *fixture) {
	ctx, a := f.t.Context(), f.begin(f.admit(), "s")
	overdue := must(a.Ask(ctx, journal.Request{ApprovalRequest: o.ApprovalRequest{ApprovalID: "overdue", Kind: o.RequestGate, Step: "s", ExpiresAt: time.Now().Add(-time.Second)}}))
	_, err := f.decide(overdue, o.VerdictApproved)
	f.code(o.CodeConflict, err)
	f.Equal(o.VerdictExpired, must(a.Expire(ctx, overdue.ApprovalID)).Status)

	timely := f.ask(a, o.RequestGate)
	must(f.decide(timely, o.VerdictApproved))
	f.Equal(o.VerdictApproved, must(a.Expire(ctx, timely.ApprovalID)).Status)
}

func acceptsLateResults(f *fixture) {
	ctx, run := f.t.Context(), f.admit()
	zombie := f.begin(run, "s")
	f.NoError(f.intend(zombie, 0, 0, ""))
	asker := f.begin(run, "s")
	unknown := f.ask(asker, o.RequestUnknown)
	f.True(f.park(asker, unknown))
	f.Empty(must(f.j.Pending(ctx, run, 10)), "an open call's record is held back")

	wake, err := f.complete(zombie, 0)
	f.ErrorIs(err, journal.ErrStale)
	f.True(wake)
	f.Equal(o.VerdictWithdrawn, must(f.j.Request(ctx, unknown.ApprovalID)).Status)
	f.Equal(o.CallOK, must(f.j.Calls(ctx, run, "s"))[0].Status)

	next := f.begin(run, "s")
	f.ErrorIs(f.intend(next, 0, 1, ""), journal.ErrResultExists)
	_, err = f.complete(next, 0)
	f.ErrorIs(err, journal.ErrResultExists)
	_, err = next.Ask(ctx, *unknown)
	f.ErrorIs(err, journal.ErrResultExists)
}

func closes(f *fixture) {
	ctx, run, before := f.t.Context(), f.admit(), time.Now()
	caller, request := f.begin(run, "s"), f.ask(f.begin(run, "gate"), o.RequestGate)
	f.NoError(f.intend(caller, 0, 0, ""))
	f.NoError(f.finish(run, o.Cancelled))

	f.ErrorIs(f.finish(run, o.Completed), journal.ErrClosed)
	f.ErrorIs(f.intend(caller, 1, 0, ""), journal.ErrClosed)
	_, err := f.j.Begin(ctx, run, "unstarted", 0)
	f.ErrorIs(err, journal.ErrClosed)
	_, err = f.decide(request, o.VerdictApproved)
	f.code(o.CodeConflict, err)
	f.code(o.CodeConflict, f.j.Steer(ctx, run, "too late"))
	f.Equal(o.Cancelled, must(f.j.Steps(ctx, run))["gate"].Status)

	_, err = f.complete(caller, 0)
	f.ErrorIs(err, journal.ErrClosed)
	f.Len(must(f.j.Entries(ctx, run, "s")), 2, "a retry gets the late result")
	f.Equal(o.CallUnknown, must(f.j.Calls(ctx, run, ""))[0].Status, "the record that was released stands")
	f.Len(must(f.j.Pending(ctx, run, 10)), 4, "the call, two steps and the run")
	f.Len(must(f.j.Aborted(ctx, before.Add(-time.Second))), 1)
	f.Empty(must(f.j.Aborted(ctx, time.Now())))
}
