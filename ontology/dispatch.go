package ontology

import (
	"encoding/json"
	"time"
)

// DispatchRequest asks for a run of a dispatch.
type DispatchRequest struct {
	Document json.RawMessage `json:"document" doc:"The dispatch: a JSON object, or a string that holds its text."`
	Wait     Duration        `json:"wait,omitempty" doc:"How long each wave waits for its agents. Default: 30m."`
}

// DefaultWaveWait is how long a dispatch's wave waits for its agents.
const DefaultWaveWait = Duration(30 * time.Minute)

// The child workflow that runs one agent of a dispatch, and what passes between it and its parent.
const (
	WorkflowAgent = "DispatchAgent"
	// SignalParked tells the parent that the agent waits for a decision. Its payload is a Parked.
	SignalParked = "parked"
	// SignalResume tells the agent to go on. Its payload is a StepInput.
	SignalResume = "resume"
)

// Parked is the report of a dispatched agent that waits.
type Parked struct {
	Step   string     `json:"step"`
	Report StepReport `json:"report"`
}

// DispatchOutline is a dispatch with no content: all that its workflow needs.
type DispatchOutline struct {
	Wait  Duration      `json:"wait"`
	Waves []WaveOutline `json:"waves"`
}

// WaveOutline names the steps of one wave of a dispatch.
type WaveOutline struct {
	// Actions holds the id of each agent's action, which is also that of its step.
	Actions []string `json:"actions"`
	// Gate is the step that asks a person, if the wave has one.
	Gate string `json:"gate,omitempty"`
}

// AgentID is the id of the agent that an action spawns, and of its child workflow.
func AgentID(run RunID, action string) string { return string(run) + "/" + action }

// ActivityHost is the local activity that keeps a dispatch's ledger. Its result says whether the dispatch may go on.
const ActivityHost = "dispatch"

// HostMove is one thing that the workflow of a dispatch records.
type HostMove string

// The moves, in the order in which a wave makes them.
const (
	MoveOpen     HostMove = "open"     // persist the wave's plan and actions
	MoveAttempt  HostMove = "attempt"  // an action is about to be spawned
	MoveSpawned  HostMove = "spawned"  // it was
	MoveFailed   HostMove = "failed"   // it could not be
	MoveRegister HostMove = "register" // the wave waits for the agents of these actions
	MoveWait     HostMove = "wait"
	MoveEnded    HostMove = "ended"   // these agents have ended
	MoveExpired  HostMove = "expired" // the wait for these has expired
	MoveAbandon  HostMove = "abandon" // the wave ends, with one action not spawned
	MoveJoin     HostMove = "join"    // make the receipts, and go on if they all pass
	MoveDecide   HostMove = "decide"  // reduce them, and go on if the gate opens
)

// HostInput is the input of ActivityHost.
type HostInput struct {
	Run  RunID    `json:"run_id"`
	Move HostMove `json:"move"`
	// Wave is an index, and Round counts its waits.
	Wave    int      `json:"wave"`
	Round   int      `json:"round,omitempty"`
	Actions []string `json:"actions,omitempty"`
}
