package ontology

import "time"

// Events of a Notice, beside the statuses waiting, completed, failed and cancelled.
const EventToolCall = "tool_call"

// Notice is a content-free event for webhooks.
type Notice struct {
	ID       string `json:"id"`
	Event    string `json:"event"`
	RunID    RunID  `json:"run_id"`
	Workflow string `json:"workflow"`
	Step     string `json:"step,omitempty"`
	// ApprovalID and Kind describe the request of a waiting event.
	ApprovalID string      `json:"approval_id,omitempty"`
	Kind       RequestKind `json:"kind,omitempty"`
	// Tool is the "server/tool" of a request or of an auto_notify call.
	Tool string    `json:"tool,omitempty"`
	Code Code      `json:"error_code,omitempty"`
	At   time.Time `json:"at"`
}

// Diagnosis explains a run's state and says what to do about it.
type Diagnosis struct {
	RunID   RunID    `json:"run_id"`
	Status  Status   `json:"status"`
	Step    string   `json:"step,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	Code    Code     `json:"code,omitempty"`
	Summary string   `json:"summary"`
	Next    []string `json:"next"`
}
