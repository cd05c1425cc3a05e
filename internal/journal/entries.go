package journal

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// entryVersion is the format of the entries that this code writes.
const entryVersion = 1

// Kind is what an entry records.
type Kind string

// The journal itself gives meaning only to intents, results and steering.
const (
	KindPrompt  Kind = "prompt"
	KindTurn    Kind = "turn"
	KindIntent  Kind = "intent"
	KindUnsent  Kind = "unsent"
	KindResult  Kind = "result"
	KindFailure Kind = "failure"
	KindOutcome Kind = "outcome"
	kindSteer   Kind = "steer"
)

// Key names an entry within a step. Each key is written at most once.
type Key struct {
	// Place is the step's id, followed by where inside the step.
	Place string
	Kind  Kind
	// N numbers a place's turns or calls, and Try a call's intents.
	N, Try int
}

// Entry is one sealed fact of a step.
type Entry struct {
	Key
	Step string
	// Position orders a run's entries. It is negative for those inherited from an earlier run.
	Position int64

	version int
	sealed  []byte
	box     *seal.Box
}

func (e *Entry) place() string {
	return fmt.Sprintf("entry\x00%s\x00%s\x00%s\x00%d\x00%d", e.Step, e.Place, e.Kind, e.N, e.Try)
}

func newEntry(box *seal.Box, step string, key Key, plain []byte) *Entry {
	e := &Entry{Key: key, Step: step, version: entryVersion, box: box}
	e.sealed = box.Seal(e.place(), plain)
	return e
}

// Inherited reports whether the entry was written by the run that this one retries.
func (e *Entry) Inherited() bool { return e.Position < 0 }

// Decode opens the entry.
func (e *Entry) Decode(into any) error {
	if e.version > entryVersion {
		return fmt.Errorf("a newer Tidemark wrote step %s, in format %d: upgrade this worker", e.Step, e.version)
	}
	return openJSON(e.box, e.place(), e.sealed, into)
}

func (e *Entry) insert(q querier, id ontology.RunID) (inserted bool, err error) {
	rows, err := q.exec(`INSERT INTO entries (run_id, step, place, kind, n, try, position, version, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
		id, e.Step, e.Place, e.Kind, e.N, e.Try, e.Position, e.version, e.sealed)
	return rows > 0, err
}

// readEntries returns a run's entries that meet a condition, in order.
func readEntries(q querier, box *seal.Box, condition string, args ...any) ([]*Entry, error) {
	return all(q, func(rows *sql.Rows) (*Entry, error) {
		e := &Entry{box: box}
		return e, rows.Scan(&e.Step, &e.Place, &e.Kind, &e.N, &e.Try, &e.Position, &e.version, &e.sealed)
	}, `SELECT step, place, kind, n, try, position, version, sealed FROM entries WHERE run_id = $1`+condition+` ORDER BY position`, args...)
}

// Entries returns one step's entries in order or, for step "", every step's.
func (j *Journal) Entries(ctx context.Context, id ontology.RunID, step string) ([]*Entry, error) {
	q := j.db.reader(ctx)
	box, err := j.box(q, id)
	if err != nil {
		return nil, err
	}
	if step == "" {
		return readEntries(q, box, ` AND step <> ''`, id)
	}
	return readEntries(q, box, ` AND step = $2`, id, step)
}

func hasResult(q querier, id ontology.RunID, step, place string, n int) (bool, error) {
	return exists(q, `SELECT 1 FROM entries WHERE run_id = $1 AND step = $2 AND place = $3 AND kind = 'result' AND n = $4`, id, step, place, n)
}

// Steer leaves a message for the next turn of the run's agents.
func (j *Journal) Steer(ctx context.Context, id ontology.RunID, text string) error {
	_, err := j.change(ctx, id, func(c *change) error {
		if c.Status.Settled() {
			return ontology.Failf(ontology.CodeConflict, "%s is %s: there is no agent to steer", id, c.Status)
		}
		box, err := j.box(c, id)
		if err != nil {
			return err
		}
		entry := newEntry(box, "", Key{Kind: kindSteer, N: c.Steers}, ontology.JSON(text))
		entry.Position = c.next()
		c.Steers++
		_, err = entry.insert(c, id)
		return err
	})
	return err
}

// Steering returns the run's steering messages after the first heard ones.
func (a *Attempt) Steering(ctx context.Context, heard int) ([]string, error) {
	entries, err := readEntries(a.j.db.reader(ctx), a.box, ` AND step = '' AND n >= $2`, a.Run, heard)
	messages := make([]string, len(entries))
	for i, entry := range entries {
		if err == nil {
			err = entry.Decode(&messages[i])
		}
	}
	return messages, err
}
