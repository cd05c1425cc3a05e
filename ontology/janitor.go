package ontology

// Swept is the result of the Janitor workflow: what one sweep did.
type Swept struct {
	// WorkflowID is the sweep's own. The next one deletes it from Temporal if it did nothing.
	WorkflowID string `json:"workflow_id,omitempty"`
	Chores
}

// Chores counts a sweep's work.
type Chores struct {
	// Closed runs had lost their workflow, and Launched ones never got one.
	Closed   int `json:"closed"`
	Launched int `json:"launched"`
	// Woken steps had been decided. Cancelled workflows had outlived their run.
	Woken     int `json:"woken"`
	Cancelled int `json:"cancelled"`
	// Erased counts erasures in the journal, and Expired the runs deleted from the graph.
	Erased  int `json:"erased"`
	Expired int `json:"expired"`
}
