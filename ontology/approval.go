package ontology

import (
	"encoding/json"
	"strings"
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

// WithoutContent returns a copy without arguments, and with a gate's question replaced. Nil stays nil.
func (r *ApprovalRequest) WithoutContent() *ApprovalRequest {
	if r == nil {
		return nil
	}
	bare := *r
	bare.Arguments, bare.Items = nil, nil
	if r.Kind == RequestGate {
		bare.Reason = "The gate " + r.Step + " waits for a decision."
	}
	return &bare
}

// Check refuses a decision that does not answer this kind of request.
func (r *ApprovalRequest) Check(d Decision) error {
	resolves := d.Verdict == VerdictDone || d.Verdict == VerdictAgain || d.Verdict == VerdictFail
	switch {
	case r.Kind == RequestUnknown && !resolves:
		return Failf(CodeInvalid, "%s asks about an unknown outcome: resolve it as done, again or fail", r.ApprovalID)
	case r.Kind != RequestUnknown && d.Verdict != VerdictApproved && d.Verdict != VerdictRejected:
		return Failf(CodeInvalid, "%s asks for an approval: approve or reject it", r.ApprovalID)
	case d.Result != "" && d.Verdict != VerdictDone:
		return Failf(CodeInvalid, "a result goes only with done")
	case len(d.Except) > 0 && d.Verdict != VerdictApproved:
		return Failf(CodeInvalid, "except goes only with an approval")
	}
	listed := make(map[int]bool, len(r.Items))
	for _, item := range r.Items {
		listed[item.Index] = true
	}
	for _, index := range d.Except {
		if !listed[index] {
			return Failf(CodeInvalid, "%s lists no item %d", r.ApprovalID, index)
		}
	}
	return nil
}

// StepOf returns the id of the run's step that holds a place.
func StepOf(place string) string {
	if inside := strings.IndexAny(place, "[#/"); inside >= 0 {
		return place[:inside]
	}
	return place
}
