package dispatch

import (
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// List is written as [] when it is empty.
type List []string

// MarshalJSON never writes null.
func (l List) MarshalJSON() ([]byte, error) { return ontology.JSON(append([]string{}, l...)), nil }

// ID is written as null when it is empty.
type ID string

// MarshalJSON never writes "".
func (id ID) MarshalJSON() ([]byte, error) {
	if id == "" {
		return []byte("null"), nil
	}
	return ontology.JSON(string(id)), nil
}

// Stamp starts every record.
type Stamp struct {
	SchemaVersion string         `json:"schema_version"`
	DispatchID    string         `json:"dispatch_id"`
	RunID         ontology.RunID `json:"run_id"`
}

// as returns the stamp of the same run's record of another kind.
func (s Stamp) as(kind string) Stamp {
	s.SchemaVersion = "arcanum.native-dispatch-runner." + kind + ".v0.1"
	return s
}

// States of a dispatch. GatePass and GateBlock are also a gate's decisions. Only Complete is success.
const (
	WaveReady            = "wave_ready"
	GatePass             = "gate_pass"
	GateBlock            = "gate_block"
	Complete             = "complete"
	Blocked              = "blocked"
	AuthorizationPending = "authorization_pending"
)

// RunPlan is one wave, compiled.
type RunPlan struct {
	Stamp
	State      string   `json:"state"`
	Validation string   `json:"validation_status"`
	Wave       Wave     `json:"selected_wave"`
	Artifacts  List     `json:"action_artifacts"`
	Actions    []Action `json:"actions"`
}

// Action is the order to spawn one agent.
type Action struct {
	Stamp
	ID           string `json:"action_id"`
	Action       string `json:"action"`
	Wave         string `json:"wave_id"`
	Step         string `json:"step_id"`
	Steps        List   `json:"applies_to_steps"`
	AgentOrdinal int    `json:"agent_ordinal"`
	AgentCount   int    `json:"agent_count"`
	Context
}

// Context is all that an agent is told of the dispatch.
type Context struct {
	Role       string `json:"role"`
	Capability string `json:"capability_ref"`
	Target     string `json:"target"`
	Mode       string `json:"mode"`
	Scope
	Inputs  List `json:"input_refs"`
	Outputs List `json:"output_refs"`
}

// Receipt is how one agent ended.
type Receipt struct {
	Stamp
	Action     string    `json:"action_id"`
	Wave       string    `json:"wave_id"`
	Step       string    `json:"step_id"`
	Role       string    `json:"role"`
	Capability string    `json:"capability_ref"`
	Agent      string    `json:"agent_id"`
	Status     string    `json:"status"`
	Artifacts  List      `json:"artifacts"`
	Validation string    `json:"validation"`
	Blockers   List      `json:"blockers"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
}

// State is where a dispatch stands.
type State struct {
	Stamp
	State         string `json:"state"`
	Validation    string `json:"validation_status"`
	Authorization string `json:"authorization_status"`
	Wave          ID     `json:"selected_wave_id"`
	Eligible      List   `json:"eligible_action_ids"`
	Completed     List   `json:"completed_wave_ids"`
	Blockers      List   `json:"blockers"`
}

// GateDecision says whether a wave's receipts open its gate.
type GateDecision struct {
	Stamp
	Wave        string `json:"wave_id"`
	Gate        ID     `json:"gate_id"`
	Decision    string `json:"decision"`
	Required    List   `json:"required_action_ids"`
	Admitted    List   `json:"admitted_receipt_action_ids"`
	NextWave    ID     `json:"next_wave_id"`
	NextActions List   `json:"next_action_ids"`
	Blockers    List   `json:"blockers"`
}

// ActionSet holds the actions that a decision lets go ahead.
type ActionSet struct {
	Stamp
	SourceWave string   `json:"source_wave_id"`
	SourceGate ID       `json:"source_gate_id"`
	Decision   string   `json:"decision"`
	NextWave   ID       `json:"next_wave_id"`
	Actions    []Action `json:"actions"`
}

// PartialCloseout ends a wave that could not spawn all of its agents.
type PartialCloseout struct {
	Stamp
	Status          string `json:"status"`
	State           string `json:"state"`
	Wave            string `json:"wave_id"`
	Failed          List   `json:"failed_action_ids"`
	Cleaned         List   `json:"cleaned_action_ids"`
	Unattempted     List   `json:"unattempted_action_ids"`
	Dependent       List   `json:"dependent_action_ids"`
	Blockers        List   `json:"blockers"`
	EventValidation string `json:"event_validation_status"`
}

func actionIDs(actions []Action) (ids List) {
	for _, action := range actions {
		ids = append(ids, action.ID)
	}
	return ids
}

func actionFile(id string) string { return "actions/" + id + ".json" }
