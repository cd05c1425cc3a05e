package journal

import (
	"context"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Finish closes a run with an outcome: its open steps are cancelled, its requests
// withdrawn and its open calls recorded as unknown. A completed run's transcripts
// are erased unless it was captured. trace describes a step that is cut short or,
// given a Step with no ID, the run. A closed run stays as it is, with ErrClosed.
func (j *Journal) Finish(ctx context.Context, id ontology.RunID, outcome *Outcome, trace func(*Run, Step) *ontology.TraceRecord) error {
	box, err := j.box(j.db.reader(ctx), id)
	if ontology.CodeOf(err) == ontology.CodeErased {
		return ErrClosed
	} else if err != nil {
		return err
	}
	own := sealOutcome(box, "", outcome)
	_, err = j.change(ctx, id, func(c *change) error {
		if c.Status.Settled() {
			return ErrClosed
		}
		run, err := findRun(c, id)
		if err != nil {
			return err
		}
		open, err := all(c, scanStep, stepQuery+` AND ended_at = 0 AND status <> 'pending'`, id)
		if err != nil {
			return err
		}
		for _, step := range open {
			if err := c.settle(sealOutcome(box, step.ID, &Outcome{Status: ontology.Cancelled}), trace(run, step)); err != nil {
				return err
			}
		}
		record := trace(run, Step{StartedAt: run.CreatedAt})
		if err := c.settle(own, record); err != nil {
			return err
		}
		c.Status = outcome.Status
		if _, err := c.exec(`UPDATE runs SET code = $2, closed_at = $3 WHERE id = $1`, id, record.Code, toMicros(time.Now())); err != nil {
			return err
		}
		if outcome.Status == ontology.Completed && !run.Capture {
			if err := erase(c, id, ErasedTranscripts); err != nil {
				return err
			}
		}
		return j.announce(c, ontology.Notice{Event: string(outcome.Status), Step: record.FailedStep, Code: record.Code})
	})
	return err
}

// settle writes a step's outcome and its trace, and lets go of all that the step left open.
func (c *change) settle(outcome sealedOutcome, trace *ontology.TraceRecord) error {
	if err := outcome.write(c, c.run); err != nil {
		return err
	}
	err := execEach(c, []string{
		`UPDATE requests SET status = 'withdrawn' WHERE run_id = $1 AND step = $2 AND status = 'pending'`,
		`UPDATE records SET state = 1 WHERE run_id = $1 AND step = $2 AND state = 0`,
	}, c.run, outcome.step)
	if err != nil {
		return err
	}
	return c.recordTrace(trace)
}
