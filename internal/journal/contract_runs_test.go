package journal_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

func admitsOnce(f *fixture) {
	ctx, keyed := f.t.Context(), journal.Claim{Owner: "user:ann", Key: "k", Request: "r"}
	for _, claim := range []journal.Claim{{Execution: "w/1"}, keyed} {
		ids := make([]o.RunID, racers)
		f.Empty(race(func(i int) error {
			run, err := f.j.Admit(ctx, admission(claim))
			if err == nil {
				ids[i] = run.ID
			}
			return err
		}))
		f.Equal([]o.RunID{must(f.j.Claimed(ctx, claim)).ID}, slices.Compact(ids))
	}
	_, err := f.j.Admit(ctx, admission(journal.Claim{Owner: "user:ann", Key: "k", Request: "other"}))
	f.code(o.CodeConflict, err)
	f.Nil(must(f.j.Claimed(ctx, journal.Claim{Owner: "user:bob", Key: "k", Request: "r"})))
	f.Nil(must(f.j.Claimed(ctx, journal.Claim{Owner: "user:ann", Tenant: "blue", Key: "k", Request: "r"})))
}

func bindsOnce(f *fixture) {
	ctx, run := f.t.Context(), f.admit()
	f.code(o.CodeConflict, f.j.Bind(ctx, run, "another workflow id", "w/0"))
	f.Len(must(f.j.Unbound(ctx)), 1)
	f.oneWins(race(func(i int) error { return f.j.Bind(ctx, run, string(run), fmt.Sprint("w/", i)) }))
	f.NoError(f.j.Bind(ctx, run, string(run), must(f.j.Run(ctx, run)).Execution))
	f.Empty(must(f.j.Unbound(ctx)))
}

// worked returns a closed run with a finished step "done", and a step "open" with a call and a decision.
func (f *fixture) worked(status o.Status, capture bool) o.RunID {
	asked := admission(journal.Claim{})
	asked.Capture = capture
	run := must(f.j.Admit(f.t.Context(), asked)).ID
	f.NoError(f.settle(f.begin(run, "done")))
	a := f.begin(run, "open")
	must(f.decide(f.ask(a, o.RequestCall), o.VerdictApproved))
	f.NoError(f.intend(a, 0, 0, ""))
	f.NoError(f.j.Steer(f.t.Context(), run, marker))
	f.NoError(f.finish(run, status))
	return run
}

func inherits(f *fixture) {
	ctx, old := f.t.Context(), f.worked(o.Failed, false)
	inheritance := &journal.Inheritance{From: old, Finished: []string{"done"}, Unfinished: must(f.j.Entries(ctx, old, "open"))}
	f.oneWins(race(func(int) error {
		asked := admission(journal.Claim{})
		asked.Inherit = inheritance
		_, err := f.j.Admit(ctx, asked)
		return err
	}))
	f.Equal(1, must(f.j.Backlog(ctx)).Running)
	next := must(f.j.Run(ctx, old)).Successor
	f.NoError(f.j.Forget(ctx, old))

	f.Equal(ended(o.Completed), must(f.j.Outcome(ctx, next, "done")))
	a := f.begin(next, "open")
	intent := a.Entry(journal.Key{Place: "open", Kind: journal.KindIntent})
	var text string
	f.NoError(intent.Decode(&text))
	f.Equal(marker, text)
	f.True(intent.Inherited())
	f.Empty(a.AskedAt("open"))
}

func retains(f *fixture) {
	ctx := f.t.Context()
	open, completed, captured, failed := f.admit(), f.worked(o.Completed, false), f.worked(o.Completed, true), f.worked(o.Failed, false)
	transcripts := func(run o.RunID) int { return len(must(f.j.Entries(ctx, run, ""))) }
	f.Equal([]int{0, 1, 1}, []int{transcripts(completed), transcripts(captured), transcripts(failed)})
	past, now := time.Now().Add(-time.Hour), time.Now()
	f.Zero(must(f.j.Sweep(ctx, journal.Cutoffs{Transcripts: past, Content: past, Tombstones: past})))

	f.Equal(2, must(f.j.Sweep(ctx, journal.Cutoffs{Transcripts: now})))
	f.Zero(transcripts(failed))
	f.Equal(ended(o.Completed), must(f.j.Outcome(ctx, failed, "done")))

	everything := journal.Cutoffs{Transcripts: now, Content: now, Tombstones: now}
	f.Equal(3, must(f.j.Sweep(ctx, everything)))
	_, err := f.j.Outcome(ctx, failed, "done")
	f.code(o.CodeErased, err)
	f.Equal(o.Completed, f.begin(failed, "done").Settled.Status, "a tombstone answers a reset")

	f.NoError(f.j.Delivered(ctx, must(f.j.Pending(ctx, "", 100))))
	f.Equal(3, must(f.j.Sweep(ctx, everything)), "a tombstone goes once its provenance has")
	_, err = f.j.Run(ctx, failed)
	f.code(o.CodeNotFound, err)

	f.code(o.CodeConflict, f.j.Forget(ctx, open))
	f.NoError(f.j.Content(ctx, open, new(string)))
}

