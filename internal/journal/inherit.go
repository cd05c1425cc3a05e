package journal

import (
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Inheritance is what a retry takes over from a closed run. Requests are never among it.
type Inheritance struct {
	From ontology.RunID
	// Finished steps keep their outcomes.
	Finished []string
	// Unfinished steps go on from these entries of theirs.
	Unfinished []*Entry
}

func (j *Journal) inherit(q querier, id ontology.RunID, box *seal.Box, from *Inheritance) error {
	old, err := one(q, scanRun, `SELECT `+runColumns+` FROM runs WHERE id = $1`+j.db.forUpdate(), from.From)
	if err != nil {
		return noSuchRun(from.From, err)
	}
	if old.Successor != "" {
		return ontology.Failf(ontology.CodeConflict, "%s was already retried, as %s", old.ID, old.Successor)
	}
	if _, err := q.exec(`UPDATE runs SET successor = $2 WHERE id = $1`, old.ID, id); err != nil {
		return err
	}
	oldBox, err := j.box(q, old.ID)
	if err != nil {
		return err
	}
	for _, step := range from.Finished {
		outcome, err := readOutcome(q, oldBox, old.ID, step)
		if err != nil {
			return err
		}
		if err := sealOutcome(box, step, outcome).write(q, id); err != nil {
			return err
		}
	}
	for _, entry := range from.Unfinished {
		plain, err := entry.box.Open(entry.place(), entry.sealed)
		if err != nil {
			return err
		}
		copied := newEntry(box, entry.Step, entry.Key, plain)
		copied.version, copied.Position = entry.version, entry.Position-old.Position-1
		if _, err := copied.insert(q, id); err != nil {
			return err
		}
		// A step that has a row resumes from its entries. 'pending' keeps it out of the way until it is scheduled.
		if _, err := q.exec(`INSERT INTO steps (run_id, step, status, started_at) VALUES ($1, $2, 'pending', $3) ON CONFLICT DO NOTHING`,
			id, entry.Step, toMicros(time.Now())); err != nil {
			return err
		}
	}
	return nil
}
