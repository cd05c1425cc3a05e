package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-run/tidemark/ontology"
)

func TestPreflightReceipt(t *testing.T) {
	clearance, coordinator := Check(harbour(), run, Operations())
	want := `{"schema_version":"arcanum.native-dispatch-runner.preflight-receipt.v0.1","dispatch_id":"harbour-chart","run_id":"` + string(run) + `",` +
		`"command":"orchestrate execute <dispatch.json>","status":"pass","state":"wave_ready","validation_status":"pass","authorization_status":"approved",` +
		`"host_id":"temporal","required_operations":["spawn","wait","interrupt","inventory"],"available_operations":["interrupt","inventory","spawn","wait"],` +
		`"missing_operations":[],"spawn_attempt_count":0,"action_count":3,"run_plan_emitted":true,"blockers":[]}`
	if got := string(ontology.JSON(clearance.Preflight)); got != want || coordinator == nil {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPreflightStopsAtTheFirstFailure(t *testing.T) {
	const pending = `strategy.authorization="requires_user_permission"`
	some := []string{OpWait, OpInventory}
	for _, c := range []struct {
		edits     string
		available []string
		want      string // state, validation, authorization, missing, blockers
	}{
		{pending + `; mode="solo"`, some, "blocked block unresolved [] [dispatch_validation_failed]"},
		{pending + `; wave.1.parallel=true`, some, "blocked flag unresolved [] [dispatch_validation_failed]"},
		{pending, some, "authorization_pending pass requires_user_permission [] [execution_authorization_not_satisfied]"},
		{`strategy.status="blocked"; strategy.authorization="blocked"`, some, "blocked pass blocked [] [execution_authorization_not_satisfied]"},
		{`subagent_strategy=`, some, "blocked pass unresolved [] [execution_authorization_not_satisfied]"},
		{descriptive, some, "blocked pass approved [spawn interrupt] [native_host_operations_missing]"},
		{descriptive + `; strategy.status="none"; strategy.authorization="not_needed"`, Operations(), "blocked pass not_needed [] [dispatch_not_capability_bound]"},
	} {
		clearance, coordinator := Check(edited(c.edits), run, c.available)
		p := clearance.Preflight
		if got := fmt.Sprint(p.State, " ", p.Validation, " ", p.Authorization, " ", p.Missing, " ", p.Blockers); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.edits, got, c.want)
		}
		if coordinator != nil || p.Status != Block || p.ActionCount != 0 || p.PlanEmitted || p.DispatchID != "harbour-chart" ||
			!slices.IsSorted(p.Available) || len(clearance.Reasons) == 0 {
			t.Errorf("%s: %+v", c.edits, clearance)
		}
	}
}

func TestTooManyAgents(t *testing.T) {
	doc, _ := Validate(harbour())
	doc.Strategy.Roles = slices.Repeat(doc.Strategy.Roles, 250)
	if _, err := NewCoordinator(doc, run); ontology.CodeOf(err) != ontology.CodeLimit || !strings.Contains(err.Error(), "limit of 1000") {
		t.Errorf("got %v", err)
	}
}
