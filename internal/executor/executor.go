// Package executor is the one way a plan runs: it admits a run, takes one of its
// steps as far as it can go, and closes it. Temporal decides when; this package
// knows nothing of Temporal.
package executor

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/sync/singleflight"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// Parts is what an Executor works with.
type Parts struct {
	Keys    *seal.Keyring
	Journal *journal.Journal
	Planner *plan.Planner
	Policy  *policy.Policy
	Models  agent.Models
	Fleet   *tools.Fleet
	Log     *slog.Logger
	// Wake tells a workflow that its waiting step can go on. If it fails, the janitor does.
	Wake func(ctx context.Context, workflowID, step string)
	// SkipWaits makes back-offs pass at once, for offline tests.
	SkipWaits bool
	// Now is the clock by which gates expire. Nil is time.Now.
	Now func() time.Time
}

// Executor is safe for concurrent use.
type Executor struct {
	Parts
	agents *agent.Runtime

	runs    *expirable.LRU[ontology.RunID, *run]
	loading singleflight.Group

	// open ends when the worker drains.
	open  context.Context
	drain context.CancelFunc
}

// New returns an executor. It does no I/O.
func New(parts Parts) *Executor {
	if parts.Now == nil {
		parts.Now = time.Now
	}
	e := &Executor{
		Parts:  parts,
		agents: &agent.Runtime{Models: parts.Models, Fleet: parts.Fleet, Policy: parts.Policy, Log: parts.Log, Wake: parts.Wake, SkipWaits: parts.SkipWaits},
		runs:   expirable.NewLRU[ontology.RunID, *run](1024, nil, 10*time.Minute),
	}
	e.open, e.drain = context.WithCancel(context.Background())
	return e
}

// Drain lets nothing new start. Steps finish the calls that they have sent, and then step down with ErrDraining.
func (e *Executor) Drain() { e.drain() }

// content is what admit seals.
type content struct {
	Plan      *plan.Plan                 `json:"plan"`
	Request   ontology.RunRequest        `json:"request"`
	Inputs    map[string]json.RawMessage `json:"inputs,omitempty"`
	Principal ontology.Principal         `json:"principal"`
}

// run is what never changes about an open run, ready for its steps.
type run struct {
	content
	id         ontology.RunID
	workflowID string
	startedAt  time.Time
	header     *journal.Header
	key        *seal.Key
	root       *frame
	journal    *journal.Journal
	// coordinator is set for a dispatch.
	coordinator *dispatch.Coordinator
}

func (e *Executor) load(ctx context.Context, id ontology.RunID) (*run, error) {
	if r, ok := e.runs.Get(id); ok {
		return r, nil
	}
	return share(ctx, &e.loading, string(id), func() (*run, error) {
		row, err := e.Journal.Run(ctx, id)
		if err != nil {
			return nil, err
		}
		header, err := e.Journal.Header(ctx, id)
		if err != nil {
			return nil, err
		}
		var sealed content
		if err := e.Journal.Content(ctx, id, &sealed); err != nil {
			return nil, err
		}
		return e.remember(row, header, sealed)
	})
}

func (e *Executor) remember(row *journal.Run, header *journal.Header, sealed content) (r *run, err error) {
	r = &run{content: sealed, id: row.ID, workflowID: row.WorkflowID, startedAt: row.CreatedAt, header: header, journal: e.Journal}
	if r.key, err = e.Keys.Find(row.KeyID); err != nil {
		return nil, err
	}
	if r.root, err = r.newFrame(sealed.Plan.Root, sealed.Inputs); err != nil {
		return nil, err
	}
	if d := sealed.Plan.Dispatch; d != nil {
		if r.coordinator, err = dispatch.NewCoordinator(d.Document, r.id); err != nil {
			return nil, err
		}
	}
	r.root.fetch = func(ctx context.Context, step string) (*journal.Outcome, error) {
		return e.Journal.Outcome(ctx, r.id, step)
	}
	if !row.Status.Settled() {
		e.runs.Add(r.id, r)
	}
	return r, nil
}

// header reads a run's header, which outlives its content.
func (e *Executor) header(ctx context.Context, id ontology.RunID) (*journal.Header, error) {
	if r, ok := e.runs.Peek(id); ok {
		return r.header, nil
	}
	return e.Journal.Header(ctx, id)
}
