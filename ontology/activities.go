package ontology

import (
	"encoding/json"
	"time"
)

// Activity types. All but run_agent, commit_provenance and sweep are local activities.
const (
	ActivityRunAgent   = "run_agent"
	ActivityProvenance = "commit_provenance"
	ActivityAdmit      = "admit"
	ActivityPause      = "pause"
	ActivityReport     = "report"
	ActivityDecide     = "decide"
	ActivityClose      = "close"
	ActivitySweep      = "sweep"
)

// AdmitInput is a workflow's payload, as its caller sent it, and the execution that received it.
type AdmitInput struct {
	Payload      json.RawMessage `json:"payload"`
	WorkflowType string          `json:"workflow_type"`
	WorkflowID   string          `json:"workflow_id"`
	// Execution stays the same across a reset and a continue-as-new.
	Execution string `json:"execution"`
	// Position is the last journal position that the workflow saw before it continued as new.
	Position int64 `json:"position,omitempty"`
}

// Execution names a chain of workflow executions by its workflow id and Temporal's id of its first.
func Execution(workflowID, first string) string { return workflowID + "/" + first }

// Admission is what a workflow needs to know of its run.
type Admission struct {
	Skeleton Skeleton `json:"skeleton"`
	Priority Priority `json:"priority,omitempty"`
	// Dispatch is set for a run that is one.
	Dispatch *DispatchOutline `json:"dispatch,omitempty"`
	// Follower is set when a key led to a run that another execution drives.
	Follower bool `json:"follower,omitempty"`
	RunReport
}

// RunReport is the journal's view of a run.
type RunReport struct {
	// Envelope holds content only if the run's caller put its input in Temporal.
	Envelope *Envelope `json:"envelope"`
	Position int64     `json:"position"`
}

// StepInput is the input of run_agent.
type StepInput struct {
	Run  RunID  `json:"run_id"`
	Step string `json:"step"`
	// Position is the last journal position that the workflow saw.
	Position int64 `json:"position"`
	// Now is the workflow's clock, set when a gate's timer has fired.
	Now time.Time `json:"now,omitzero"`
}

// StepReport is the result of run_agent.
type StepReport struct {
	Status   Status `json:"status"`
	Code     Code   `json:"code,omitempty"`
	TraceID  string `json:"trace_id"`
	Position int64  `json:"position"`
	// Usage and CallCount are the run's totals so far.
	Usage     Usage `json:"usage,omitzero"`
	CallCount int   `json:"call_count,omitempty"`
	// Calls are this attempt's share of the calls that an envelope lists.
	Calls []CallSummary `json:"calls,omitempty"`
	// Request is the first that a waiting step waits for, and WakeAt the earliest expiry.
	Request *ApprovalRequest `json:"request,omitempty"`
	WakeAt  time.Time        `json:"wake_at,omitzero"`
}

// DecideInput carries a Temporal client's decision to the journal.
type DecideInput struct {
	Run      RunID    `json:"run_id"`
	Approval Approval `json:"approval"`
}

// Decided is the result of the approval update.
type Decided struct {
	ApprovalID string  `json:"approval_id"`
	Status     Verdict `json:"status"`
	// Step is the id of the run's step that asked.
	Step string `json:"step"`
}

// CloseInput ends a run. Abort, when set, is why it ends before its steps do.
type CloseInput struct {
	Run   RunID `json:"run_id"`
	Abort Code  `json:"abort,omitempty"`
}
