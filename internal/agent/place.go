package agent

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// Place is one conversation, call or gate within a step: the step itself, one
// item, one iteration, or a step of a sub-workflow.
type Place struct {
	*Step
	// Name is the step's id, followed by where inside it.
	Name string
	// Workflow and StepID are those of the definition that the place comes from, as the policy sees them.
	Workflow, StepID string
	Meter            *Meter
	// Confine, if set, judges each call to a writing tool that the policy lets by. An error
	// denies the call. One whose paths it has not all seen needs approval, whatever the policy allows.
	Confine func(tool *tools.Tool, arguments json.RawMessage) (seen bool, err error)
	// Failures counts the real failures that the place has had in this run.
	Failures int

	mu sync.Mutex
	// held are entries that ride on the place's next commit.
	held journal.Batch
}

func (p *Place) key(kind journal.Kind, n, try int) journal.Key {
	return journal.Key{Place: p.Name, Kind: kind, N: n, Try: try}
}

// load decodes one of the place's entries. The entry is nil if there is none.
func load[T any](p *Place, kind journal.Kind, n, try int) (value T, entry *journal.Entry, err error) {
	if entry = p.Attempt.Entry(p.key(kind, n, try)); entry != nil {
		err = entry.Decode(&value)
	}
	return value, entry, err
}

// hold adds an entry to the place's next commit.
func (p *Place) hold(kind journal.Kind, n int, value any, usage ontology.Usage) {
	entry := p.Attempt.NewEntry(p.key(kind, n, 0), value)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held.Entries = append(p.held.Entries, entry)
	p.held.Usage = p.held.Usage.Plus(usage)
}

// Commit puts the held entries on disk, followed by those of b.
func (p *Place) Commit(ctx context.Context, b journal.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.Entries, b.Usage = append(p.held.Entries, b.Entries...), p.held.Usage; len(b.Entries) == 0 {
		return nil
	}
	err := p.Attempt.Append(ctx, b)
	if err == nil {
		p.held = journal.Batch{}
	}
	return err
}

// Take hands the held entries to a caller who commits them.
func (p *Place) Take() journal.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held
	p.held = journal.Batch{}
	return held
}

// tokens is what the whole run has used, as far as the place knows.
func (p *Place) tokens() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.Attempt.Tally().Usage.Plus(p.held.Usage).Total()
}

// Ask opens the request that parts identify within this run and place, or returns
// it as it stands. Any change to a part makes a new request.
func (p *Place) Ask(ctx context.Context, request journal.Request, parts ...string) (*journal.Request, error) {
	request.ApprovalID, request.Step, request.Workflow = p.requestID(request.Kind, parts...), p.Name, p.Workflow
	if err := p.Commit(ctx, journal.Batch{}); err != nil {
		return nil, err
	}
	return p.Attempt.Ask(ctx, request)
}

func (p *Place) requestID(kind ontology.RequestKind, parts ...string) string {
	return "action_approval:" + p.Key.MAC("request", append([]string{string(p.Attempt.Run), p.Name, string(kind)}, parts...)...)[:32]
}
