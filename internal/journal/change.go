package journal

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tidemark-run/tidemark/ontology"
)

// Tally is the part of a run that its changes move.
type Tally struct {
	Status ontology.Status
	// Position grows with every change, so a journal that is behind can be told.
	Position int64
	Calls    int
	Steers   int
	Usage    ontology.Usage
}

// change is a transaction that holds one run.
type change struct {
	querier
	run ontology.RunID
	Tally
}

// next claims a position.
func (c *change) next() int64 {
	c.Position++
	return c.Position
}

// resume ends the run's wait, if it was waiting.
func (c *change) resume() {
	if c.Status == ontology.Waiting {
		c.Status = ontology.Running
	}
}

func scanTally(rows *sql.Rows) (t Tally, err error) {
	err = rows.Scan(&t.Status, &t.Position, &t.Calls, &t.Steers, &t.Usage.InputTokens, &t.Usage.OutputTokens)
	return t, err
}

const tallyQuery = `SELECT status, position, calls, steers, input_tokens, output_tokens FROM runs WHERE id = $1`

// Tally reads a run's status and counters.
func (j *Journal) Tally(ctx context.Context, id ontology.RunID) (Tally, error) {
	tally, err := one(j.db.reader(ctx), scanTally, tallyQuery, id)
	return tally, noSuchRun(id, err)
}

// change runs fn with the run held, saves the tally that it leaves, and wakes
// the run's watchers if its status moved.
func (j *Journal) change(ctx context.Context, id ontology.RunID, fn func(*change) error) (Tally, error) {
	return j.changeBy(ctx, j.db.write, id, fn)
}

func (j *Journal) changeBy(ctx context.Context, write func(context.Context, func(querier) error) error, id ontology.RunID, fn func(*change) error) (Tally, error) {
	var before, after Tally
	err := write(ctx, func(q querier) (err error) {
		if before, err = one(q, scanTally, tallyQuery+j.db.forUpdate(), id); err != nil {
			return noSuchRun(id, err)
		}
		c := &change{querier: q, run: id, Tally: before}
		if err := fn(c); err != nil {
			return err
		}
		if after = c.Tally; after == before {
			return nil
		}
		if after.Status != before.Status {
			// Apart from the counters, so that an append rewrites no index.
			if _, err := q.exec(`UPDATE runs SET status = $2 WHERE id = $1`, id, after.Status); err != nil {
				return err
			}
		}
		_, err = q.exec(`UPDATE runs SET position = $2, calls = $3, steers = $4, input_tokens = $5, output_tokens = $6 WHERE id = $1`,
			id, after.Position, after.Calls, after.Steers, after.Usage.InputTokens, after.Usage.OutputTokens)
		return err
	})
	if err == nil && after.Status != before.Status {
		j.watchers.notify(id, after.Status)
	}
	return after, err
}

func noSuchRun(id ontology.RunID, err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return NoSuchRun(id)
	}
	return err
}

// NoSuchRun is the refusal for a run that does not exist, or that its caller may not know of.
func NoSuchRun(id ontology.RunID) error {
	return ontology.Failf(ontology.CodeNotFound, "there is no run %s", id)
}
