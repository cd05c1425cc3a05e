package executor

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// host makes one move of a dispatch's wave. Each move may be made again after a crash, and then adds nothing.
type host struct {
	ledger
	plan *dispatch.RunPlan
	wave int
}

// Host records a move of a dispatch's workflow, and reports whether the dispatch may go on.
func (e *Executor) Host(ctx context.Context, in ontology.HostInput) (proceed bool, err error) {
	r, err := e.load(ctx, in.Run)
	if err != nil {
		return false, err
	}
	h := &host{ledger: ledger{e.Journal, r}, plan: &r.coordinator.Plans[in.Wave], wave: in.Wave}
	proceed, err = h.move(ctx, in)
	if ontology.CodeOf(err) == dispatch.CodeBlocked {
		proceed, err = false, h.post(ctx, dispatch.Halted(err.Error()))
	}
	if errors.Is(err, journal.ErrClosed) {
		return false, ontology.Failf(ontology.CodeCancelled, "%s is closed", in.Run)
	}
	return proceed, err
}

func (h *host) move(ctx context.Context, in ontology.HostInput) (bool, error) {
	switch in.Move {
	case ontology.MoveOpen:
		return true, h.post(ctx, h.plan.Persisted()...)
	case ontology.MoveAttempt:
		return true, h.attempt(ctx, in.Actions[0])
	case ontology.MoveSpawned:
		return true, h.post(ctx, h.plan.Spawned(h.binding(in.Actions[0])))
	case ontology.MoveFailed:
		return true, h.post(ctx, h.plan.Spawned(dispatch.Binding{Action: in.Actions[0]}))
	case ontology.MoveRegister:
		return true, h.register(ctx, in.Actions)
	case ontology.MoveWait:
		return true, h.post(ctx, h.plan.Waiting(in.Round))
	case ontology.MoveEnded, ontology.MoveExpired:
		for _, action := range in.Actions {
			if err := h.end(ctx, h.binding(action), in.Move == ontology.MoveExpired); err != nil {
				return false, err
			}
		}
		return true, nil
	case ontology.MoveAbandon:
		return false, h.abandon(ctx, len(in.Actions))
	case ontology.MoveJoin:
		return h.join(ctx)
	case ontology.MoveDecide:
		return h.decide(ctx)
	}
	return false, ontology.Failf(ontology.CodeInvalid, "a dispatch has no move %q", in.Move)
}

func (h *host) binding(action string) dispatch.Binding {
	return dispatch.Binding{Action: action, Agent: ontology.AgentID(h.run.id, action)}
}

// attempt admits an action to be spawned. An attempt that has no result yet is
// this same one, cut short by a crash: Temporal starts a child once.
func (h *host) attempt(ctx context.Context, action string) error {
	persisted, err := h.entry(ctx, dispatch.StagePersisted.Of(action))
	if err != nil {
		return err
	}
	spawned, err := h.entry(ctx, dispatch.StageSpawned.Of(action))
	if err != nil {
		return err
	}
	if err := h.plan.CheckSpawn(action, persisted.Action, spawned.Key != ""); err != nil {
		return err
	}
	var after dispatch.ID
	if h.wave > 0 {
		after = h.run.coordinator.Plans[h.wave-1].Wave.Gate
	}
	return h.post(ctx, h.plan.Attempted(action, after))
}

// register holds the agents that the workflow has started against those that the ledger has.
func (h *host) register(ctx context.Context, actions []string) error {
	var bindings []dispatch.Binding
	var entries []dispatch.Entry
	for _, action := range h.plan.Actions {
		spawned, err := h.entry(ctx, dispatch.StageSpawned.Of(action.ID))
		if err != nil {
			return err
		}
		if spawned.Is(dispatch.SpawnReturned) {
			bindings, entries = append(bindings, spawned.Binding()), append(entries, h.plan.Registered(spawned.Binding()))
		}
	}
	if err := dispatch.CheckBindings(h.plan.Actions[:len(actions)], bindings); err != nil {
		return err
	}
	return h.post(ctx, entries...)
}

