package journal

import (
	"context"
	"errors"

	"github.com/tidemark-run/tidemark/ontology"
)

// Batch is what one commit adds to a step.
type Batch struct {
	Entries []*Entry
	Usage   ontology.Usage
	// Call is the provenance of the call whose intent or result is the last entry.
	// An intent's is held back, and delivered only if no result ever replaces it.
	Call *ontology.CallRecord
	// Consume is the request whose decision the intent uses up. Restore gives one back.
	Consume, Restore string

	// numbered says that Call comes from the record of an intent, and has its sequence.
	numbered bool
}

// NewEntry seals value, as JSON, for a batch of this attempt.
func (a *Attempt) NewEntry(key Key, value any) *Entry {
	return newEntry(a.box, a.Step, key, ontology.JSON(value))
}

// Append puts a batch on disk. An intent or a result for a call that has a result fails with ErrResultExists.
func (a *Attempt) Append(ctx context.Context, b Batch) error {
	err := a.change(ctx, func(c *change) error { return a.apply(c, b) })
	if err == nil {
		a.appended(b)
	}
	return err
}

// Complete appends the result of a call that the attempt started. call has the
// sequence that Append gave its intent. Alone of all writes, it is accepted after
// the attempt has lost its step. It then withdraws the question about the call's
// outcome and returns ErrStale or ErrClosed, with wake set if the step was waiting.
// The result of a read does not wait for the disk: a power cut in that instant
// only has it read again.
func (a *Attempt) Complete(ctx context.Context, result *Entry, call *ontology.CallRecord) (wake bool, err error) {
	b := Batch{Entries: []*Entry{result}, Call: call, numbered: true}
	var lost error
	err = a.write(ctx, call.Write, func(c *change) error {
		if lost = a.fence(c); lost == nil {
			return a.apply(c, b)
		} else if !errors.Is(lost, ErrStale) && !errors.Is(lost, ErrClosed) {
			return lost
		}
		kept, err := exists(c, `SELECT 1 FROM runs WHERE id = $1 AND erased = 0`, a.Run)
		if err != nil || !kept {
			return err
		}
		if err := a.apply(c, b); err != nil {
			return err
		}
		withdrawn, err := c.exec(`UPDATE requests SET status = 'withdrawn' WHERE run_id = $1 AND step = $2 AND place = $3 AND n = $4 AND status = 'pending'`,
			a.Run, a.Step, result.Place, result.N)
		if withdrawn > 0 {
			wake, err = c.wake(a.Step)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	a.appended(b)
	return wake, lost
}

func (a *Attempt) apply(c *change, b Batch) error {
	c.Usage = c.Usage.Plus(b.Usage)
	for _, entry := range b.Entries {
		if err := a.add(c, entry); err != nil {
			return err
		}
	}
	if b.Consume != "" {
		consumed, err := c.exec(`UPDATE requests SET consumed = TRUE WHERE id = $1 AND run_id = $2 AND status IN ('approved', 'again') AND NOT consumed`, b.Consume, a.Run)
		if err != nil {
			return err
		}
		if consumed == 0 {
			return errors.New("the decision that this call rests on has been used")
		}
	}
	if b.Restore != "" {
		if _, err := c.exec(`UPDATE requests SET consumed = FALSE WHERE id = $1 AND run_id = $2`, b.Restore, a.Run); err != nil {
			return err
		}
	}
	if b.Call == nil {
		return nil
	}
	last := b.Entries[len(b.Entries)-1]
	if last.Kind == KindIntent && b.Call.Tier == ontology.TierNotify {
		if err := a.j.announce(c, ontology.Notice{Event: ontology.EventToolCall, Step: last.Place, Tool: b.Call.Server + "/" + b.Call.Tool}); err != nil {
			return err
		}
	}
	return c.recordCall(last, b.Call, b.numbered)
}

func (a *Attempt) add(c *change, entry *Entry) error {
	if entry.Kind == KindIntent && entry.Try > 0 {
		if done, err := hasResult(c, a.Run, a.Step, entry.Place, entry.N); err != nil {
			return err
		} else if done {
			return ErrResultExists
		}
	}
	entry.Position = c.next()
	switch inserted, err := entry.insert(c, a.Run); {
	case inserted || err != nil:
		return err
	case entry.Kind == KindResult:
		return ErrResultExists
	default:
		return errors.New("the journal already holds this " + string(entry.Kind))
	}
}

func (a *Attempt) appended(b Batch) {
	a.remember(b.Entries)
	if b.Call != nil && b.Entries[len(b.Entries)-1].Kind == KindResult && b.Call.Sequence < ontology.MaxEnvelopeCalls {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.calls = append(a.calls, b.Call.Summary())
	}
}
