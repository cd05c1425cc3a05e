package ontology

import "time"

// TaskQueue is the default task queue. Background steps use its name with BackgroundSuffix.
const (
	TaskQueue        = "tidemark"
	BackgroundSuffix = "-background"
)

// Workflow types.
const (
	WorkflowRun         = "RunWorkflow"
	WorkflowOrchestrate = "Orchestrate"
	WorkflowDispatch    = "Dispatch"
	WorkflowJanitor     = "Janitor"
)

// Messages that a run's workflow answers.
const (
	// MessageApproval is both a signal and an update. Its payload is an Approval.
	MessageApproval = "approval"
	// UpdateWait returns the Envelope when the run next waits or ends.
	UpdateWait = "wait"
	// QueryStatus returns the Envelope without content.
	QueryStatus = "status"
	// SignalWake names a step whose request the journal has settled.
	SignalWake = "wake"
)

// Start is the payload of RunWorkflow. A Temporal client fills in the request;
// Tidemark's own doors leave it in the journal and pass a reference.
type Start struct {
	RunRequest
	// RunID refers to a run that a front door has admitted.
	RunID RunID `json:"run_id,omitempty"`
	// Schedule refers to the journal item, of kind ScheduleItem, that holds a ScheduledRun.
	Schedule string `json:"schedule,omitempty"`
}

// ScheduleItem is the kind of the journal items that hold a ScheduledRun.
const ScheduleItem = "schedule"

// ScheduledRun is what each tick of a schedule runs, and on whose behalf.
type ScheduledRun struct {
	Request   RunRequest `json:"request"`
	Principal Principal  `json:"principal"`
	// Cron and Timezone are as they were given. Temporal keeps only their compiled form.
	Cron      string    `json:"cron"`
	Timezone  string    `json:"timezone"`
	CreatedAt time.Time `json:"created_at"`
}

// Orchestration is the payload of Orchestrate.
type Orchestration struct {
	RunRequest
	Goal
}

// Approval is the payload of the approval signal and update.
type Approval struct {
	// ApprovalID names the request. A gate may be named by Step instead.
	ApprovalID string `json:"approval_id,omitempty"`
	Step       string `json:"step,omitempty"`
	// Approved is required, unless Resolve is set.
	Approved *bool  `json:"approved,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Except   []int  `json:"except,omitempty"`
	// Resolve settles an unknown outcome: done (with Result), again or fail.
	Resolve Verdict `json:"resolve,omitempty"`
	Result  string  `json:"result,omitempty"`
}

// Decision reads the answer out of the payload.
func (a Approval) Decision() (Decision, error) {
	decision := Decision{Verdict: a.Resolve, Reason: a.Reason, Result: a.Result, Except: a.Except}
	switch {
	case a.ApprovalID == "" && a.Step == "":
		return decision, Failf(CodeInvalid, "an approval needs approval_id, or a gate's step")
	case (a.Approved == nil) == (a.Resolve == ""):
		return decision, Failf(CodeInvalid, "an approval needs either approved or resolve")
	case a.Approved == nil:
	case *a.Approved:
		decision.Verdict = VerdictApproved
	default:
		decision.Verdict = VerdictRejected
	}
	return decision, nil
}