// end closes an agent, or interrupts it if its wait has expired and it has not just ended.
// Whichever reached the ledger first stands, whatever the workflow sees after a crash.
func (h *host) end(ctx context.Context, b dispatch.Binding, expired bool) error {
	outcome, err := h.Outcome(ctx, h.run.id, b.Action)
	if err != nil {
		return err
	}
	fate := h.plan.Terminal(b)
	if expired && outcome == nil {
		fate = h.plan.Expired(b)
	}
	if err := h.post(ctx, fate); err != nil {
		return err
	}
	if fate, err = h.entry(ctx, fate.Key); err != nil {
		return err
	}
	if fate.Is(dispatch.WaitTimedOut) {
		if err := h.stop(ctx, b.Action, ontology.Failf(ontology.CodeTimeout, "the wave's wait of %s expired", h.run.Plan.Dispatch.Outline.Wait)); err != nil {
			return err
		}
		return h.post(ctx, h.plan.Interrupted(b))
	}
	if outcome == nil {
		return h.stop(ctx, b.Action, ontology.Failf(ontology.CodeTerminated, "the agent's workflow was ended from outside, in Temporal"))
	}
	return nil
}

// stop fails a step that has not ended. That fences off its attempt, which can then start no call.
func (h *host) stop(ctx context.Context, step string, why *ontology.Failure) error {
	attempt, err := h.Begin(ctx, h.run.id, step, 0)
	if err != nil || attempt.Settled != nil {
		return err
	}
	why.Step = step
	outcome := &journal.Outcome{Status: ontology.Failed, Failure: why}
	return attempt.Settle(ctx, journal.Batch{}, outcome, h.run.stepTrace(step, attempt.StartedAt, outcome))
}

func (h *host) abandon(ctx context.Context, spawned int) error {
	entries, err := h.entries(ctx)
	if err != nil {
		return err
	}
	// The closeout vouches for the order of the events.
	last := h.plan.Abandoned(spawned)
	entries = slices.DeleteFunc(entries, func(e dispatch.Entry) bool { return e.Key == last.Key })
	if err := h.run.coordinator.CheckCloseout(dispatch.Stream(append(entries, last))); err != nil {
		return err
	}
	return h.post(ctx, last)
}

// join makes each action's one receipt, and reports whether they all pass.
func (h *host) join(ctx context.Context) (bool, error) {
	steps, err := h.Steps(ctx, h.run.id)
	if err != nil {
		return false, err
	}
	var entries []dispatch.Entry
	var receipts []json.RawMessage
	for _, action := range h.plan.Actions {
		result, err := h.result(ctx, steps[action.ID])
		if err != nil {
			return false, err
		}
		receipt := action.Receipt(result)
		entries, receipts = append(entries, h.plan.Joined(receipt)), append(receipts, ontology.JSON(receipt))
	}
	_, blockers := h.plan.Weigh(receipts)
	return len(blockers) == 0, h.post(ctx, entries...)
}

func (h *host) result(ctx context.Context, step journal.Step) (dispatch.Result, error) {
	result := dispatch.Result{Agent: ontology.AgentID(h.run.id, step.ID), StartedAt: step.StartedAt, FinishedAt: step.EndedAt}
	fate, err := h.entry(ctx, dispatch.StageEnded.Of(step.ID))
	if err != nil || !fate.Is(dispatch.AgentTerminal) {
		return result, err
	}
	outcome, err := h.Outcome(ctx, h.run.id, step.ID)
	if outcome != nil {
		result.Answer, result.Code = outcome.Output, step.Code
	}
	return result, err
}

// decide gives the reducer what the ledger holds, and reports whether the gate opened.
func (h *host) decide(ctx context.Context) (bool, error) {
	c := h.run.coordinator
	state := c.Start()
	if h.wave > 0 {
		before, err := h.entry(ctx, dispatch.StageDecided.Of(c.Plans[h.wave-1].Wave.ID))
		if err != nil {
			return false, err
		}
		if before.Reduction != nil { // else the reducer finds the wave not selected
			state = before.Reduction.State
		}
	}
	var receipts []json.RawMessage
	for _, action := range h.plan.Actions {
		joined, err := h.entry(ctx, dispatch.StageJoined.Of(action.ID))
		if err != nil {
			return false, err
		}
		if joined.Receipt != nil {
			receipts = append(receipts, ontology.JSON(joined.Receipt))
		}
	}
	approved, err := h.approved(ctx)
	if err != nil {
		return false, err
	}
	reduction := c.Reduce(state, *h.plan, receipts, approved)
	return reduction.Decision.Decision == dispatch.GatePass, h.post(ctx, h.plan.Decided(reduction))
}

// approved reports whether a person has approved the wave's gate.
func (h *host) approved(ctx context.Context) (bool, error) {
	gate := h.run.Plan.Dispatch.Outline.Waves[h.wave].Gate
	if gate == "" {
		return false, nil
	}
	outcome, err := h.Outcome(ctx, h.run.id, gate)
	return outcome != nil && outcome.Status == ontology.Completed, err
}
