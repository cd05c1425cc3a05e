package dispatch

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/ontology"
)

// play writes the ledger of a run in which each action meets its fate: "unspawned", "expired", or else an answer.
func play(c *Coordinator, fates map[string]string) (ledger []Entry) {
	state, after := c.Start(), ID("")
	for _, plan := range c.Plans {
		ledger = append(ledger, plan.Persisted()...)
		var bindings []Binding
		for _, action := range plan.Actions {
			b := Binding{action.ID, "agent-of-" + action.ID}
			if fates[action.ID] == "unspawned" {
				b.Agent = ""
			}
			if ledger = append(ledger, plan.Attempted(action.ID, after), plan.Spawned(b)); b.Agent == "" {
				break
			}
			bindings = append(bindings, b)
		}
		for _, b := range bindings {
			ledger = append(ledger, plan.Registered(b))
		}
		for n, b := range bindings {
			if ledger = append(ledger, plan.Waiting(n)); fates[b.Action] == "expired" {
				ledger = append(ledger, plan.Expired(b), plan.Interrupted(b))
			} else {
				ledger = append(ledger, plan.Terminal(b))
			}
		}
		if len(bindings) < len(plan.Actions) {
			return append(ledger, plan.Abandoned(len(bindings)))
		}
		var receipts []json.RawMessage
		for i, action := range plan.Actions {
			receipt := answered(action, `{"status":"pass"}`)
			if fates[action.ID] == "expired" {
				receipt = action.Receipt(Result{Agent: bindings[i].Agent})
			}
			ledger, receipts = append(ledger, plan.Joined(receipt)), append(receipts, ontology.JSON(receipt))
		}
		reduction := c.Reduce(state, plan, receipts, false)
		if ledger, state, after = append(ledger, plan.Decided(reduction)), reduction.State, plan.Wave.Gate; state.State == GateBlock {
			break
		}
	}
	return ledger
}

func renumbered(events []Event) []Event { return Stream([]Entry{{Events: events}}) }

func TestOnlyWholeStreamsCloseOut(t *testing.T) {
	c := compile(t)
	rapid.Check(t, func(t *rapid.T) {
		fates := rapid.MapOfN(rapid.SampledFrom([]string{"spawn-0001", "spawn-0002", "spawn-0003", "spawn-0004"}),
			rapid.SampledFrom([]string{"unspawned", "expired"}), 0, 2).Draw(t, "fates")
		events := Stream(play(c, fates))
		if err := c.CheckCloseout(events); err != nil {
			t.Fatal(err)
		}
		at := rapid.IntRange(0, len(events)-1).Draw(t, "at")
		if order, closeout := c.CheckOrder(events[:at]), c.CheckCloseout(events[:at]); order != nil || closeout == nil {
			t.Fatalf("the first %d events: order %v, closeout %v", at, order, closeout)
		}
		if events[at].Event == WaitAttempted {
			return // there may be any number of those
		}
		if c.CheckCloseout(renumbered(slices.Delete(slices.Clone(events), at, at+1))) == nil {
			t.Fatalf("closed out without event %d", at+1)
		}
		to := rapid.IntRange(0, len(events)).Draw(t, "to")
		if c.CheckOrder(renumbered(slices.Insert(slices.Clone(events), to, events[at]))) == nil {
			t.Fatalf("event %d may occur twice", at+1)
		}
	})
}

