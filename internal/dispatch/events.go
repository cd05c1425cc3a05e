package dispatch

// The kinds of event.
const (
	ActionAttempted  = "action_attempted"
	SpawnReturned    = "host_spawn_returned"
	SpawnFailed      = "host_spawn_failed"
	WaitRegistered   = "agent_wait_registered"
	WaitAttempted    = "wait_attempted"
	AgentTerminal    = "agent_terminal"
	AgentClosed      = "agent_closed"
	WaitTimedOut     = "wait_timed_out"
	AgentInterrupted = "agent_interrupted"
	ReceiptJoined    = "receipt_joined"
	GateDecided      = "gate_decided"
	RunBlocked       = "run_blocked"
)

// operationOf holds the operation that each kind of event belongs to.
var operationOf = map[string]string{
	ActionAttempted: OpSpawn, SpawnReturned: OpSpawn, SpawnFailed: OpSpawn,
	WaitRegistered: "logical-register", WaitAttempted: OpWait, WaitTimedOut: OpWait,
	AgentTerminal: OpInventory, AgentClosed: "logical-close", AgentInterrupted: OpInterrupt,
	ReceiptJoined: "orchestrate.join", GateDecided: "orchestrate.reduce", RunBlocked: "logical-close",
}

// Event is one line of a dispatch's event stream. It holds no content.
type Event struct {
	Stamp
	// Sequence counts from 1. It is given when the stream is read.
	Sequence  int    `json:"sequence"`
	Event     string `json:"event"`
	Wave      string `json:"wave_id"`
	Action    ID     `json:"action_id"`
	Agent     ID     `json:"agent_id"`
	Operation string `json:"operation"`

	*AttemptDetail
	ReceiptStatus string `json:"receipt_status,omitempty"`
	*GateDetail
	*BlockDetail
}

// AttemptDetail belongs to ActionAttempted.
type AttemptDetail struct {
	AfterGate ID `json:"depends_on_gate_id" required:"false"`
}

// GateDetail belongs to GateDecided.
type GateDetail struct {
	Gate     string `json:"gate_id" required:"false"`
	Decision string `json:"decision" required:"false"`
	Required List   `json:"required_action_ids" required:"false"`
	Admitted List   `json:"admitted_receipt_action_ids" required:"false"`
}

// BlockDetail belongs to RunBlocked.
type BlockDetail struct {
	Failed  List   `json:"failed_action_ids" required:"false"`
	Cleaned List   `json:"cleaned_action_ids" required:"false"`
	Code    string `json:"blocker_code" required:"false"`
}

// event makes an event of the plan's wave.
func (p *RunPlan) event(kind string, of Binding) Event {
	return Event{Stamp: p.as("run-event"), Event: kind, Wave: p.Wave.ID, Action: ID(of.Action), Agent: ID(of.Agent), Operation: operationOf[kind]}
}
