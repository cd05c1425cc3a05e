// Package agent is the one model-and-tools loop. It writes each turn and call to
// the journal, and after a crash or a pause it replays them and goes on.
//
//	ask the model → append reply → per call: check scope, schema, policy → append intent → call → append result
//
// Its functions end with a result, a *Pause, an *ontology.Failure that is the
// step's own, or any other error, which interrupts the attempt and settles nothing.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// Models answers an agent's turns: a *model.Router or, in an offline test, a script.
type Models interface {
	Chat(ctx context.Context, request model.Request) (model.Reply, error)
	Window(ctx context.Context, route string) int
}

// Runtime is what all of a worker's steps share.
type Runtime struct {
	Models Models
	Fleet  *tools.Fleet
	Policy *policy.Policy
	Log    *slog.Logger
	// Wake tells a workflow that its waiting step can go on. If it fails, the janitor does.
	Wake func(ctx context.Context, workflowID, step string)
	// SkipWaits makes back-offs and deadlines pass at once, for offline tests.
	SkipWaits bool
}

// Step is one attempt at one of a run's steps.
//
// The context that its methods take ends when nothing new may start. What has
// started goes on under Thinking and Calling.
type Step struct {
	*Runtime
	Attempt    *journal.Attempt
	Key        *seal.Key
	WorkflowID string
	Principal  ontology.Principal
	Priority   ontology.Priority
	// RunBudget bounds the whole run's tokens. Zero is no bound.
	RunBudget int64
	// Thinking bounds model requests. Calling bounds writes, and ends only when the run is closed.
	Thinking, Calling context.Context

	mu      sync.Mutex
	holdups int
}

// Pause says that a step cannot go on without decisions.
type Pause struct {
	Requests []*journal.Request
}

func (p *Pause) Error() string { return "waiting for a decision" }

// Sleep waits for d, unless nothing new may start.
func (s *Step) Sleep(ctx context.Context, d time.Duration) error {
	if s.SkipWaits {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Backoff is the wait after the nth failure in a row, from 0: half a second, doubling to 15, with jitter.
func Backoff(n int) time.Duration {
	d := min(500*time.Millisecond<<min(n, 5), 15*time.Second)
	return d - rand.N(d/4)
}

// holdup is a delay that is nobody's failure, such as an outage. It shows in the run's status until it ends.
type holdup struct {
	step  *Step
	waits int
}

func (h *holdup) wait(ctx context.Context, why ontology.Code, atLeast time.Duration) error {
	s := h.step
	if h.waits++; h.waits == 1 {
		s.Log.WarnContext(ctx, "step held up", "run_id", s.Attempt.Run, "step", s.Attempt.Step, "code", why)
		s.mu.Lock()
		s.holdups++
		err := s.Attempt.Notice(ctx, why)
		s.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return s.Sleep(ctx, max(atLeast, Backoff(h.waits-1)))
}

func (h *holdup) end(ctx context.Context) {
	if h.waits == 0 {
		return
	}
	h.step.mu.Lock()
	defer h.step.mu.Unlock()
	if h.step.holdups--; h.step.holdups == 0 {
		_ = h.step.Attempt.Notice(ctx, "") // the attempt's next write meets the same error
	}
}

// Tools finds the tools that patterns name on the live servers, and waits out a server's outage.
func (s *Step) Tools(ctx context.Context, patterns []string) ([]*tools.Tool, error) {
	return s.patiently(ctx, func() ([]*tools.Tool, error) { return s.Fleet.Resolve(ctx, patterns) })
}

func (s *Step) patiently(ctx context.Context, list func() ([]*tools.Tool, error)) ([]*tools.Tool, error) {
	outage := holdup{step: s}
	defer outage.end(ctx)
	for {
		found, err := list()
		if down, ok := errors.AsType[*tools.Error](err); !ok || !down.Transient {
			return found, cmp.Or(ctx.Err(), err)
		}
		if err := outage.wait(ctx, ontology.CodeServerUnavailable, 0); err != nil {
			return nil, err
		}
	}
}
