package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-run/tidemark/internal/dispatch/dispatchtest"
	"github.com/tidemark-run/tidemark/ontology"
)

var harbour = dispatchtest.Harbour

const (
	run ontology.RunID = "run:0123456789abcdef0123456789abcdef"
	// descriptive turns the fixture into a dispatch that binds no capabilities.
	descriptive = `strategy.binding_mode="descriptive"; strategy.execution_waves=`
)

func edited(edits string) []byte { return harbour(strings.Split(edits, "; ")...) }

func TestEachRule(t *testing.T) {
	for _, c := range []struct {
		rule        int
		edits, want string
	}{
		{1, `dispatch_id=`, "missing property 'dispatch_id'"},
		{1, `dispatch_id=""`, "/dispatch_id"},
		{1, `mode="solo"`, "/mode"},
		{1, `gates=[]`, "/gates"},
		{1, `steps.0.parallel="true"`, "/steps/0/parallel"},
		{1, `steps.0.outputs.0.kind="intent"`, "/steps/0/outputs/0/kind"},
		{1, `role.0.agent_count=17`, "agent_count"},
		{1, `role.0.agent_count=0`, "agent_count"},
		{1, `role.0.mutation_policy=`, "mutation_policy"},
		{1, `wave.0.join_policy="none"`, "join_policy"},
		{1, `wave.0.on_incomplete="ask"`, "on_incomplete"},
		{1, `strategy.execution_owner=`, "execution_owner"},
		{1, `strategy.authorization=; strategy.Authorization="approved"`, "'authorization'"},
		{2, `steps.1.step_id="sound"`, `two steps have the id "sound"`},
		{2, `steps.1.depends_on_steps=["draw"]`, "not an earlier step"},
		{2, `steps.1.depends_on_steps=["list"]`, "not an earlier step"},
		{2, `steps.1.inputs.0.kind="intent"`, "not an intent"},
		{2, `steps.0.join_policy=`, "needs a join_policy"},
		{3, `steps.0.pattern="dialectic"; steps.0.roles=["pro","con"]`, "convergence_criteria"},
		{3, `steps.0.pattern="tournament"; steps.0.convergence_criteria=["one is left"]`, "needs roles"},
		{3, `steps.0.pattern="validation"`, "evidence_artifact"},
		{3, `steps.0.pattern="toy_game"`, "evidence_artifact"},
		{4, `steps.0.capability_ref="Sounder"`, `"Sounder"`},
		{4, `steps.0.capability_ref="a--b"`, `"a--b"`},
		{4, `steps.0.capability_ref="a/9"`, `"a/9"`},
		{4, `role.0.capability_ref="a/b/c"`, `"a/b/c"`},
		{5, `strategy.trigger=`, "a trigger"},
		{5, `strategy.permission_prompt=""`, "a permission_prompt"},
		{5, `strategy.parallelism="none"`, "a parallelism"},
		{5, `strategy.join_policy=`, "a join_policy"},
		{5, `strategy.authorization="not_needed"`, "the authorization approved"},
		{5, `strategy.status="recommended"; role.0.applies_to_steps=["sound","dredge"]`, `unknown step "dredge"`},
		{5, `strategy.receipt_requirements=["agent_id"]`, "lacks role_id"},
		{5, descriptive + `; strategy.roles=`, "needs roles"},
		{6, `strategy.status="none"; strategy.receipt_requirements=["wave_id"]`, "lacks capability_target, capability_mode, write_scope"},
		{6, `role.1.role_id="sounding"`, "two roles"},
		{6, `wave.1.wave_id="survey"`, "two waves"},
		{6, `role.1.output_refs=["receipts/sound.json"]`, "declared twice"},
		{6, `wave.0.role_ids=["sounding"]`, `"listing" is in no wave`},
		{6, `wave.1.role_ids=["drawing","listing"]`, "more than once"},
		{6, `wave.1.role_ids=["drawing","drawing"]`, "more than once"},
		{6, `wave.1.role_ids=["drawing","ghost"]`, `unknown role "ghost"`},
		{7, `role.0.capability_ref="clerk"`, `has the capability_ref "clerk"`},
		{7, `steps.0.mode=`, "capability_mode"},
		{7, `role.0.input_refs=["logs/buoys.csv"]`, `the input "logs/buoys.csv"`},
		{7, `role.2.output_refs=["charts/harbour.svg"]`, "receipt output"},
		{7, `strategy.status="none"; role.0.applies_to_steps=["sound","dredge"]`, `unknown step "dredge"`},
		{8, `role.0.write_scope=["notes"]`, "read-only and has a write_scope"},
		{8, `role.1.write_scope=[]`, "has no write_scope"},
		{8, `role.2.write_scope=`, "has no write_scope"},
		{8, `role.2.depends_on_roles=`, "has no depends_on_roles"},
		{9, `role.1.write_scope=[""]`, "relative path"},
		{9, `role.1.write_scope=["/register"]`, "relative path"},
		{9, `role.1.write_scope=["\\register"]`, "relative path"},
		{9, `role.1.write_scope=["C:register"]`, "relative path"},
		{9, `role.1.write_scope=["./register"]`, "relative path"},
		{9, `role.2.forbidden_write_scopes=["a\\..\\b"]`, "relative path"},
		{10, `role.2.forbidden_write_scopes=["charts/old"]`, "overlaps"},
		{10, `role.2.write_scope=["logs\\new"]`, "overlaps"},
		{10, `role.0.mutation_policy="lifecycle-owned"; role.0.write_scope=["register"]`, "share a wave"},
		{10, `role.0.mutation_policy="proposal-only"; role.0.write_scope=["a","register/b/"]`, "share a wave"},
		{11, `wave.0.depends_on_waves=["chart"]`, "not an earlier wave"},
		{11, `wave.1.depends_on_waves=["survey","chart"]`, "not an earlier wave"},
		{11, `role.2.depends_on_roles=["ghost"]`, "unknown role"},
		{11, `wave.1.depends_on_waves=`, "that depends_on_waves lists"},
		{11, `role.1.depends_on_roles=["sounding"]`, "that depends_on_waves lists"},
		{11, `role.2.input_refs=`, "one of that role's outputs"},
		{11, `steps.2.inputs.0.kind="artifact"`, "one of that role's outputs"},
		{12, `wave.0.gate_after=`, "must name a gate"},
		{12, `wave.0.gate_after="ghost"`, "must name a gate"},
		{12, `gates.0.applies_after_wave="chart"`, "applies_after_wave"},
		{12, `gates.0.requires_role_receipts=["receipts/sound.json"]`, "lacks receipts/list.json"},
		{13, `strategy.binding_mode=`, "capability-bound"},
		{14, `subagent_lifecycle={"status":"block","agents":[]}`, "status block"},
		{14, `subagent_lifecycle={"status":"pass","agents":[]}`, "lists no agent"},
		{14, `subagent_lifecycle={"status":"pass","agents":[{"role_id":"ghost"}]}`, "undeclared role"},
		{14, `subagent_lifecycle={"status":"pass","agents":[{"role_id":"listing","join_status":"pending"}]}`, "pending"},
		{14, `subagent_lifecycle={"status":"flag","agents":[{"role_id":"listing","close_status":"pending"}]}`, "pending"},
		{14, `native_stage_receipts=[{"step_id":"list","capability_ref":"sounder","status":"pass"}]`, "no step has"},
		{14, `native_stage_receipts=[{"step_id":"list","capability_ref":"clerk","status":"block"}]`, "status block"},
		{15, `steps.0.stop_conditions=[]`, "stop_conditions"},
		{15, `observability.dispatch_id_required=`, "dispatch_id_required"},
		{16, `wave.1.parallel=true; role.2.agent_count=3`, "only one role"},
		{17, `strategy.status="blocked"`, "its authorization is not"},
		{17, `subagent_lifecycle={"status":"flag","agents":[{"role_id":"listing"}]}`, "status flag"},
		{17, `native_stage_receipts=[{"step_id":"list","capability_ref":"clerk","status":"flag"}]`, "status flag"},
	} {
		t.Run(fmt.Sprint(c.rule, " ", c.edits), func(t *testing.T) {
			_, found := Validate(edited(c.edits))
			verdict, findings := Block, found.Blocks
			if c.rule >= 15 {
				verdict, findings = Flag, found.Flags
			}
			says := func(f string) bool {
				return strings.Contains(f, c.want) && strings.HasSuffix(f, fmt.Sprintf("(rule %d)", c.rule))
			}
			if found.Verdict != verdict || !slices.ContainsFunc(findings, says) {
				t.Errorf("want %s with %q, got %+v", verdict, c.want, found)
			}
		})
	}
}

