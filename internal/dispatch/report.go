package dispatch

import (
	"encoding/json"
	"fmt"

	"github.com/tidemark-run/tidemark/ontology"
)

// Summary is where a dispatch stands, and what has happened in it.
type Summary struct {
	Preflight Preflight `json:"preflight"`
	State     State     `json:"state"`
	Receipts  []Receipt `json:"receipts"`
	Events    []Event   `json:"events"`
}

// Report holds every record of a dispatch.
type Report struct {
	Summary
	// Reasons says in words why the preflight blocked.
	Reasons    List             `json:"reasons,omitempty"`
	Plans      []RunPlan        `json:"plans,omitempty"`
	Decisions  []GateDecision   `json:"gate_decisions,omitempty"`
	ActionSets []ActionSet      `json:"action_sets,omitempty"`
	Closeout   *PartialCloseout `json:"partial_wave_closeout,omitempty"`
}

// Report is that of a dispatch that has gone no further than its preflight.
func (c Clearance) Report() *Report {
	p := c.Preflight
	state := State{Stamp: p.as("state"), State: p.State, Validation: p.Validation, Authorization: p.Authorization, Blockers: p.Blockers}
	return &Report{Summary: Summary{Preflight: p, State: state, Receipts: []Receipt{}, Events: []Event{}}, Reasons: c.Reasons}
}

// Report reads a ledger. halted is the code with which the run has failed or was cancelled, if it has.
func (c *Coordinator) Report(ledger []Entry, halted ontology.Code) *Report {
	r := &Report{Summary: Summary{Preflight: c.passed(), State: c.Start(), Receipts: []Receipt{}, Events: Stream(ledger)}}
	for _, entry := range ledger {
		switch {
		case entry.Plan != nil:
			r.Plans = append(r.Plans, *entry.Plan)
		case entry.Receipt != nil:
			r.Receipts = append(r.Receipts, *entry.Receipt)
		case entry.Reduction != nil:
			r.State = entry.Reduction.State
			r.Decisions, r.ActionSets = append(r.Decisions, entry.Reduction.Decision), append(r.ActionSets, entry.Reduction.Actions)
		case entry.Closeout != nil:
			r.Closeout, halted = entry.Closeout, BlockSpawn
		case entry.Blocker != "":
			halted = ontology.Code(entry.Blocker)
		}
	}
	if halted != "" && r.State.State != GateBlock {
		r.State.State, r.State.Eligible, r.State.Blockers = Blocked, nil, List{string(halted)}
	}
	return r
}

// Output is the run's output: the state, and what each agent reported.
func (r *Report) Output() json.RawMessage {
	type reported struct {
		Action    string `json:"action_id"`
		Role      string `json:"role"`
		Status    string `json:"status"`
		Artifacts List   `json:"artifacts"`
	}
	output := struct {
		State  string     `json:"state"`
		Agents []reported `json:"agents"`
	}{r.State.State, []reported{}}
	for _, receipt := range r.Receipts {
		output.Agents = append(output.Agents, reported{receipt.Action, receipt.Role, receipt.Status, receipt.Artifacts})
	}
	return ontology.JSON(output)
}

// Files lays the records out as a folder, by slash-separated path. No text of the dispatch reaches a path.
func (r *Report) Files() map[string][]byte {
	files := map[string][]byte{"events.jsonl": nil}
	put := func(path string, record any) {
		indented, _ := json.MarshalIndent(record, "", "  ") // records always encode
		files[path] = append(indented, '\n')
	}
	put("preflight.json", r.Preflight)
	put("state.json", r.State)
	for i, plan := range r.Plans {
		put(waveFile(i, "run-plan"), plan)
		for _, action := range plan.Actions {
			put(actionFile(action.ID), action)
		}
	}
	for _, receipt := range r.Receipts {
		put("receipts/"+receipt.Action+".json", receipt)
	}
	for i, decision := range r.Decisions {
		put(waveFile(i, "gate-decision"), decision)
	}
	for i, actions := range r.ActionSets {
		put(waveFile(i, "action-set"), actions)
	}
	if r.Closeout != nil {
		put("partial-wave-closeout.json", r.Closeout)
	}
	for _, event := range r.Events {
		files["events.jsonl"] = append(append(files["events.jsonl"], ontology.JSON(event)...), '\n')
	}
	return files
}

func waveFile(index int, record string) string {
	return fmt.Sprintf("waves/%d/%s.json", index+1, record)
}
