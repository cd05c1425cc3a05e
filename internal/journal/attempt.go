package journal

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Attempt is one go at a step. It holds the step's epoch: once a later attempt
// has begun, or the run has closed, its writes fail. It is safe for concurrent use.
type Attempt struct {
	Run  ontology.RunID
	Step string
	// Settled is the step's state if it had ended before this attempt, which then cannot write.
	Settled *Step
	// Crashes counts the attempts in a row that died without adding to the journal.
	Crashes   int
	StartedAt time.Time

	j     *Journal
	box   *seal.Box
	epoch int64

	mu       sync.Mutex
	tally    Tally
	synced   int64
	places   map[string]map[Key]*Entry
	requests map[string]*Request
	// asked holds the ids of each place's requests.
	asked map[string][]string
	calls []ontology.CallSummary
}

type stepRow struct {
	status                   ontology.Status
	notice                   ontology.Code
	epoch, crashes, progress int64
	started                  micros
}

// Begin starts an attempt and fences off those before it. seen is the last
// position that the caller knows of: a journal behind it is refused.
func (j *Journal) Begin(ctx context.Context, id ontology.RunID, step string, seen int64) (*Attempt, error) {
	a := &Attempt{Run: id, Step: step, j: j, synced: seen, places: map[string]map[Key]*Entry{}, requests: map[string]*Request{}, asked: map[string][]string{}}
	var resumed bool
	tally, err := j.changeBy(ctx, j.db.writeSoon, id, func(c *change) (err error) {
		if c.Position < seen {
			return Behind(id)
		}
		resumed, err = a.begin(c)
		return err
	})
	if ontology.CodeOf(err) == ontology.CodeNotFound {
		return nil, Behind(id)
	}
	if a.tally = tally; err != nil {
		return a, err
	}
	if a.Settled != nil {
		// Temporal will hear this position, which another step's unsynced commit may have reached.
		return a, j.db.write(ctx, func(querier) error { return nil })
	}
	q := j.db.reader(ctx)
	if a.box, err = j.box(q, id); err != nil || !resumed {
		return a, err
	}
	entries, err := readEntries(q, a.box, ` AND step = $2`, id, step)
	if err != nil {
		return nil, err
	}
	a.remember(entries)
	return a, a.Reload(ctx)
}

// Behind refuses a journal that holds less of a run than its workflow has seen.
func Behind(id ontology.RunID) error {
	return ontology.Failf(ontology.CodeJournalBehind,
		"the journal holds less of %s than Temporal has seen: it was restored from an older backup, or this worker uses another journal", id)
}

func (a *Attempt) begin(c *change) (resumed bool, err error) {
	row, err := one(c, func(rows *sql.Rows) (r stepRow, err error) {
		err = rows.Scan(&r.status, &r.notice, &r.epoch, &r.crashes, &r.progress, &r.started)
		return r, err
	}, `SELECT status, notice, epoch, crashes, progress, started_at FROM steps WHERE run_id = $1 AND step = $2`, a.Run, a.Step)
	resumed = err == nil
	switch {
	case errors.Is(err, sql.ErrNoRows):
		row.started = toMicros(time.Now())
	case err != nil:
		return false, err
	case row.status.Settled():
		settled, err := one(c, scanStep, stepQuery+` AND step = $2`, a.Run, a.Step)
		a.Settled = &settled
		return false, err
	}
	if c.Status.Settled() {
		return false, ErrClosed
	}
	if resumed {
		progress, err := one(c, scanValue[int64], `SELECT COUNT(*) FROM entries WHERE run_id = $1 AND step = $2 AND kind NOT IN ('intent', 'unsent')`, a.Run, a.Step)
		if err != nil {
			return false, err
		}
		if progress > row.progress || row.status != ontology.Running {
			row.crashes, row.progress = 0, progress
		} else if row.notice == "" { // an attempt that was waiting out an outage could not have made progress
			row.crashes++
		}
	}
	a.epoch, a.Crashes, a.StartedAt = row.epoch+1, int(row.crashes), row.started.time()
	c.resume()
	c.next()
	_, err = c.exec(`INSERT INTO steps (run_id, step, status, epoch, crashes, progress, started_at) VALUES ($1, $2, 'running', $3, $4, $5, $6)
		ON CONFLICT (run_id, step) DO UPDATE SET status = 'running', notice = '', epoch = excluded.epoch, crashes = excluded.crashes, progress = excluded.progress`,
		a.Run, a.Step, a.epoch, row.crashes, row.progress, row.started)
	return resumed, err
}

