package dispatch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/tidemark-run/tidemark/ontology"
)

// Coordinator is a valid, capability-bound dispatch, compiled for one run. It never changes.
type Coordinator struct {
	Document *Document
	// Plans holds a plan for each wave, in declared order.
	Plans []RunPlan
	stamp Stamp
	// actions finds an action by its id.
	actions map[string]*Action
}

// NewCoordinator compiles a document that has passed validation. Each agent and
// each wave may take one of a run's steps, so their sum is bounded by ontology.MaxSteps.
func NewCoordinator(doc *Document, run ontology.RunID) (*Coordinator, error) {
	c := &Coordinator{Document: doc, stamp: Stamp{DispatchID: doc.ID, RunID: run}, actions: map[string]*Action{}}
	roles, agents := map[string]Role{}, 0
	for _, role := range doc.Strategy.Roles {
		roles[role.ID], agents = role, agents+role.AgentCount
	}
	if waves := len(doc.Strategy.Waves); agents+waves > ontology.MaxSteps {
		return nil, ontology.Failf(ontology.CodeLimit, "%d agents and %d waves are more than the limit of %d together", agents, waves, ontology.MaxSteps)
	}
	for _, wave := range doc.Strategy.Waves {
		plan := RunPlan{Stamp: c.stamp.as("run-plan"), State: WaveReady, Validation: Pass, Wave: wave}
		for _, id := range wave.Roles {
			for ordinal := range roles[id].AgentCount {
				action := c.action(len(c.actions)+1, wave.ID, roles[id], ordinal)
				c.actions[action.ID] = &action
				plan.Actions, plan.Artifacts = append(plan.Actions, action), append(plan.Artifacts, actionFile(action.ID))
			}
		}
		c.Plans = append(c.Plans, plan)
	}
	return c, nil
}

func (c *Coordinator) action(n int, wave string, role Role, ordinal int) Action {
	return Action{
		Stamp: c.stamp.as("action"), ID: fmt.Sprintf("spawn-%04d", n), Action: OpSpawn, Wave: wave,
		Step: role.Steps[0], Steps: role.Steps, AgentOrdinal: ordinal, AgentCount: role.AgentCount,
		Context: Context{
			Role: role.ID, Capability: role.Capability, Target: role.Target, Mode: role.Mode,
			Scope: role.Scope, Inputs: role.Inputs, Outputs: role.Outputs,
		},
	}
}

// Action returns the action with this id, or nil.
func (c *Coordinator) Action(id string) *Action { return c.actions[id] }

// Sources yields each action of an earlier wave whose receipt is among an action's inputs, with that input.
func (c *Coordinator) Sources(of *Action) iter.Seq2[string, *Action] {
	return func(yield func(ref string, source *Action) bool) {
		inputs := setOf(of.Inputs)
		for _, plan := range c.Plans {
			if plan.Wave.ID == of.Wave {
				return
			}
			for i, source := range plan.Actions {
				at := slices.IndexFunc(source.Outputs, func(ref string) bool { return inputs[ref] })
				if at >= 0 && !yield(source.Outputs[at], &plan.Actions[i]) {
					return
				}
			}
		}
	}
}

// Start is the state in which the first wave is ready.
func (c *Coordinator) Start() State {
	first := c.next(nil)
	return State{
		Stamp: c.stamp.as("state"), State: WaveReady, Validation: Pass, Authorization: c.Document.Strategy.Authorization,
		Wave: ID(first.Wave.ID), Eligible: actionIDs(first.Actions),
	}
}

// next is the first incomplete wave whose dependencies are complete, or nil.
func (c *Coordinator) next(completed []string) *RunPlan {
	done := setOf(completed)
	for i, plan := range c.Plans {
		if !done[plan.Wave.ID] && len(done.lacks(plan.Wave.DependsOn)) == 0 {
			return &c.Plans[i]
		}
	}
	return nil
}

// CheckSpawn refuses an action that is not in the plan, was not persisted as
// planned, or has been attempted. Nothing may be spawned without it.
func (p *RunPlan) CheckSpawn(id string, persisted json.RawMessage, attempted bool) error {
	at := slices.IndexFunc(p.Actions, func(a Action) bool { return a.ID == id })
	switch {
	case at < 0:
		return blocker("unknown_action", id)
	case persisted == nil:
		return blocker("unpersisted_action", id)
	case actionSchema().Validate(persisted) != nil || !bytes.Equal(persisted, ontology.JSON(p.Actions[at])):
		return blocker("altered_action", id)
	case attempted:
		return blocker("replayed_action", id)
	}
	return nil
}

// Binding ties an action to the agent that its spawn returned.
type Binding struct {
	Action string `json:"action_id"`
	Agent  string `json:"agent_id"`
}

// CheckBindings refuses to wait unless each of the actions has an agent of its own, and there are no others.
func CheckBindings(actions []Action, bindings []Binding) error {
	ids := actionIDs(actions)
	planned, bound, agents := setOf(ids), set{}, set{}
	for _, b := range bindings {
		switch {
		case !planned[b.Action]:
			return blocker("foreign_binding", b.Action)
		case b.Agent == "":
			return blocker("absent_binding", b.Action)
		case bound[b.Action] || agents[b.Agent]:
			return blocker("duplicate_binding", b.Action)
		}
		bound[b.Action], agents[b.Agent] = true, true
	}
	if absent := bound.lacks(ids); len(absent) > 0 {
		return blocker("absent_binding", absent[0])
	}
	return nil
}

// Failures of a dispatch's run, and of an agent's step.
const (
	CodeGateBlocked ontology.Code = GateBlock
	CodeBlocked     ontology.Code = "dispatch_blocked" // by anything but a gate
	CodeNotPassed   ontology.Code = "receipt_not_passed"
)

func blocker(what, action string) error { return ontology.Failf(CodeBlocked, "%s:%s", what, action) }
