package dispatch

import (
	"errors"
	"fmt"
	"slices"
)

// CheckOrder refuses a stream that no run of the dispatch could have written, or begun with.
func (c *Coordinator) CheckOrder(events []Event) error {
	_, err := c.replay(events)
	return err
}

// CheckCloseout also refuses a stream that has not ended: one in which an attempt
// has no result, an agent is open, a receipt is not joined, or a wave is still due.
func (c *Coordinator) CheckCloseout(events []Event) error {
	s, err := c.replay(events)
	switch {
	case err != nil || s.ended:
		return err
	case s.plan.Wave.Gate == "" && s.counts[ReceiptJoined] == len(s.plan.Actions):
		return nil // the last wave needs no gate
	}
	for _, action := range s.plan.Actions {
		if last := s.last[action.ID]; last != ReceiptJoined {
			return fmt.Errorf("the events end before %s is joined", action.ID)
		}
	}
	return fmt.Errorf("the events end before the gate %s is decided", s.plan.Wave.Gate)
}

// stream is what the events so far say. All but the first three fields are about the current wave.
type stream struct {
	waves []RunPlan // those not begun
	ended bool
	taken set // agent ids

	plan *RunPlan
	gate ID // the one that let the wave in
	// last holds every action's latest event, and agents its agent.
	last    map[string]string
	agents  map[string]ID
	counts  map[string]int
	failing bool // a receipt did not pass
}

func (c *Coordinator) replay(events []Event) (*stream, error) {
	s := &stream{waves: c.Plans, taken: set{}}
	s.enter("")
	for i, event := range events {
		err := s.frame(i+1, event)
		if err == nil {
			err = s.accept(event)
		}
		if err != nil {
			return nil, fmt.Errorf("event %d, %s: %w", i+1, event.Event, err)
		}
	}
	return s, nil
}

func (s *stream) enter(gate ID) {
	*s = stream{waves: s.waves[1:], taken: s.taken, plan: &s.waves[0], gate: gate, last: map[string]string{}, agents: map[string]ID{}, counts: map[string]int{}}
	for _, action := range s.plan.Actions {
		s.last[action.ID] = ""
	}
}

// frame checks what does not depend on the event's kind.
func (s *stream) frame(sequence int, e Event) error {
	operation, known := operationOf[e.Event]
	switch {
	case !known:
		return errors.New("there is no such event")
	case s.ended:
		return errors.New("the run had ended")
	case e.Sequence != sequence:
		return fmt.Errorf("its sequence is %d", e.Sequence)
	case e.Stamp != s.plan.as("run-event"):
		return errors.New("it belongs to another run")
	case e.Wave != s.plan.Wave.ID:
		return fmt.Errorf("the wave under way is %s", s.plan.Wave.ID)
	case e.Operation != operation:
		return fmt.Errorf("its operation must be %s", operation)
	case (e.AttemptDetail != nil) != (e.Event == ActionAttempted), (e.ReceiptStatus != "") != (e.Event == ReceiptJoined),
		(e.GateDetail != nil) != (e.Event == GateDecided), (e.BlockDetail != nil) != (e.Event == RunBlocked):
		return errors.New("its fields are not those of its kind")
	case (e.Event == WaitAttempted || e.Event == GateDecided) && (e.Action != "" || e.Agent != ""):
		return errors.New("it must name no action and no agent")
	}
	return nil
}

func (s *stream) accept(e Event) error {
	switch e.Event {
	case WaitAttempted:
		return s.wait()
	case GateDecided:
		return s.decide(e.GateDetail)
	case RunBlocked:
		return s.block(e)
	default:
		return s.advance(e)
	}
}

// follows holds, for each event of an action, what the action's last event may be.
var follows = map[string][]string{
	ActionAttempted: {""}, SpawnReturned: {ActionAttempted}, SpawnFailed: {ActionAttempted}, WaitRegistered: {SpawnReturned},
	AgentTerminal: {WaitRegistered}, AgentClosed: {AgentTerminal}, WaitTimedOut: {WaitRegistered}, AgentInterrupted: {WaitTimedOut},
	ReceiptJoined: {AgentClosed, AgentInterrupted},
}

func (s *stream) advance(e Event) error {
	id := string(e.Action)
	last, planned := s.last[id]
	if e.Event == SpawnReturned {
		if e.Agent == "" || s.taken[string(e.Agent)] {
			return errors.New("it needs an agent of its own")
		}
		s.agents[id], s.taken[string(e.Agent)] = e.Agent, true
	}
	switch {
	case !planned:
		return fmt.Errorf("the wave has no action %q", id)
	case !slices.Contains(follows[e.Event], last):
		return fmt.Errorf("the last event of %s was %q", id, last)
	case e.Agent != s.agents[id]:
		return fmt.Errorf("the agent of %s is %q", id, s.agents[id])
	case e.Event == ActionAttempted && e.AfterGate != s.gate:
		return fmt.Errorf("the wave depends on the gate %q", s.gate)
	case (e.Event == ActionAttempted || e.Event == ReceiptJoined) && s.counts[SpawnFailed] > 0:
		return errors.New("a spawn of the wave had failed")
	case (e.Event == AgentTerminal || e.Event == WaitTimedOut) && s.counts[WaitAttempted] == 0:
		return errors.New("no wait was attempted")
	}
	s.last[id] = e.Event
	s.counts[e.Event]++
	s.failing = s.failing || e.Event == ReceiptJoined && e.ReceiptStatus != Pass
	return nil
}

func (s *stream) wait() error {
	spawned, failed := s.counts[SpawnReturned], s.counts[SpawnFailed]
	switch {
	case spawned+failed < s.counts[ActionAttempted], failed == 0 && spawned < len(s.plan.Actions):
		return errors.New("the wave's agents are not all spawned")
	case s.counts[WaitRegistered] < spawned:
		return errors.New("the wave's agents are not all registered")
	}
	s.counts[WaitAttempted]++
	return nil
}

func (s *stream) decide(gate *GateDetail) error {
	required := actionIDs(s.plan.Actions)
	switch {
	case gate.Gate == "" || ID(gate.Gate) != s.plan.Wave.Gate:
		return fmt.Errorf("the wave's gate is %q", s.plan.Wave.Gate)
	case s.counts[ReceiptJoined] < len(required):
		return errors.New("the wave's receipts are not all joined")
	case !slices.Equal(gate.Required, required):
		return errors.New("it must require the wave's actions")
	case gate.Decision != GateBlock && (gate.Decision != GatePass || s.failing || !slices.Equal(gate.Admitted, required)):
		return fmt.Errorf("the receipts do not allow %q", gate.Decision)
	}
	if s.ended = gate.Decision == GateBlock || len(s.waves) == 0; !s.ended {
		s.enter(ID(gate.Gate))
	}
	return nil
}

func (s *stream) block(e Event) error {
	var failed, cleaned List
	for _, action := range s.plan.Actions {
		switch s.last[action.ID] {
		case "":
		case SpawnFailed:
			failed = append(failed, action.ID)
		case AgentClosed, AgentInterrupted:
			cleaned = append(cleaned, action.ID)
		default:
			return fmt.Errorf("%s is neither closed nor interrupted", action.ID)
		}
	}
	if !slices.Contains(failed, string(e.Action)) || e.Agent != "" || !slices.Equal(e.Failed, failed) || !slices.Equal(e.Cleaned, cleaned) {
		return errors.New("it must name the spawn that failed and the agents that were cleaned up")
	}
	s.ended = true
	return nil
}