func sealsContent(f *fixture) {
	ctx, run, db := f.t.Context(), f.worked(o.Failed, false), f.database()
	for _, table := range []string{"runs", "admissions", "steps", "entries", "requests", "records"} {
		rows := must(db.Query("SELECT * FROM " + table))
		values, seen := make([]any, len(must(rows.Columns()))), ""
		for i := range values {
			values[i] = new([]byte)
		}
		for rows.Next() {
			f.NoError(rows.Scan(values...))
			for _, value := range values {
				seen += string(*value.(*[]byte))
			}
		}
		f.Contains(seen, string(run))
		f.NotContains(seen, marker, table)
	}
	must(db.Exec(`UPDATE entries SET n = 1`))
	f.Error(must(f.j.Entries(ctx, run, "open"))[0].Decode(new(string)), "an entry that was moved does not open")
}

func rotatesKeys(f *fixture) {
	ctx, claim, newer := f.t.Context(), journal.Claim{Key: "k"}, seal.GenerateKey()
	run, id := must(f.j.Admit(ctx, admission(claim))).ID, must(f.j.ID(ctx))
	f.ErrorContains(f.reopen(newer), "another deployment key")

	f.NoError(f.reopen(newer, f.secret))
	f.NoError(f.j.Reseal(ctx))
	f.NoError(f.j.Content(ctx, run, new(string)))
	f.Equal(run, must(f.j.Claimed(ctx, claim)).ID)
	f.ErrorContains(f.reopen(newer), "still holds content")

	f.NoError(f.finish(run, o.Failed))
	f.NoError(f.j.Forget(ctx, run))
	f.NoError(f.reopen(newer))
	f.Equal(id, must(f.j.ID(ctx)))
}

func lists(f *fixture) {
	ctx := f.t.Context()
	var want, runs, asking []o.RunID
	for range 5 {
		want = append(want, f.ask(f.begin(f.admit(), "s"), o.RequestGate).RunID)
	}
	for filter, more := (o.RunFilter{Limit: 2}), true; more; more = filter.Cursor != "" {
		page, next, err := f.j.Runs(ctx, filter, &journal.Audience{Owner: "user:bob", Names: []string{"w*"}})
		f.NoError(err)
		for _, run := range page {
			runs = append(runs, run.ID)
		}
		filter.Cursor = next
	}
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := f.j.OpenRequests(ctx, "", cursor, 2)
		f.NoError(err)
		for _, request := range page {
			asking = append(asking, request.RunID)
		}
		cursor = next
	}
	slices.Reverse(runs)
	f.Equal(want, runs)
	f.Equal(want, asking)
	oldest, _, err := f.j.Lags(ctx)
	f.NoError(err)
	f.Positive(oldest)
}

func leasesNotices(f *fixture) {
	ctx := f.t.Context()
	f.j.KeepNotices()
	f.ask(f.begin(f.admit(), "s"), o.RequestGate)
	var claims atomic.Int32
	var notice journal.ClaimedNotice
	f.Empty(race(func(int) error {
		claimed, err := f.j.ClaimNotices(ctx, time.Hour, 10)
		if len(claimed) > 0 && claims.Add(1) == 1 {
			notice = claimed[0]
		}
		return err
	}))
	f.EqualValues(1, claims.Load())
	f.NoError(f.j.DeferNotice(ctx, notice.ID, time.Now()))
	f.Equal(2, must(f.j.ClaimNotices(ctx, time.Hour, 10))[0].Tries)
	f.NoError(f.j.DropNotice(ctx, notice.ID))
	f.Zero(must(f.j.Backlog(ctx)).Notices)
}
