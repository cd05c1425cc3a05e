package ontology

// The search attributes of a run's Temporal workflow.
const (
	AttributeRunID    = "TidemarkRunId"    // keyword
	AttributeWorkflow = "TidemarkWorkflow" // keyword
	AttributeWaiting  = "TidemarkWaiting"  // bool
)
