package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// site is a place in a step, with what its expressions see there. A step unfolds
// into items, an item into iterations, and an iteration into tries of its body.
type site struct {
	*agent.Place
	attempt *attempt
	frame   *frame
	spec    *plan.Step
	binding plan.Binding
	scope   expr.Scope
	// granted is the decision on a whole batch that covers the site's call, while its tool has this digest.
	granted       *journal.Request
	grantedDigest string
	// asked is the prompt of the site's agent, once it is made.
	asked string
}

// work ends a site: with an outcome, a Failure, a Pause, or an error that interrupts the attempt.
type work func(context.Context) (*journal.Outcome, error)

// site returns the site of a frame's step.
func (a *attempt) site(f *frame, index int, around *agent.Meter) *site {
	spec := f.program.Steps[index]
	id := spec.Source.ID
	s := &site{attempt: a, frame: f, spec: spec, binding: f.Bindings[id]}
	timeout := s.binding.Timeout
	if spec.ForEach != nil {
		timeout = 0 // each item has its own
	}
	s.Place = &agent.Place{
		Step: a.Step, Name: f.prefix + id, Workflow: f.Definition.Name, StepID: id,
		Meter: around.Inner(id, s.binding.Budget.Tokens, timeout.Std()),
	}
	return s
}

// inner returns a site within this one.
func (s *site) inner(suffix string, timeout ontology.Duration) *site {
	inner := *s
	inner.Place = &agent.Place{
		Step: s.Step, Name: s.Name + suffix, Workflow: s.Workflow, StepID: s.StepID, Meter: s.Meter.Inner(suffix, 0, timeout.Std()),
	}
	return &inner
}

// step is the whole of a step's work.
func (s *site) step(ctx context.Context) (_ *journal.Outcome, err error) {
	if s.scope, err = s.frame.scope(ctx, s.spec.Reads); err != nil {
		return nil, err
	}
	if s.spec.When != nil {
		if wanted, err := s.spec.When.Bool(&s.scope); err != nil || !wanted {
			return &journal.Outcome{Status: ontology.Skipped}, under("when", err)
		}
	}
	if s.spec.ForEach != nil {
		return s.items(ctx)
	}
	return s.heeded(s.iterations(ctx))
}

// iterations repeats the body until the step's `until` holds.
func (s *site) iterations(ctx context.Context) (*journal.Outcome, error) {
	if s.spec.Until == nil {
		return s.tries(ctx)
	}
	limit := cmp.Or(s.spec.Source.MaxIterations, ontology.DefaultMaxIterations)
	var previous *expr.Value
	for n := 1; n <= limit; n++ {
		turn := s.inner(fmt.Sprintf("#%d", n), 0)
		turn.scope.Previous, turn.scope.Iteration = previous, n
		outcome, err := turn.remembered(ctx, turn.tries)
		if err != nil || outcome.Status != ontology.Completed {
			return outcome, err
		}
		previous = valueOf(outcome.Output)
		turn.scope.Steps = maps.Clone(s.scope.Steps)
		turn.scope.Steps[s.StepID] = expr.Step{Status: outcome.Status, Output: previous}
		if done, err := s.spec.Until.Bool(&turn.scope); err != nil || done {
			return outcome, under("until", err)
		}
	}
	return nil, ontology.Failf(ontology.CodeIterationLimit, "until was still false after max_iterations (%d)", limit)
}

// kept is the outcome of a place inside a step.
type kept struct {
	journal.Outcome
	Spent agent.Spent `json:"spent,omitzero"`
}

// remembered does a site's work once. A failure that nothing tolerates is not
// kept, so that a retry goes on from inside the site.
func (s *site) remembered(ctx context.Context, do work) (*journal.Outcome, error) {
	key := s.outcomeKey()
	if entry := s.Attempt.Entry(key); entry != nil {
		var earlier kept
		err := entry.Decode(&earlier)
		if !entry.Inherited() {
			s.Meter.Reach(earlier.Spent)
		}
		return &earlier.Outcome, err
	}
	outcome, err := s.conclude(ctx, do)
	if err != nil {
		return nil, err
	}
	var last journal.Batch
	if (outcome.Status.Succeeded() || s.tolerant()) && !s.evident(outcome) {
		last.Entries = append(last.Entries, s.Attempt.NewEntry(key, kept{*outcome, s.Meter.Spent()}))
	}
	return outcome, s.Commit(ctx, last)
}

// evident reports whether an outcome is just the result of an item's one call.
// That is in the journal already, and keeping it twice would cost each item a sync.
func (s *site) evident(outcome *journal.Outcome) bool {
	return outcome.Status == ontology.Completed && s.binding.Tool != "" && s.scope.Item != nil && s.spec.Until == nil
}

func (s *site) outcomeKey() journal.Key { return journal.Key{Place: s.Name, Kind: journal.KindOutcome} }

func (s *site) tolerant() bool { return s.spec.Source.OnFailure == ontology.Continue }

// conclude does work, and turns the site's own failure into an outcome. Before a
// pause or an interruption it saves what the site holds.
func (s *site) conclude(ctx context.Context, do work) (*journal.Outcome, error) {
	outcome, err := do(ctx)
	if err == nil {
		return outcome, nil
	}
	if failure, ok := errors.AsType[*ontology.Failure](err); ok && ctx.Err() == nil {
		return s.failed(failure), nil
	}
	return nil, cmp.Or(s.Commit(ctx, journal.Batch{}), ctx.Err(), err)
}

func (s *site) failed(failure *ontology.Failure) *journal.Outcome {
	outcome := &journal.Outcome{Status: ontology.Failed, Failure: &ontology.Failure{Code: failure.Code, Message: failure.Message, Step: s.Name}}
	if failure.Code == ontology.CodeRejected {
		outcome.Status = ontology.Rejected
	}
	return outcome
}

// under says in a failure which key of the definition caused it.
func under(key string, err error) error {
	if failure, ok := errors.AsType[*ontology.Failure](err); ok {
		return ontology.Failf(failure.Code, "%s: %s", key, failure.Message)
	}
	return err
}
