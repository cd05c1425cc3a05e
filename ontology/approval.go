package ontology

import (
	"encoding/json"
	"time"
)

// RequestKind says what a run waits for.
type RequestKind string

// The kinds of request.
const (
	RequestGate    RequestKind = "gate"
	RequestCall    RequestKind = "tool_call"
	RequestUnknown RequestKind = "unknown_outcome"
)

// Verdict is the state of a request.
type Verdict string

// Approved and Rejected settle a gate or a tool call; Done, Again and Fail an unknown outcome.
const (
	VerdictPending  Verdict = "pending"
	VerdictApproved Verdict = "approved"
	VerdictRejected Verdict = "rejected"
	VerdictDone     Verdict = "done"
	VerdictAgain    Verdict = "again"
	VerdictFail     Verdict = "fail"
	VerdictExpired  Verdict = "expired"
	// VerdictWithdrawn closes a request that no longer needs an answer.
	VerdictWithdrawn Verdict = "withdrawn"
)

// ApprovalRequest is a question to a person. An envelope carries it without Arguments and Items.
type ApprovalRequest struct {
	Required   bool        `json:"required"`
	ApprovalID string      `json:"approval_id"`
	Status     Verdict     `json:"status"`
	Kind       RequestKind `json:"kind"`
	RunID      RunID       `json:"run_id,omitempty"`
	Workflow   string      `json:"workflow,omitempty"`
	// Step is a step's id, followed by the place inside it: "label[3]", "draft#2", "deploy/signoff".
	Step   string `json:"step"`
	Reason string `json:"reason"`
	// Tool is "server/tool".
	Tool string `json:"tool,omitempty"`
	// Arguments are the exact bytes that will be sent.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Items lists the calls of a for_each tool step that one decision covers.
	Items     []BatchItem `json:"items,omitempty"`
	Approvers []string    `json:"approvers,omitempty"`
	CreatedAt time.Time   `json:"created_at,omitzero"`
	ExpiresAt time.Time   `json:"expires_at,omitzero"`
}

// BatchItem is one call in a request that covers many.
type BatchItem struct {
	// Index is the item's place in the for_each list, from 0.
	Index     int             `json:"index"`
	Arguments json.RawMessage `json:"arguments"`
}

// Decision answers a request.
type Decision struct {
	Verdict Verdict `json:"decision"`
	Reason  string  `json:"reason,omitempty"`
	// Result is what the model is told of a call resolved as done.
	Result string `json:"result,omitempty"`
	// Except lists the indexes of batch items that an approval leaves out.
	Except []int `json:"except,omitempty"`
}
