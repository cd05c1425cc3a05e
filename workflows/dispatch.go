package workflows

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

// Dispatch is Run for a dispatch. Its payload is the dispatch itself, or an ontology.Start.
func Dispatch(ctx workflow.Context, payload json.RawMessage, position int64) (*ontology.Envelope, error) {
	return Run(ctx, payload, position)
}

// maxHostEvents is short of the length at which Temporal ends a workflow. A
// dispatch cannot continue as new, which would orphan its agents.
const maxHostEvents = 45_000

// host drives a run that is a dispatch: one wave at a time, with a child workflow for each agent.
type host struct {
	*run
	// steady is not cancelled with the workflow: closing the run in the journal is what stops its agents.
	steady workflow.Context
	wave   int
	agents map[string]*child
}

// conduct runs the waves until one is blocked, none is left, or the run is aborted.
func (r *run) conduct(ctx workflow.Context) {
	h := &host{run: r, agents: map[string]*child{}}
	h.steady, _ = workflow.NewDisconnectedContext(ctx)
	r.delegate = h.attempt
	workflow.Go(h.steady, h.receiveParked)
	for h.wave < len(r.outline.Waves) && h.runWave(ctx, r.outline.Waves[h.wave]) {
		h.wave++
	}
	h.stopped(ctx)
}

// stopped reports whether the run must end before its waves do.
func (h *host) stopped(ctx workflow.Context) bool {
	if ctx.Err() != nil {
		h.abort = ontology.CodeCancelled
	} else if workflow.GetInfo(ctx).GetCurrentHistoryLength() > maxHostEvents {
		h.abort = cmp.Or(h.abort, ontology.CodeLimit)
	}
	return h.abort != "" || h.envelope.Status.Settled()
}

// move records a move of the current wave, and reports whether the dispatch may go on.
func (h *host) move(ctx workflow.Context, move ontology.HostMove, round int, actions ...string) (proceed bool) {
	if h.stopped(ctx) {
		return false
	}
	input := ontology.HostInput{Run: h.envelope.RunID, Move: move, Wave: h.wave, Round: round, Actions: actions}
	if err := bookkeep(h.steady, ontology.ActivityHost, input, &proceed); err != nil {
		h.abort = cmp.Or(h.abort, codeOf(err))
	}
	return proceed
}

// runWave reports whether the wave's gate opened.
func (h *host) runWave(ctx workflow.Context, wave ontology.WaveOutline) bool {
	if !h.move(ctx, ontology.MoveOpen, 0) {
		return false
	}
	spawned, ok := h.spawnAll(ctx, wave.Actions)
	if !ok || !h.move(ctx, ontology.MoveRegister, 0, spawned...) || !h.collect(ctx, slices.Clone(spawned)) {
		return false
	}
	if len(spawned) < len(wave.Actions) {
		return h.move(ctx, ontology.MoveAbandon, 0, spawned...)
	}
	if h.move(ctx, ontology.MoveJoin, 0) && wave.Gate != "" {
		h.launch(h.steady, h.index[wave.Gate])
		h.drive(ctx, forever, func() bool { return h.active+h.parked == 0 })
	}
	return h.move(ctx, ontology.MoveDecide, 0)
}

// spawnAll spawns the actions in order, each once, and none after one that fails.
func (h *host) spawnAll(ctx workflow.Context, actions []string) (spawned []string, ok bool) {
	for i, action := range actions {
		if !h.move(ctx, ontology.MoveAttempt, 0, action) {
			return nil, false
		}
		if err := h.spawn(action); err != nil {
			return actions[:i], h.move(ctx, ontology.MoveFailed, 0, action)
		}
		if !h.move(ctx, ontology.MoveSpawned, 0, action) {
			return nil, false
		}
	}
	return actions, true
}

// collect waits on the whole mailbox until every pending agent has ended or, when the wait expires, been interrupted.
func (h *host) collect(ctx workflow.Context, pending []string) bool {
	ended := func(action string) bool { return h.agents[action].ended }
	left := h.outline.Wait.Std()
	for round := 0; len(pending) > 0; round++ {
		if !h.move(ctx, ontology.MoveWait, round) {
			return false
		}
		left = h.drive(ctx, left, func() bool { return slices.ContainsFunc(pending, ended) })
		if left <= 0 {
			return h.interrupt(ctx, pending)
		}
		done := slices.DeleteFunc(slices.Clone(pending), func(action string) bool { return !ended(action) })
		if pending = slices.DeleteFunc(pending, ended); !h.move(ctx, ontology.MoveEnded, 0, done...) {
			return false
		}
	}
	return true
}

// interrupt stops agents in the journal, so that no call of theirs starts, and then cancels their workflows.
func (h *host) interrupt(ctx workflow.Context, actions []string) bool {
	if !h.move(ctx, ontology.MoveExpired, 0, actions...) {
		return false
	}
	for _, action := range actions {
		h.agents[action].cancel()
	}
	// An agent may have ended in time after all, and then the dispatch goes on.
	h.drive(ctx, forever, func() bool { return h.active+h.parked == 0 })
	return true
}

// drive keeps the steps under way going until done holds, the run is stopped, or left
// is used up, and returns what remains of it. Time in which every step waits for a person is free.
func (h *host) drive(ctx workflow.Context, left time.Duration, done func() bool) time.Duration {
	for left > 0 && !h.stopped(ctx) && !done() {
		if h.resumeDue(h.steady); h.active == 0 {
			h.pause(h.steady)
		}
		active, since := h.active, workflow.Now(ctx)
		stirred := func() bool { return h.active != active || len(h.due) > 0 || h.abort != "" || done() }
		if active == 0 || left == forever {
			_ = workflow.Await(ctx, stirred) // stopped tells of a cancellation
		} else if woken, _ := workflow.AwaitWithTimeout(ctx, left, stirred); woken {
			left = max(left-workflow.Now(ctx).Sub(since), time.Millisecond)
		} else {
			left = 0
		}
	}
	return left
}