// fence fails unless the attempt still owns its step.
func (a *Attempt) fence(c *change) error {
	if c.Status.Settled() {
		return ErrClosed
	}
	owns, err := exists(c, `SELECT 1 FROM steps WHERE run_id = $1 AND step = $2 AND epoch = $3 AND status = 'running'`, a.Run, a.Step, a.epoch)
	if err == nil && !owns {
		return ErrStale
	}
	return err
}

// change runs fn if the attempt still owns its step.
func (a *Attempt) change(ctx context.Context, fn func(*change) error) error {
	return a.write(ctx, true, func(c *change) error {
		if err := a.fence(c); err != nil {
			return err
		}
		return fn(c)
	})
}

// write changes the run and notes its tally. Without sync, it does not wait for the disk.
func (a *Attempt) write(ctx context.Context, sync bool, fn func(*change) error) error {
	write := a.j.db.writeSoon
	if sync {
		write = a.j.db.write
	}
	tally, err := a.j.changeBy(ctx, write, a.Run, fn)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if tally.Position > a.tally.Position {
		a.tally = tally
	}
	if sync {
		a.synced = max(a.synced, tally.Position)
	}
	return nil
}

// Synced is the latest position that the attempt knows to be on disk.
func (a *Attempt) Synced() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.synced
}

// Tally is the run's, as of the attempt's latest write.
func (a *Attempt) Tally() Tally {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tally
}

// Calls lists those of the attempt's finished calls that an envelope has room for.
func (a *Attempt) Calls() []ontology.CallSummary {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls
}

// remember keeps entries for replay. A place's outcome stands for all else in it.
func (a *Attempt) remember(entries []*Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, entry := range entries {
		if a.places[entry.Place] == nil || entry.Kind == KindOutcome {
			a.places[entry.Place] = map[Key]*Entry{}
		}
		a.places[entry.Place][entry.Key] = entry
	}
}

// Entry returns what this attempt or an earlier one wrote under key, or nil.
func (a *Attempt) Entry(key Key) *Entry {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.places[key.Place][key]
}

// Fetch is Entry for what an earlier attempt may have written since this one began.
func (a *Attempt) Fetch(ctx context.Context, key Key) (*Entry, error) {
	entries, err := readEntries(a.j.db.reader(ctx), a.box, ` AND step = $2 AND place = $3 AND kind = $4 AND n = $5 AND try = $6`,
		a.Run, a.Step, key.Place, key.Kind, key.N, key.Try)
	a.remember(entries)
	return a.Entry(key), err
}

// Notice says in the run's status what holds the step up. The empty code clears it.
func (a *Attempt) Notice(ctx context.Context, code ontology.Code) error {
	return a.change(ctx, func(c *change) error {
		c.next()
		_, err := c.exec(`UPDATE steps SET notice = $3 WHERE run_id = $1 AND step = $2`, a.Run, a.Step, code)
		return err
	})
}

// Release ends the attempt in good order, so that it does not count as a crash.
func (a *Attempt) Release(ctx context.Context) error {
	return a.change(ctx, func(c *change) error { return a.leave(c, released) })
}

func (a *Attempt) leave(c *change, status ontology.Status) error {
	c.next()
	_, err := c.exec(`UPDATE steps SET status = $3, notice = '' WHERE run_id = $1 AND step = $2`, a.Run, a.Step, status)
	return err
}

// Settle ends the step, together with its last batch.
func (a *Attempt) Settle(ctx context.Context, last Batch, outcome *Outcome, trace *ontology.TraceRecord) error {
	sealed := sealOutcome(a.box, a.Step, outcome)
	return a.change(ctx, func(c *change) error {
		if err := a.apply(c, last); err != nil {
			return err
		}
		return c.settle(sealed, trace)
	})
}
