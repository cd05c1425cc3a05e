package dispatch

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// AnswerSchema is the JSON Schema of an agent's final answer.
const AnswerSchema = `{"type":"object","required":["status"],"properties":{"status":{"enum":["pass","fail","block"]},` +
	`"artifacts":{"type":"array","items":{"type":"string"}},"blockers":{"type":"array","items":{"type":"string"}},"handoff_note":{"type":"string"}}}`

var answerSchema = compiled([]byte(AnswerSchema))

// Prompt tells an agent its context and how to report.
func (c *Context) Prompt() string {
	changes := "You may change nothing."
	if c.Writes() {
		changes = "You may write only within write_scope, and never within forbidden_write_scopes."
	}
	return "Apply your capability to the target of this assignment, in its mode.\n\n" + string(ontology.JSON(c)) + "\n\n" + changes +
		" Your final answer becomes the receipt that output_refs names, so do not write that file. In it, status is pass if you did the work" +
		" and it holds, fail if it does not hold, or block if you could not do it; artifacts lists what you produced; blockers lists what" +
		" stands in the way, and is empty on a pass; handoff_note is what later agents need to know."
}

// Result is what the host knows of an agent that has ended.
type Result struct {
	Agent string
	// Answer is the agent's final answer. Without one, Code says why it failed; without either, its wait expired.
	Answer                json.RawMessage
	Code                  ontology.Code
	StartedAt, FinishedAt time.Time
}

// Receipt normalises a result. Whatever the agent claims, the receipt is the action's own.
func (a *Action) Receipt(result Result) Receipt {
	r := a.blankReceipt()
	r.Agent, r.StartedAt, r.FinishedAt = result.Agent, result.StartedAt.UTC(), result.FinishedAt.UTC()
	r.Status, r.Validation = Block, Block
	switch {
	case result.Answer == nil && result.Code == "":
		r.Status, r.Blockers = TimedOut, List{"missing_result"}
	case result.Answer == nil && result.Code != ontology.CodeOutputInvalid:
		r.Status, r.Blockers = Fail, List{"agent_failed:" + string(result.Code)}
	case answerSchema().Validate(result.Answer) != nil:
		r.Blockers = List{"malformed_result"}
	default:
		r.adopt(result.Answer)
	}
	return r
}

func (a *Action) blankReceipt() Receipt {
	return Receipt{Stamp: a.as("receipt"), Action: a.ID, Wave: a.Wave, Step: a.Step, Role: a.Role, Capability: a.Capability}
}

// adopt takes over an answer that fits AnswerSchema.
func (r *Receipt) adopt(answer json.RawMessage) {
	var said map[string]json.RawMessage // a struct would also match "Status"
	_ = json.Unmarshal(answer, &said)
	if differing := r.differences(said); differing != "" {
		r.Blockers = List{"identity_mismatch:" + differing}
		return
	}
	r.Validation = Pass
	for key, into := range map[string]any{"status": &r.Status, "artifacts": &r.Artifacts, "blockers": &r.Blockers} {
		_ = json.Unmarshal(said[key], into) // only an absent one fails
	}
}

// differences names, in order and joined by commas, the identity fields to which claimed gives other values than r does.
func (r *Receipt) differences(claimed map[string]json.RawMessage) string {
	var differing []string
	for _, field := range [][2]string{
		{"action_id", r.Action}, {"agent_id", r.Agent}, {"capability_ref", r.Capability}, {"dispatch_id", r.DispatchID},
		{"role", r.Role}, {"run_id", string(r.RunID)}, {"step_id", r.Step}, {"wave_id", r.Wave},
	} {
		if value, given := claimed[field[0]]; given && ontology.Text(value) != field[1] {
			differing = append(differing, field[0])
		}
	}
	return strings.Join(differing, ",")
}

// Passes reports whether the receipt lets a gate open.
func (r *Receipt) Passes() bool {
	return r.Status == Pass && r.Validation == Pass && len(r.Blockers) == 0
}
