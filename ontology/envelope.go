package ontology

import (
	"encoding/json"
	"time"
)

// Envelope is the bounded account of a run that every door returns.
type Envelope struct {
	RunID   RunID  `json:"run_id"`
	Status  Status `json:"status"`
	TraceID string `json:"trace_id"`
	// Output is the run's output as text: a string as it is, any other value as JSON.
	Output          string   `json:"output"`
	OutputTruncated bool     `json:"output_truncated"`
	Error           *Failure `json:"error"`
	// Degraded is set when the run went on past a failure or an unresolved dependency.
	Degraded        bool             `json:"degraded,omitempty"`
	Resolution      Resolution       `json:"resolution"`
	ExecutionMode   Mode             `json:"execution_mode"`
	Steps           []StepState      `json:"steps"`
	Provenance      Provenance       `json:"provenance"`
	Usage           Usage            `json:"usage"`
	ApprovalRequest *ApprovalRequest `json:"approval_request"`
	Mermaid         string           `json:"mermaid,omitempty"`
	ChannelID       string           `json:"channel_id,omitempty"`
	// RunSummary is the shape that the planner chose for a goal.
	RunSummary *RunShape `json:"run_summary,omitempty"`
	RetryOf    RunID     `json:"retry_of,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
}

// Resolution says what was chosen to run, and why.
type Resolution struct {
	// Kind is workflow, skill, agent, tool or dispatch.
	Kind string `json:"kind"`
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	// Source is caller, caller_skill, kg_hybrid or default.
	Source       string        `json:"source"`
	Score        float64       `json:"score,omitempty"`
	Why          string        `json:"why,omitempty"`
	Alternatives []Alternative `json:"alternatives,omitempty"`
}

// Alternative is a search hit that was not chosen.
type Alternative struct {
	Kind  string  `json:"kind"`
	Name  string  `json:"name"`
	Score float64 `json:"score"`
}

// StepState is one step in an envelope.
type StepState struct {
	ID      string `json:"id"`
	Status  Status `json:"status"`
	TraceID string `json:"trace_id,omitempty"`
	// Error is the code of the step's failure.
	Error Code `json:"error,omitempty"`
	// Notice is the outage or delay that holds up a running step.
	Notice     Code  `json:"notice,omitempty"`
	DurationMS int64 `json:"duration_ms,omitempty"`
}

// Provenance points to a run's trace and lists its first calls.
type Provenance struct {
	TraceRef      string        `json:"trace_ref"`
	ToolCallCount int           `json:"tool_call_count"`
	ToolCalls     []CallSummary `json:"tool_calls"`
}

// CallSummary is one tool call in an envelope. Its status is completed, failed or unknown.
type CallSummary struct {
	Sequence int    `json:"sequence"`
	ToolName string `json:"tool_name"`
	Status   string `json:"status"`
}

// Usage counts a model's tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// Plus returns the sum of u and other.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.InputTokens + other.InputTokens, u.OutputTokens + other.OutputTokens}
}

// Total is the tokens in and out.
func (u Usage) Total() int64 { return u.InputTokens + u.OutputTokens }

// Text renders an output for people and models: a string as it is, null as nothing, the rest as JSON.
func Text(value json.RawMessage) string {
	var text string
	if len(value) == 0 || json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// WithoutContent returns a copy that is safe in Temporal's history.
func (e *Envelope) WithoutContent() *Envelope {
	bare := *e
	bare.Output, bare.OutputTruncated, bare.Resolution.Why = "", false, ""
	bare.Error = e.Error.WithoutContent()
	bare.ApprovalRequest = e.ApprovalRequest.WithoutContent()
	return &bare
}
