package ontology

// Status is the state of a run or of a step.
type Status string

// Statuses of runs and steps.
const (
	Running   Status = "running"
	Waiting   Status = "waiting" // nothing can go on without a decision
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Statuses of steps only.
const (
	Pending  Status = "pending"
	Skipped  Status = "skipped"
	Blocked  Status = "blocked"
	Rejected Status = "rejected"
)

// Degraded is a trace's status for a run that completed despite a tolerated
// failure. An envelope says "completed" and sets its Degraded flag instead.
const Degraded Status = "degraded"

// Settled reports whether the status is final.
func (s Status) Settled() bool {
	switch s {
	case Completed, Degraded, Failed, Cancelled, Skipped, Blocked, Rejected:
		return true
	}
	return false
}

// Succeeded reports whether a step with this status lets its dependents run.
func (s Status) Succeeded() bool { return s == Completed || s == Skipped }

// Tier is what the action policy says about a tool call.
type Tier string

// The four tiers.
const (
	TierAuto      Tier = "auto"
	TierNotify    Tier = "auto_notify"
	TierApproval  Tier = "approval_required"
	TierForbidden Tier = "forbidden"
)

// Priority orders work that competes for a model or a worker. Empty means PriorityOrchestration.
type Priority string

// The priority classes, most urgent first.
const (
	PriorityInteractive   Priority = "interactive"
	PriorityOrchestration Priority = "orchestration"
	PriorityBackground    Priority = "background"
)

// Rank is lower for more urgent work.
func (p Priority) Rank() int {
	switch p {
	case PriorityInteractive:
		return 0
	case PriorityBackground:
		return 3
	default:
		return 1
	}
}

// ParsePriority reads a priority class or one of its aliases.
func ParsePriority(text string) (Priority, error) {
	switch text {
	case string(PriorityInteractive):
		return PriorityInteractive, nil
	case "", string(PriorityOrchestration), "hydration":
		return PriorityOrchestration, nil
	case string(PriorityBackground), "background_ingestion":
		return PriorityBackground, nil
	}
	return "", Failf(CodeInvalid, "unknown priority %q: use interactive, orchestration or background", text)
}

// Mode is the shape in which a run executes.
type Mode string

// The execution modes.
const (
	ModeWorkflow        Mode = "workflow"
	ModeDispatch        Mode = "dispatch"
	ModeDirect          Mode = "direct_completion"
	ModeSingleServer    Mode = "single_server_agent"
	ModeGraph           Mode = "pydantic_graph"
	ModeServiceRegistry Mode = "service_registry"
	ModeParallel        Mode = "parallel_engine"
)
