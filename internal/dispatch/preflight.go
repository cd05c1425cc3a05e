package dispatch

import (
	"cmp"
	"slices"

	"github.com/tidemark-run/tidemark/ontology"
)

// The operations that a host must offer.
const (
	OpSpawn     = "spawn"
	OpWait      = "wait"
	OpInterrupt = "interrupt"
	OpInventory = "inventory"
)

// Operations lists what a host must offer.
func Operations() []string { return []string{OpSpawn, OpWait, OpInterrupt, OpInventory} }

// Blockers of a preflight, in the order in which they are looked for.
const (
	BlockArguments     = "invalid_arguments"
	BlockValidation    = "dispatch_validation_failed"
	BlockAuthorization = "execution_authorization_not_satisfied"
	BlockOperations    = "native_host_operations_missing"
	BlockUnbound       = "dispatch_not_capability_bound"
	BlockLimit         = string(ontology.CodeLimit)
	BlockCapability    = "capability_unresolved"
)

// Preflight is the receipt of the checks that come before any spawn.
type Preflight struct {
	Stamp
	Command       string `json:"command"`
	Status        string `json:"status"`
	State         string `json:"state"`
	Validation    string `json:"validation_status"`
	Authorization string `json:"authorization_status"`
	Host          string `json:"host_id"`
	Required      List   `json:"required_operations"`
	Available     List   `json:"available_operations"`
	Missing       List   `json:"missing_operations"`
	SpawnAttempts int    `json:"spawn_attempt_count"`
	// ActionCount counts the first wave's actions.
	ActionCount int  `json:"action_count"`
	PlanEmitted bool `json:"run_plan_emitted"`
	Blockers    List `json:"blockers"`
}

// Clearance is a preflight receipt, and the reasons for its blocker in words.
type Clearance struct {
	Preflight Preflight `json:"preflight"`
	Reasons   List      `json:"reasons,omitempty"`
}

// Misspoken is the clearance of a command that does not keep to the grammar.
func Misspoken(run ontology.RunID, reason string) Clearance {
	return unchecked(run).Blocked(BlockArguments, reason)
}

func unchecked(run ontology.RunID) Clearance {
	return Clearance{Preflight: Preflight{
		Stamp: Stamp{RunID: run}.as("preflight-receipt"), Command: "orchestrate execute <dispatch.json>",
		Validation: Block, Authorization: "unresolved", Host: "temporal", Required: Operations(),
	}}
}

// Blocked returns the clearance of a preflight that found a blocker.
func (c Clearance) Blocked(blocker string, reasons ...string) Clearance {
	p := &c.Preflight
	p.Status, p.State, p.ActionCount, p.PlanEmitted, p.Blockers = Block, Blocked, 0, false, List{blocker}
	c.Reasons = reasons
	return c
}

// Check is the preflight of a document, given the operations that the live host
// offers. The coordinator is nil unless it passes. What is left to the caller is to find its capabilities.
func Check(data []byte, run ontology.RunID, available []string) (Clearance, *Coordinator) {
	c := unchecked(run)
	p := &c.Preflight
	doc, found := Validate(data)
	p.DispatchID, p.Validation, p.Available = doc.ID, found.Verdict, slices.Sorted(slices.Values(available))
	if found.Verdict != Pass {
		return c.Blocked(BlockValidation, slices.Concat(found.Blocks, found.Flags)...), nil
	}
	switch p.Authorization = cmp.Or(doc.Strategy.Authorization, p.Authorization); p.Authorization {
	case "approved", "not_needed":
	case "requires_user_permission":
		c = c.Blocked(BlockAuthorization, `subagent_strategy.authorization is requires_user_permission: set it to "approved" once the user has agreed`)
		c.Preflight.State = AuthorizationPending
		return c, nil
	case "blocked":
		return c.Blocked(BlockAuthorization, "subagent_strategy.authorization is blocked"), nil
	default:
		return c.Blocked(BlockAuthorization, "the dispatch has no subagent_strategy, so nothing in it is authorized to run"), nil
	}
	if missing := setOf(available).lacks(p.Required); len(missing) > 0 {
		p.Missing = missing
		return c.Blocked(BlockOperations, "the engine cannot reach Temporal, a worker or its journal"), nil
	}
	if !doc.Strategy.bound() {
		return c.Blocked(BlockUnbound, "subagent_strategy.binding_mode is not capability-bound, so the dispatch names no agents to run"), nil
	}
	coordinator, err := NewCoordinator(doc, run)
	if err != nil {
		return c.Blocked(BlockLimit, err.Error()), nil
	}
	return Clearance{Preflight: coordinator.passed()}, coordinator
}

// passed is the receipt of the preflight that let the dispatch run.
func (c *Coordinator) passed() Preflight {
	p := unchecked(c.stamp.RunID).Preflight
	p.DispatchID, p.Authorization, p.Available = c.Document.ID, c.Document.Strategy.Authorization, slices.Sorted(slices.Values(p.Required))
	p.Status, p.State, p.Validation, p.ActionCount, p.PlanEmitted = Pass, WaveReady, Pass, len(c.Plans[0].Actions), true
	return p
}
