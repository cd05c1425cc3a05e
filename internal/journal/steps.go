package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// States of an unsettled step, beside running and waiting.
const (
	// decided is a waiting step that can go on, and has yet to be scheduled again.
	decided ontology.Status = "decided"
	// released is a step whose attempt stepped down in good order.
	released ontology.Status = "released"
)

// Outcome is how a step, a place inside one, or a run ended.
type Outcome struct {
	Status   ontology.Status   `json:"status"`
	Output   json.RawMessage   `json:"output,omitempty"`
	Failure  *ontology.Failure `json:"failure,omitempty"`
	Degraded bool              `json:"degraded,omitempty"`
	// DecidedBy is the principal who decided a gate.
	DecidedBy string `json:"decided_by,omitempty"`
}

// Step is the content-free state of a step that has started. The run's own outcome has no ID.
type Step struct {
	ID     string
	Status ontology.Status
	// Ran is false for a step that was only inherited.
	Ran          bool
	Code, Notice ontology.Code
	// Culprit is where the failure arose.
	Culprit            string
	Degraded           bool
	StartedAt, EndedAt time.Time
}

const stepQuery = `SELECT step, status, epoch > 0, code, notice, culprit, degraded, started_at, ended_at FROM steps WHERE run_id = $1`

func scanStep(rows *sql.Rows) (s Step, err error) {
	var started, ended micros
	err = rows.Scan(&s.ID, &s.Status, &s.Ran, &s.Code, &s.Notice, &s.Culprit, &s.Degraded, &started, &ended)
	s.StartedAt, s.EndedAt = started.time(), ended.time()
	if s.Status == decided || s.Status == released {
		s.Status = ontology.Running
	}
	return s, err
}

// Steps returns the state of each step that has started, by id.
func (j *Journal) Steps(ctx context.Context, id ontology.RunID) (map[string]Step, error) {
	steps, err := all(j.db.reader(ctx), scanStep, stepQuery, id)
	byID := make(map[string]Step, len(steps))
	for _, step := range steps {
		byID[step.ID] = step
	}
	return byID, err
}

func outcomePlace(step string) string { return "outcome\x00" + step }

// Outcome returns how a step ended or, for step "", the run. It is nil until then.
func (j *Journal) Outcome(ctx context.Context, id ontology.RunID, step string) (*Outcome, error) {
	q := j.db.reader(ctx)
	box, err := j.box(q, id)
	if err != nil {
		return nil, err
	}
	return readOutcome(q, box, id, step)
}

func readOutcome(q querier, box *seal.Box, id ontology.RunID, step string) (*Outcome, error) {
	sealed, err := one(q, scanValue[[]byte], `SELECT sealed FROM steps WHERE run_id = $1 AND step = $2 AND ended_at > 0`, id, step)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case sealed == nil:
		return nil, erased(id)
	}
	var outcome Outcome
	return &outcome, openJSON(box, outcomePlace(step), sealed, &outcome)
}

// sealedOutcome is an outcome ready to be written, so that no transaction waits for its encryption.
type sealedOutcome struct {
	*Outcome
	step   string
	sealed []byte
}

func sealOutcome(box *seal.Box, step string, outcome *Outcome) sealedOutcome {
	return sealedOutcome{outcome, step, box.Seal(outcomePlace(step), ontology.JSON(outcome))}
}

func (o sealedOutcome) write(q querier, id ontology.RunID) error {
	var failure ontology.Failure
	if o.Failure != nil {
		failure = *o.Failure
	}
	_, err := q.exec(`INSERT INTO steps (run_id, step, status, code, culprit, degraded, started_at, ended_at, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8)
		ON CONFLICT (run_id, step) DO UPDATE SET status = excluded.status, code = excluded.code, culprit = excluded.culprit,
			degraded = excluded.degraded, notice = '', ended_at = excluded.ended_at, sealed = excluded.sealed`,
		id, o.step, o.Status, failure.Code, failure.Step, o.Degraded, toMicros(time.Now()), o.sealed)
	return err
}

// Pause marks the run as waiting, unless a step can go on after all.
func (j *Journal) Pause(ctx context.Context, id ontology.RunID) error {
	_, err := j.change(ctx, id, func(c *change) error {
		if c.Status != ontology.Running {
			return nil
		}
		busy, err := exists(c, `SELECT 1 FROM steps WHERE run_id = $1 AND ended_at = 0 AND status NOT IN ('waiting', 'pending')`, id)
		if err == nil && !busy {
			c.Status = ontology.Waiting
			c.next()
		}
		return err
	})
	return err
}

// Wakeup is a step that can go on and that its workflow may not know about.
type Wakeup struct {
	WorkflowID, Step string
}

// Wakeups lists the steps that were decided and have not been scheduled since.
func (j *Journal) Wakeups(ctx context.Context) ([]Wakeup, error) {
	return all(j.db.reader(ctx), func(rows *sql.Rows) (w Wakeup, err error) {
		err = rows.Scan(&w.WorkflowID, &w.Step)
		return w, err
	}, `SELECT (SELECT workflow_id FROM runs WHERE id = run_id), step FROM steps WHERE status = 'decided' LIMIT 1000`)
}

// wake lets a waiting step go on, and reports whether its workflow must be told.
func (c *change) wake(step string) (parked bool, err error) {
	c.resume()
	woken, err := c.exec(`UPDATE steps SET status = 'decided' WHERE run_id = $1 AND step = $2 AND status IN ('waiting', 'decided')`, c.run, step)
	return woken > 0, err
}
