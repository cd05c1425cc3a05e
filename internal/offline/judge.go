package offline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// maxQuoted bounds the characters of a value in a fault.
const maxQuoted = 600

// judge lists where a run differs from its test.
func (t trial) judge(seen *record) []ontology.Fault {
	n, want := &notes{project: t.project, faults: []ontology.Fault{}}, t.Tests[t.index].Expect
	for _, slip := range seen.slips {
		n.addf(path{"tests", t.index}, "%s", slip)
	}
	at := path{"tests", t.index, "expect"}
	if n.judgeEnding(at, want, seen.envelope); seen.envelope.Status != refused || want.Status == refused {
		n.judgeSteps(at, want, seen)
		n.judgePlaces(at, want, seen)
		n.judgeCalls(at, want.Calls, seen.calls)
	}
	return n.sorted()
}

func (n *notes) judgeEnding(at path, want expectation, got *ontology.Envelope) {
	status, failure := want.Status, cmp.Or(got.Error, &ontology.Failure{})
	if status == "" && want.Error != "" {
		status = ontology.Failed
	}
	if status = cmp.Or(status, ontology.Completed); got.Status != status || want.Error != "" && failure.Code != want.Error {
		n.addf(at.to("status"), "expected %s, but the run is %s", strings.TrimSpace(string(status)+" "+string(want.Error)), ending(got))
	} else if !strings.Contains(failure.Message, want.Message) {
		n.addf(at.to("message"), "expected an error that holds %q, but the run is %s", want.Message, ending(got))
	}
	if want.Degraded != nil && got.Degraded != *want.Degraded {
		n.addf(at.to("degraded"), "expected degraded to be %t", *want.Degraded)
	}
}

func ending(run *ontology.Envelope) string {
	switch request, failure := run.ApprovalRequest, run.Error; {
	case request != nil:
		return fmt.Sprintf("%s for a decision on %s (%s): %s", run.Status, request.Step, request.Kind, request.Reason)
	case failure != nil && failure.Step != "":
		return fmt.Sprintf("%s at %s (%s): %s", run.Status, failure.Step, failure.Code, failure.Message)
	case failure != nil:
		return fmt.Sprintf("%s (%s): %s", run.Status, failure.Code, failure.Message)
	}
	return string(run.Status)
}

func (n *notes) judgeSteps(at path, want expectation, seen *record) {
	if got := seen.outputs[""]; !matches(want.Output, got) {
		n.addf(at.to("output"), "expected the output %s, not %s", quote(want.Output), quote(got))
	}
	steps := seen.envelope.Steps
	if seen.envelope.Status == refused { // it has none, and none has begun
		for _, step := range n.root.Steps {
			steps = append(steps, ontology.StepState{ID: step.ID, Status: ontology.Pending})
		}
	}
	for _, step := range steps {
		if status, named := want.Steps[step.ID]; named && step.Status != status {
			n.addf(at.to("steps", step.ID), "expected %s to be %s, not %s", step.ID, status, strings.TrimSpace(string(step.Status)+" "+string(step.Error)))
		}
		if got := seen.outputs[step.ID]; !matches(want.Outputs[step.ID], got) {
			n.addf(at.to("outputs", step.ID), "expected %s to give %s, not %s", step.ID, quote(want.Outputs[step.ID]), quote(got))
		}
	}
}

func (n *notes) judgePlaces(at path, want expectation, seen *record) {
	for key, texts := range want.Prompts {
		var shown strings.Builder
		for _, place := range slices.Sorted(maps.Keys(seen.shown)) {
			if fit(key, place) >= 0 {
				shown.WriteString(seen.shown[place])
			}
		}
		for _, text := range texts {
			if !strings.Contains(shown.String(), text) {
				n.addf(at.to("prompts", key), "expected %s to be shown %q, but it was shown %s", key, text, quote(ontology.JSON(shown.String())))
			}
		}
	}
	for key, times := range want.Asked {
		asked := 0
		for place, requests := range seen.asked {
			if fit(key, place) >= 0 {
				asked += requests
			}
		}
		if asked != times {
			n.addf(at.to("asked", key), "expected %s to ask for %d decisions, not %d", key, times, asked)
		}
	}
}

func (n *notes) judgeCalls(at path, want []expectedCall, calls []toolCall) {
	for i, expected := range want {
		var all []json.RawMessage
		matching, times := 0, *cmp.Or(expected.Times, new(1))
		for _, call := range calls {
			if call.Call == expected.Tool {
				if all = append(all, call.Args); matches(expected.Args, call.Args) {
					matching++
				}
			}
		}
		if matching == times {
			continue
		}
		message := fmt.Sprintf("expected %d calls of %s, not %d", times, strings.TrimSpace(expected.Tool+" "+string(expected.Args)), matching)
		if len(all) > 0 {
			message += "; it was called with " + quote(ontology.JSON(all))
		}
		n.addf(at.to("calls", i), "%s", message)
	}
}

func quote(value json.RawMessage) string {
	text, cut := ontology.Clip(cmp.Or(string(value), "null"), maxQuoted)
	if cut {
		text += "..."
	}
	return text
}

// matches compares JSON. An object may have more keys than are wanted, and an absent want matches anything.
func matches(want, got json.RawMessage) bool { return want == nil || holds(tree(want), tree(got)) }

func tree(value json.RawMessage) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded) // no value is null
	return decoded
}

func holds(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			ok = ok && holds(value, got[key])
		}
		return ok
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, holds)
	case json.Number:
		got, _ := got.(json.Number)
		a, _ := new(big.Rat).SetString(string(want))
		b, _ := new(big.Rat).SetString(string(got))
		return a != nil && b != nil && a.Cmp(b) == 0
	}
	return want == got
}
