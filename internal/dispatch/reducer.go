package dispatch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidemark-run/tidemark/ontology"
)

// BlockRejected is the blocker of a gate that a person did not approve.
const BlockRejected = "human_approval_rejected"

// Reduction is what a wave's receipts lead to.
type Reduction struct {
	State    State        `json:"state"`
	Decision GateDecision `json:"gate_decision"`
	Actions  ActionSet    `json:"action_set"`
}

// Reduce decides the gate of the plan's wave. approved says that a person
// approved it, which counts only where one is needed and every receipt passes.
func (c *Coordinator) Reduce(state State, plan RunPlan, receipts []json.RawMessage, approved bool) Reduction {
	admitted, blockers := plan.Weigh(receipts)
	if !c.selects(state, plan) {
		blockers = append(blockers, "plan_not_selected")
	}
	if len(blockers) == 0 && !approved && c.Document.Question(plan.Wave) != "" {
		blockers = List{BlockRejected}
	}
	slices.Sort(blockers)
	blockers = slices.Compact(blockers)

	decision, next := GateBlock, &RunPlan{}
	state.State, state.Blockers = GateBlock, blockers
	if len(blockers) == 0 {
		decision, state.State = GatePass, GatePass
		state.Completed = append(slices.Clone(state.Completed), plan.Wave.ID)
		if next = c.next(state.Completed); next == nil {
			next, state.State = &RunPlan{}, Complete
		}
		state.Wave = ID(next.Wave.ID)
	}
	state.Eligible = actionIDs(next.Actions)
	return Reduction{
		State: state,
		Decision: GateDecision{
			Stamp: c.stamp.as("gate-decision"), Wave: plan.Wave.ID, Gate: plan.Wave.Gate, Decision: decision, Required: actionIDs(plan.Actions),
			Admitted: admitted, NextWave: ID(next.Wave.ID), NextActions: state.Eligible, Blockers: blockers,
		},
		Actions: ActionSet{
			Stamp: c.stamp.as("action-set"), SourceWave: plan.Wave.ID, SourceGate: plan.Wave.Gate, Decision: decision,
			NextWave: ID(next.Wave.ID), Actions: append([]Action{}, next.Actions...),
		},
	}
}

// selects reports whether plan is, unaltered, that of the wave which state has ready.
func (c *Coordinator) selects(state State, plan RunPlan) bool {
	due := c.next(state.Completed)
	return due != nil && state.Stamp == c.stamp.as("state") && (state.State == WaveReady || state.State == GatePass) &&
		state.Wave == ID(due.Wave.ID) && bytes.Equal(ontology.JSON(due), ontology.JSON(plan))
}

// Weigh returns the ids of the actions that have an admitted receipt, and all that the receipts hold against the gate.
func (p *RunPlan) Weigh(receipts []json.RawMessage) (admitted, blockers List) {
	actions, counts := make(map[string]*Action, len(p.Actions)), map[string]int{}
	for i, action := range p.Actions {
		actions[action.ID] = &p.Actions[i]
	}
	for _, raw := range receipts {
		var receipt Receipt
		if receiptSchema().Validate(raw) != nil || json.Unmarshal(raw, &receipt) != nil {
			blockers = append(blockers, "malformed_receipt")
		} else if action := actions[receipt.Action]; action == nil {
			blockers = append(blockers, "unexpected_receipt:"+receipt.Action)
		} else if differing := action.disowns(raw, receipt.Agent); differing != "" {
			blockers = append(blockers, fmt.Sprintf("%s:identity_mismatch:%s", action.ID, differing))
		} else {
			counts[action.ID]++
			blockers = append(blockers, receipt.objections()...)
		}
	}
	for _, action := range p.Actions {
		if counts[action.ID] == 0 {
			blockers = append(blockers, "missing_receipt:"+action.ID)
			continue
		}
		if admitted = append(admitted, action.ID); counts[action.ID] > 1 {
			blockers = append(blockers, "duplicate_receipt:"+action.ID)
		}
	}
	return admitted, blockers
}

// disowns names the fields in which a well-formed receipt is not the action's.
func (a *Action) disowns(receipt json.RawMessage, agent string) string {
	var claimed map[string]json.RawMessage
	_ = json.Unmarshal(receipt, &claimed)
	own := a.blankReceipt()
	own.Agent = agent
	return own.differences(claimed)
}

func (r *Receipt) objections() (blockers List) {
	if r.Status != Pass {
		blockers = append(blockers, r.Action+":status:"+r.Status)
	}
	if r.Validation != Pass {
		blockers = append(blockers, r.Action+":validation:"+r.Validation)
	}
	for _, blocker := range r.Blockers {
		blockers = append(blockers, r.Action+":"+blocker)
	}
	return blockers
}
