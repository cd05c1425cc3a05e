package journal

import (
	"context"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Erasure says how much of a closed run is gone.
type Erasure int

// Each level includes those before it.
const (
	ErasedNothing Erasure = iota
	ErasedTranscripts
	// ErasedContent leaves a tombstone. It drops the run's salt, without which no
	// stray copy of its content can be read.
	ErasedContent
	erasedAll
)

var erasures = [...][]string{
	ErasedTranscripts: {
		`DELETE FROM entries WHERE run_id = $1`,
		`UPDATE requests SET sealed = NULL WHERE run_id = $1`,
		`UPDATE runs SET erased = 1 WHERE id = $1 AND erased < 1`,
	},
	ErasedContent: {
		`UPDATE admissions SET sealed = NULL WHERE run_id = $1`,
		`DELETE FROM ledger WHERE run_id = $1`,
		`UPDATE steps SET sealed = NULL WHERE run_id = $1`,
		`UPDATE records SET sealed = NULL WHERE run_id = $1 AND sealed IS NOT NULL`,
		`UPDATE runs SET erased = 2, salt = NULL WHERE id = $1`,
	},
	erasedAll: {
		`DELETE FROM admissions WHERE run_id = $1`,
		`DELETE FROM steps WHERE run_id = $1`,
		`DELETE FROM requests WHERE run_id = $1`,
		`DELETE FROM records WHERE run_id = $1`,
		`DELETE FROM runs WHERE id = $1`,
	},
}

func erase(q querier, id ontology.RunID, level Erasure) error {
	for _, statements := range erasures[:level+1] {
		if err := execEach(q, statements, id); err != nil {
			return err
		}
	}
	return nil
}

// Forget erases a closed run's content.
func (j *Journal) Forget(ctx context.Context, id ontology.RunID) error {
	return j.erase(ctx, id, ErasedContent)
}

func (j *Journal) erase(ctx context.Context, id ontology.RunID, level Erasure) error {
	defer j.boxes.Remove(id)
	_, err := j.change(ctx, id, func(c *change) error {
		if !c.Status.Settled() {
			return ontology.Failf(ontology.CodeConflict, "%s is still %s: cancel it first", id, c.Status)
		}
		return erase(c, id, level)
	})
	return err
}

// Cutoffs say, for each level of erasure, before when a run must have closed.
type Cutoffs struct {
	Transcripts, Content, Tombstones time.Time
}

// Sweep applies retention to closed runs, and returns how many erasures it made.
// A tombstone stays until its provenance has been delivered.
func (j *Journal) Sweep(ctx context.Context, cutoffs Cutoffs) (swept int, err error) {
	const due = `SELECT id FROM runs WHERE erased = $1 AND closed_at BETWEEN 1 AND $2
		AND (erased < 2 OR NOT EXISTS (SELECT 1 FROM records WHERE run_id = runs.id AND state = 1)) LIMIT 500`
	for _, pass := range []struct {
		from, to Erasure
		before   time.Time
	}{
		{ErasedNothing, ErasedContent, cutoffs.Content},
		{ErasedNothing, ErasedTranscripts, cutoffs.Transcripts},
		{ErasedTranscripts, ErasedContent, cutoffs.Content},
		{ErasedContent, erasedAll, cutoffs.Tombstones},
	} {
		for more := true; more; {
			ids, err := all(j.db.reader(ctx), scanValue[ontology.RunID], due, pass.from, toMicros(pass.before))
			if err != nil {
				return swept, err
			}
			for _, id := range ids {
				if err := j.erase(ctx, id, pass.to); err != nil {
					return swept, err
				}
				swept++
			}
			if more = len(ids) > 0; ctx.Err() != nil {
				return swept, ctx.Err()
			}
		}
	}
	return swept, nil
}
