package ontology

import (
	"encoding/json"
	"time"
)

// Page is part of a list. Next, when set, is the cursor of the following page.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// RunFilter selects runs, newest first. Zero fields select everything.
type RunFilter struct {
	Status   Status
	Workflow string
	Cursor   string
	Limit    int
}

// RunListing is one run in a list.
type RunListing struct {
	RunID     RunID     `json:"run_id"`
	Workflow  string    `json:"workflow"`
	Status    Status    `json:"status"`
	Error     Code      `json:"error_code,omitempty"`
	ToolCalls int       `json:"tool_call_count"`
	Usage     Usage     `json:"usage"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// RunOutline is the shape of a run's plan, in file order.
type RunOutline struct {
	// WorkflowID is the run's workflow id in Temporal.
	WorkflowID string        `json:"workflow_id"`
	Steps      []StepOutline `json:"steps"`
}

// StepOutline is a step's place in its DAG.
type StepOutline struct {
	ID string `json:"id"`
	// Kind is agent, gate, tool or workflow.
	Kind      string   `json:"kind"`
	DependsOn []string `json:"depends_on"`
	Wave      int      `json:"wave"`
	// StartedAt and EndedAt are set in the outline of a run, for the steps that it ran.
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// TranscriptEntry is one message of a step's conversation.
type TranscriptEntry struct {
	// Step is a step's id, followed by the place inside it.
	Step string `json:"step"`
	// Role is system, user, assistant or tool.
	Role      string           `json:"role"`
	Content   string           `json:"content"`
	Reasoning string           `json:"reasoning,omitempty"`
	ToolCalls []TranscriptCall `json:"tool_calls,omitempty"`
	// CallID pairs a tool's result with its call.
	CallID     string    `json:"call_id,omitempty"`
	Error      Code      `json:"error,omitempty"`
	Usage      Usage     `json:"usage,omitzero"`
	At         time.Time `json:"at"`
	DurationMS int64     `json:"duration_ms,omitempty"`
}

// TranscriptCall is a call that the model asked for.
type TranscriptCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Output is the whole output of a run or of one step.
type Output struct {
	RunID  RunID           `json:"run_id"`
	Step   string          `json:"step,omitempty"`
	Output json.RawMessage `json:"output"`
}

// RetryRequest asks for a new run that keeps a closed run's finished work.
type RetryRequest struct {
	// From names a step to do again, with everything that depends on it.
	From string `json:"from,omitempty"`
	// RepeatWrites confirms that writes which the new run would repeat may happen twice.
	RepeatWrites bool `json:"repeat_writes,omitempty"`
}

// ToolListing is one tool of the live catalog.
type ToolListing struct {
	Kind string `json:"kind"`
	// Name is "server/tool".
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Tier        Tier   `json:"tier"`
	// Conditional is set when a policy rule's `when` may give some calls another tier.
	Conditional bool `json:"conditional,omitempty"`
	ReadOnly    bool `json:"read_only"`
	Repeatable  bool `json:"repeatable"`
	// Error is set on an entry named "server/*", which stands for a server that cannot be listed.
	Error Code `json:"error,omitempty"`
}