func TestWhatPasses(t *testing.T) {
	for _, edits := range []string{
		`parent_dispatch_id=null; route_menu={"a":1}; steps.0.techniques=["x"]; role.0.briefing_binding={}; gates.0.Kind=7; wave.0.x=null`,
		`subagent_strategy=`,
		descriptive,
		`role.0.agent_count=16.0`,
		`role.2.write_scope=["register/charts","logs2"]`,
		`role.0.mutation_policy="lifecycle-owned"; role.0.write_scope=["registers","registers/a"]`,
		`steps.0.capability_ref="sea_bed-2/v1.x"; role.0.capability_ref="sea_bed-2/v1.x"`,
		`strategy.status="blocked"; strategy.authorization="blocked"`,
		`subagent_lifecycle={"status":"none","agents":[]}`,
		`subagent_lifecycle={"status":"pass","agents":[{"role_id":"listing","join_status":"joined","close_status":"closed"}]}`,
	} {
		if _, found := Validate(edited(edits)); found.Verdict != Pass {
			t.Errorf("%s: %+v", edits, found)
		}
	}
}

func TestFindingsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(string(harbour()), `"list"], "output`, `"lost"], "output`, 1): `line 47: role "listing" applies to the unknown step "lost" (rule 5)`,
		"{\n\"mode\": 1,\n\"mode\": 2}":                                               `line 3: key "mode" appears twice`,
		"{\n,":                                                                        "line 2: not valid JSON",
		"[]":                                                                          "want object",
		"":                                                                            "not valid JSON",
		strings.Repeat(" ", 5<<20):                                                    "limit of 4 MiB",
	} {
		if _, found := Validate([]byte(text)); found.Verdict != Block || !strings.Contains(found.Blocks[0], want) {
			t.Errorf("want %q, got %+v", want, found)
		}
	}
}

// Whatever passes must compile into actions that the host will spawn.
func TestLongListsCostNoMoreThanTheirLength(t *testing.T) {
	names := make([]string, 40_000)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	list := string(ontology.JSON(names))
	data, began := harbour("role.0.applies_to_steps="+list, "role.0.input_refs="+list), time.Now()
	_, found := Validate(data)
	if took := time.Since(began); len(found.Blocks) != maxFindings || took > 15*time.Second {
		t.Errorf("%d blocks in %s", len(found.Blocks), took)
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(harbour())
	f.Add(edited(descriptive))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, c := Check(data, run, Operations())
		if c == nil {
			return
		}
		for _, plan := range c.Plans {
			for _, action := range plan.Actions {
				if err := plan.CheckSpawn(action.ID, ontology.JSON(action), false); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
