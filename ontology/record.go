package ontology

import "time"

// Record is one content-free fact on its way from the journal's outbox to the
// graph. Exactly one of Call and Trace is set.
type Record struct {
	Run RunID `json:"-"`
	// Position orders a run's records.
	Position int64        `json:"-"`
	Call     *CallRecord  `json:"call,omitempty"`
	Trace    *TraceRecord `json:"trace,omitempty"`
}

// Fingerprint stands for content: a keyed digest and a size. Both are zero for no content.
type Fingerprint struct {
	Digest     string `json:"digest,omitempty"`
	Characters int    `json:"characters,omitempty"`
}

// Attribution holds opaque references to who caused a run.
type Attribution struct {
	Tenant      string `json:"tenant,omitempty"`
	Actor       string `json:"actor,omitempty"`
	Correlation string `json:"correlation,omitempty"`
}

// CallStatus is how a tool call ended.
type CallStatus string

// A call is unknown when its run closed without learning whether it happened.
const (
	CallOK      CallStatus = "ok"
	CallError   CallStatus = "error"
	CallUnknown CallStatus = "unknown"
)

// UnknownTool stands in a record for a tool name that the model made up.
const UnknownTool = "(unknown)"

// CallRecord is one tool call, sent or refused.
type CallRecord struct {
	// Sequence counts the run's calls from 0.
	Sequence int `json:"sequence"`
	// Step is the id of the run's step; Place adds where inside it, if anywhere.
	Step   string     `json:"step"`
	Place  string     `json:"place,omitempty"`
	Server string     `json:"server,omitempty"`
	Tool   string     `json:"tool"`
	Status CallStatus `json:"status"`
	Code   Code       `json:"code,omitempty"`
	// Sent is false for a call that was refused before it reached its server.
	Sent  bool `json:"sent,omitempty"`
	Write bool `json:"write,omitempty"`
	Tier  Tier `json:"tier,omitempty"`
	// DecidedBy refers to whoever approved, rejected or resolved the call.
	DecidedBy string      `json:"decided_by,omitempty"`
	Args      Fingerprint `json:"args,omitzero"`
	Result    Fingerprint `json:"result,omitzero"`
	Error     Fingerprint `json:"error,omitzero"`
	// Targets are ids of graph nodes that the arguments seem to name. They are
	// content until found in the graph, so the journal seals them.
	Targets     []string    `json:"-"`
	At          time.Time   `json:"at"`
	DurationMS  int64       `json:"duration_ms,omitempty"`
	Attribution Attribution `json:"-"`
}

// Summary is the call as an envelope lists it.
func (c *CallRecord) Summary() CallSummary {
	status := string(c.Status)
	switch c.Status {
	case CallOK:
		status = string(Completed)
	case CallError:
		status = string(Failed)
	case CallUnknown:
	}
	return CallSummary{Sequence: c.Sequence, ToolName: c.Tool, Status: status}
}

// TraceRecord is a settled step or, when Step is empty, a closed run.
type TraceRecord struct {
	Step string `json:"step,omitempty"`
	// Kind and Name are those of the run's Resolution.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Status may be Degraded.
	Status Status `json:"status"`
	Mode   Mode   `json:"mode"`
	Code   Code   `json:"code,omitempty"`
	// FailedStep is the step whose failure ended the run.
	FailedStep string   `json:"failed_step,omitempty"`
	Skills     []string `json:"skills,omitempty"`
	Servers    []string `json:"servers,omitempty"`
	Route      string   `json:"route,omitempty"`
	ModelClass string   `json:"model_class,omitempty"`
	// Process is the business process that the run's workflow realizes.
	Process string `json:"process,omitempty"`
	// DecidedBy refers to whoever decided a gate.
	DecidedBy string    `json:"decided_by,omitempty"`
	Shape     *RunShape `json:"shape,omitempty"`
	// Rewards are further reward keys, each with the value that this outcome earned.
	Rewards     map[string]float64 `json:"rewards,omitempty"`
	Task        Fingerprint        `json:"task,omitzero"`
	Result      Fingerprint        `json:"result,omitzero"`
	Error       Fingerprint        `json:"error,omitzero"`
	Usage       Usage              `json:"usage,omitzero"`
	At          time.Time          `json:"at"`
	DurationMS  int64              `json:"duration_ms,omitempty"`
	Attribution Attribution        `json:"-"`
}