func TestEventsOutOfOrder(t *testing.T) {
	c := compile(t)
	first := func(events []Event, kind string) int {
		return slices.IndexFunc(events, func(e Event) bool { return e.Event == kind })
	}
	early := func(kind string, by int) func([]Event) {
		return func(e []Event) {
			at := first(e, kind)
			e[at], e[at-by] = e[at-by], e[at]
			e[at].Sequence, e[at-by].Sequence = e[at-by].Sequence, e[at].Sequence
		}
	}
	for want, spoil := range map[string]func([]Event){
		"its sequence is 9":              func(e []Event) { e[3].Sequence = 9 },
		"another run":                    func(e []Event) { e[3].RunID = "run:other" },
		"its operation must be":          func(e []Event) { e[3].Operation = OpWait },
		"no such event":                  func(e []Event) { e[3].Event = "agent_resumed" },
		"not those of its kind":          func(e []Event) { e[0].AttemptDetail = nil },
		"an agent of its own":            func(e []Event) { e[3].Agent = e[1].Agent },
		"the agent of spawn-0001":        func(e []Event) { e[first(e, AgentClosed)].Agent = "other" },
		`no action "spawn-0004"`:         func(e []Event) { e[0].Action = "spawn-0004" },
		`depends on the gate "surveyed"`: func(e []Event) { e[first(e, GateDecided)+1].AfterGate = "" },
		`do not allow "gate_pass"`:       func(e []Event) { e[first(e, ReceiptJoined)].ReceiptStatus = Fail },
		"the run had ended":              func(e []Event) { e[first(e, GateDecided)].Decision = GateBlock },
		"the wave under way is survey":   func(e []Event) { e[0].Wave = "chart" },
		"the last event of spawn-0001":   early(SpawnReturned, 1),
		"not all registered":             early(WaitAttempted, 1),
		"not all spawned":                early(WaitAttempted, 5),
		"no wait was attempted":          early(AgentTerminal, 1),
		"not all joined":                 early(GateDecided, 1),
	} {
		events := Stream(play(c, nil))
		spoil(events)
		if err := c.CheckOrder(events); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestReportOfAPartialWave(t *testing.T) {
	c := compile(t)
	report := c.Report(play(c, map[string]string{"spawn-0002": "unspawned"}), CodeBlocked)
	const stamp = `.v0.1","dispatch_id":"harbour-chart","run_id":"` + string(run) + `",`
	for got, want := range map[string]string{
		string(ontology.JSON(report.Closeout)): `partial-wave-closeout` + stamp + `"status":"block","state":"blocked","wave_id":"survey",` +
			`"failed_action_ids":["spawn-0002"],"cleaned_action_ids":["spawn-0001"],"unattempted_action_ids":["spawn-0003"],"dependent_action_ids":[],` +
			`"blockers":["partial_wave_spawn_failure"],"event_validation_status":"pass"}`,
		string(ontology.JSON(report.Events[0])): `run-event` + stamp + `"sequence":1,"event":"action_attempted","wave_id":"survey",` +
			`"action_id":"spawn-0001","agent_id":null,"operation":"spawn","depends_on_gate_id":null}`,
		string(ontology.JSON(report.Events[8])): `run-event` + stamp + `"sequence":9,"event":"run_blocked","wave_id":"survey","action_id":"spawn-0002","agent_id":null,` +
			`"operation":"logical-close","failed_action_ids":["spawn-0002"],"cleaned_action_ids":["spawn-0001"],"blocker_code":"partial_wave_spawn_failure"}`,
		string(ontology.JSON(report.State)): `state` + stamp + `"state":"blocked","validation_status":"pass","authorization_status":"approved",` +
			`"selected_wave_id":"survey","eligible_action_ids":[],"completed_wave_ids":[],"blockers":["partial_wave_spawn_failure"]}`,
	} {
		if want = `{"schema_version":"arcanum.native-dispatch-runner.` + want; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestReportAsFiles(t *testing.T) {
	c := compile(t, `role.0.agent_count=1`)
	files := c.Report(play(c, map[string]string{"spawn-0001": "expired"}), CodeGateBlocked).Files()
	if got, want := strings.Join(slices.Sorted(maps.Keys(files)), " "), "actions/spawn-0001.json actions/spawn-0002.json events.jsonl preflight.json "+
		"receipts/spawn-0001.json receipts/spawn-0002.json state.json waves/1/action-set.json waves/1/gate-decision.json waves/1/run-plan.json"; got != want {
		t.Errorf("got %s", got)
	}
	var events []Event
	for line := range strings.Lines(string(files["events.jsonl"])) {
		events = append(events, Event{})
		if err := json.Unmarshal([]byte(line), &events[len(events)-1]); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.CheckCloseout(events); err != nil || !strings.Contains(string(files["state.json"]), "spawn-0001:missing_result") {
		t.Errorf("%v: %s", err, files["state.json"])
	}
}
