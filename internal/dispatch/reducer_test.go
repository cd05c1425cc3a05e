package dispatch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/ontology"
)

func compile(t rapid.TB, edits ...string) *Coordinator {
	clearance, c := Check(harbour(edits...), run, Operations())
	if c == nil {
		t.Fatalf("%+v", clearance)
	}
	return c
}

func answered(action Action, answer string) Receipt {
	return action.Receipt(Result{Agent: "agent-of-" + action.ID, Answer: json.RawMessage(answer)})
}

func passing(plan RunPlan) (receipts []json.RawMessage) {
	for _, action := range plan.Actions {
		receipts = append(receipts, ontology.JSON(answered(action, `{"status":"pass"}`)))
	}
	return receipts
}

func TestActionsAreNumberedAcrossWaves(t *testing.T) {
	c := compile(t, `wave.0.role_ids=["listing","sounding"]`)
	var got []string
	for _, plan := range c.Plans {
		for i, a := range plan.Actions {
			got = append(got, fmt.Sprint(a.ID, " ", a.Wave, " ", a.Role, " ", a.AgentOrdinal, "/", a.AgentCount, " ", plan.Artifacts[i]))
		}
	}
	if want := []string{
		"spawn-0001 survey listing 0/1 actions/spawn-0001.json", "spawn-0002 survey sounding 0/2 actions/spawn-0002.json",
		"spawn-0003 survey sounding 1/2 actions/spawn-0003.json", "spawn-0004 chart drawing 0/1 actions/spawn-0004.json",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	want := `{"wave_id":"chart","role_ids":["drawing"],"parallel":false,"join_policy":"all","depends_on_waves":["survey"],"gate_after":null,"on_incomplete":"block"}`
	if got := string(ontology.JSON(c.Plans[1].Wave)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestOnlyAPersistedActionIsSpawnedOnce(t *testing.T) {
	c := compile(t)
	plan, persisted := c.Plans[0], ontology.JSON(c.Plans[0].Actions[2])
	for want, err := range map[string]error{
		"<nil>":                         plan.CheckSpawn("spawn-0003", persisted, false),
		"unknown_action:spawn-0004":     plan.CheckSpawn("spawn-0004", ontology.JSON(c.Plans[1].Actions[0]), false),
		"unpersisted_action:spawn-0003": plan.CheckSpawn("spawn-0003", nil, false),
		"altered_action:spawn-0003":     plan.CheckSpawn("spawn-0003", json.RawMessage(strings.Replace(string(persisted), `["register/"]`, `["logs/"]`, 1)), false),
		"replayed_action:spawn-0003":    plan.CheckSpawn("spawn-0003", persisted, true),
	} {
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBindingsAreCheckedBeforeWaiting(t *testing.T) {
	actions, first := compile(t).Plans[0].Actions[:2], Binding{"spawn-0001", "a"}
	for _, c := range []struct {
		more []Binding
		want string
	}{
		{[]Binding{{"spawn-0002", "b"}}, "<nil>"},
		{nil, "absent_binding:spawn-0002"},
		{[]Binding{{"spawn-0002", ""}}, "absent_binding:spawn-0002"},
		{[]Binding{{"spawn-0002", "a"}}, "duplicate_binding:spawn-0001"},
		{[]Binding{{"spawn-0002", "b"}, {"spawn-0001", "c"}}, "duplicate_binding:spawn-0001"},
		{[]Binding{{"spawn-0002", "b"}, {"spawn-0004", "c"}}, "foreign_binding:spawn-0004"},
	} {
		if err := CheckBindings(actions, append(c.more, first)); fmt.Sprint(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestResultsBecomeReceipts(t *testing.T) {
	action := compile(t).Plans[1].Actions[0]
	for want, receipt := range map[string]Receipt{
		"pass pass [a.svg] []":                             answered(action, `{"status":"pass","artifacts":["a.svg"],"role":"drawing","Status":"fail"}`),
		"fail pass [] [too shallow]":                       answered(action, `{"status":"fail","blockers":["too shallow"]}`),
		"block block [] [identity_mismatch:agent_id,role]": answered(action, `{"status":"pass","role":"listing","agent_id":"other"}`),
		"block block [] [malformed_result]":                answered(action, `{"status":"timed_out"}`),
		"fail block [] [agent_failed:turn_limit]":          action.Receipt(Result{Agent: "a", Code: ontology.CodeTurnLimit}),
		"timed_out block [] [missing_result]":              action.Receipt(Result{Agent: "a"}),
	} {
		if got := fmt.Sprint(receipt.Status, " ", receipt.Validation, " ", receipt.Artifacts, " ", receipt.Blockers); got != want || receipt.Role != "drawing" {
			t.Errorf("got %s, want %s", got, want)
		}
		if err := receiptSchema().Validate(ontology.JSON(receipt)); err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func brief(r Reduction) string {
	return fmt.Sprintf("%s %q %v %v %v", r.State.State, r.State.Wave, r.State.Completed, actionIDs(r.Actions.Actions), r.Decision.Blockers)
}

func TestWavesAdvanceThroughTheirGates(t *testing.T) {
	c, human, joined := compile(t), compile(t, `gates.0.kind="human_approval"`), compile(t, `wave.1.join_policy="human_gate"`)
	survey, chart := c.Plans[0], c.Plans[1]
	opened := c.Reduce(c.Start(), survey, passing(survey), false)
	blocked := c.Reduce(c.Start(), survey, passing(survey)[1:], false)
	shortened := survey
	shortened.Actions = survey.Actions[:1]
	for _, step := range []struct {
		got  Reduction
		want string
	}{
		{opened, `gate_pass "chart" [survey] [spawn-0004] []`},
		{c.Reduce(opened.State, chart, passing(chart), false), `complete "" [survey chart] [] []`},
		{blocked, `gate_block "survey" [] [] [missing_receipt:spawn-0001]`},
		{c.Reduce(blocked.State, survey, passing(survey), false), `gate_block "survey" [] [] [plan_not_selected]`},
		{c.Reduce(c.Start(), chart, passing(chart), false), `gate_block "survey" [] [] [plan_not_selected]`},
		{c.Reduce(c.Start(), shortened, passing(shortened), false), `gate_block "survey" [] [] [plan_not_selected]`},
		{human.Reduce(c.Start(), survey, passing(survey), false), `gate_block "survey" [] [] [human_approval_rejected]`},
		{human.Reduce(c.Start(), survey, passing(survey), true), `gate_pass "chart" [survey] [spawn-0004] []`},
		{joined.Reduce(opened.State, joined.Plans[1], passing(chart), false), `gate_block "chart" [survey] [] [human_approval_rejected]`},
	} {
		if got := brief(step.got); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}

// spoil makes one receipt missing, duplicate, foreign, malformed or failing.
func spoil(t *rapid.T, c *Coordinator, receipts []json.RawMessage, at int) []json.RawMessage {
	var fields map[string]any
	if err := json.Unmarshal(receipts[at], &fields); err != nil {
		t.Fatal(err)
	}
	switch rapid.SampledFrom([]string{"missing", "duplicate", "extra", "foreign", "fails", "blocked", "incomplete", "padded", "garbage"}).Draw(t, "fault") {
	case "missing":
		return slices.Delete(receipts, at, at+1)
	case "duplicate":
		return append(receipts, receipts[at])
	case "extra":
		return append(receipts, passing(c.Plans[1])...)
	case "foreign":
		key := rapid.SampledFrom([]string{"dispatch_id", "run_id", "wave_id", "step_id", "role", "capability_ref", "action_id"}).Draw(t, "field")
		fields[key] = rapid.SampledFrom([]string{"other", "spawn-0099", ""}).Draw(t, "value")
	case "fails":
		fields[rapid.SampledFrom([]string{"status", "validation"}).Draw(t, "field")] = rapid.SampledFrom([]any{Fail, Block, TimedOut, "PASS", nil}).Draw(t, "value")
	case "blocked":
		fields["blockers"] = []string{rapid.String().Draw(t, "blocker")}
	case "incomplete":
		delete(fields, rapid.SampledFrom(slices.Sorted(maps.Keys(fields))).Draw(t, "field"))
	case "padded":
		fields["status"], fields["Status"] = Fail, Pass
	case "garbage":
		receipts[at] = rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		return receipts
	}
	receipts[at] = ontology.JSON(fields)
	return receipts
}

func TestNoBadReceiptOpensAGate(t *testing.T) {
	var variants []*Coordinator
	for _, kind := range []string{"quality", "human_approval"} {
		for _, count := range []int{1, 2, 5} {
			variants = append(variants, compile(t, `gates.0.kind="`+kind+`"`, fmt.Sprint("role.0.agent_count=", count)))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		c := variants[rapid.IntRange(0, len(variants)-1).Draw(t, "variant")]
		plan := c.Plans[0]
		receipts := rapid.Permutation(passing(plan)).Draw(t, "order")
		if sound := c.Reduce(c.Start(), plan, receipts, true); sound.Decision.Decision != GatePass {
			t.Fatalf("sound receipts gave %s", brief(sound))
		}
		spoilt := rapid.SliceOfNDistinct(rapid.IntRange(0, len(receipts)-1), 1, 2, rapid.ID).Draw(t, "spoilt")
		slices.Sort(spoilt)
		for _, at := range slices.Backward(spoilt) {
			receipts = spoil(t, c, receipts, at)
		}
		r := c.Reduce(c.Start(), plan, receipts, true)
		if r.Decision.Decision != GateBlock || r.State.State != GateBlock || len(r.Actions.Actions)+len(r.State.Eligible)+len(r.State.Completed) > 0 {
			t.Fatalf("got %s", brief(r))
		}
		if b := r.Decision.Blockers; !slices.IsSorted(b) || len(slices.Compact(slices.Clone(b))) != len(b) {
			t.Fatalf("blockers %q", b)
		}
		if again := c.Reduce(c.Start(), plan, rapid.Permutation(receipts).Draw(t, "again"), true); brief(again) != brief(r) {
			t.Fatalf("the order of receipts matters: %s", brief(again))
		}
	})
}
