package dispatch

import (
	"encoding/json"
	"strconv"

	"github.com/tidemark-run/tidemark/ontology"
)

// Entry is one line of a dispatch's ledger: something that happened, with its
// events and records. The ledger keeps the first entry under each key, and
// alternatives share a key, so doing a thing again after a crash adds nothing.
type Entry struct {
	Key       string           `json:"-"`
	Events    []Event          `json:"events,omitempty"`
	Plan      *RunPlan         `json:"plan,omitempty"`
	Action    json.RawMessage  `json:"action,omitempty"`
	Receipt   *Receipt         `json:"receipt,omitempty"`
	Reduction *Reduction       `json:"reduction,omitempty"`
	Closeout  *PartialCloseout `json:"closeout,omitempty"`
	Blocker   string           `json:"blocker,omitempty"`
}

// Stage is a point in the life of an action or of a wave. With the id of either it makes a ledger key.
type Stage string

// The stages that a host looks up.
const (
	StagePersisted Stage = "persisted"
	StageSpawned   Stage = "spawned"
	StageEnded     Stage = "ended"
	StageJoined    Stage = "joined"
	StageDecided   Stage = "decided"
)

// Of is the key of the stage of one action or wave.
func (s Stage) Of(id string) string { return string(s) + "/" + id }

// Is reports whether the entry starts with an event of this kind.
func (e *Entry) Is(kind string) bool { return len(e.Events) > 0 && e.Events[0].Event == kind }

// Binding is the action and the agent of an entry that has events.
func (e *Entry) Binding() Binding {
	return Binding{string(e.Events[0].Action), string(e.Events[0].Agent)}
}

func (p *RunPlan) entry(stage Stage, of Binding, kinds ...string) Entry {
	entry := Entry{Key: stage.Of(of.Action)}
	for _, kind := range kinds {
		entry.Events = append(entry.Events, p.event(kind, of))
	}
	return entry
}

// Persisted holds the plan and each of its actions.
func (p *RunPlan) Persisted() []Entry {
	entries := []Entry{{Key: Stage("planned").Of(p.Wave.ID), Plan: p}}
	for _, action := range p.Actions {
		entries = append(entries, Entry{Key: StagePersisted.Of(action.ID), Action: ontology.JSON(action)})
	}
	return entries
}

// Attempted goes before a spawn. after is the gate that let the wave in.
func (p *RunPlan) Attempted(action string, after ID) Entry {
	entry := p.entry("attempted", Binding{Action: action}, ActionAttempted)
	entry.Events[0].AttemptDetail = &AttemptDetail{AfterGate: after}
	return entry
}

// Spawned is the result of a spawn. One that gave no agent has failed.
func (p *RunPlan) Spawned(b Binding) Entry {
	if b.Agent == "" {
		return p.entry(StageSpawned, b, SpawnFailed)
	}
	return p.entry(StageSpawned, b, SpawnReturned)
}

// Registered adds an agent to those that the wave waits for.
func (p *RunPlan) Registered(b Binding) Entry { return p.entry("registered", b, WaitRegistered) }

// Waiting goes before the wave's nth wait.
func (p *RunPlan) Waiting(n int) Entry {
	return Entry{Key: Stage("waiting/" + strconv.Itoa(n)).Of(p.Wave.ID), Events: []Event{p.event(WaitAttempted, Binding{})}}
}

// Terminal closes an agent that has ended.
func (p *RunPlan) Terminal(b Binding) Entry {
	return p.entry(StageEnded, b, AgentTerminal, AgentClosed)
}

// Expired gives up on an agent. Interrupted must follow.
func (p *RunPlan) Expired(b Binding) Entry { return p.entry(StageEnded, b, WaitTimedOut) }

// Interrupted says that an agent whose wait expired has been stopped.
func (p *RunPlan) Interrupted(b Binding) Entry { return p.entry("interrupted", b, AgentInterrupted) }

// Joined holds an action's one receipt.
func (p *RunPlan) Joined(receipt Receipt) Entry {
	entry := p.entry(StageJoined, Binding{receipt.Action, receipt.Agent}, ReceiptJoined)
	entry.Receipt, entry.Events[0].ReceiptStatus = &receipt, receipt.Status
	return entry
}

// Decided holds the reduction of the wave's receipts.
func (p *RunPlan) Decided(r Reduction) Entry {
	entry := Entry{Key: StageDecided.Of(p.Wave.ID), Reduction: &r}
	if p.Wave.Gate != "" {
		entry.Events = []Event{p.event(GateDecided, Binding{})}
		entry.Events[0].GateDetail = &GateDetail{string(p.Wave.Gate), r.Decision.Decision, r.Decision.Required, r.Decision.Admitted}
	}
	return entry
}

// BlockSpawn is the blocker of a wave that could not spawn all of its agents.
const BlockSpawn = "partial_wave_spawn_failure"

// Abandoned ends a wave whose action of this index could not be spawned, once the agents before it have ended.
func (p *RunPlan) Abandoned(index int) Entry {
	ids := actionIDs(p.Actions)
	cleaned, failed, unattempted := ids[:index], ids[index:index+1], ids[index+1:]
	event := p.event(RunBlocked, Binding{Action: ids[index]})
	event.BlockDetail = &BlockDetail{Failed: failed, Cleaned: cleaned, Code: BlockSpawn}
	return Entry{Key: StageDecided.Of(p.Wave.ID), Events: []Event{event}, Closeout: &PartialCloseout{
		Stamp: p.as("partial-wave-closeout"), Status: Block, State: Blocked, Wave: p.Wave.ID,
		Failed: failed, Cleaned: cleaned, Unattempted: unattempted, Blockers: List{BlockSpawn}, EventValidation: Pass,
	}}
}

// Halted ends a dispatch whose host has refused to spawn or to wait.
func Halted(blocker string) Entry { return Entry{Key: "halted", Blocker: blocker} }

// Stream numbers the events of a ledger.
func Stream(ledger []Entry) []Event {
	events := []Event{}
	for _, entry := range ledger {
		events = append(events, entry.Events...)
	}
	for i := range events {
		events[i].Sequence = i + 1
	}
	return events
}
