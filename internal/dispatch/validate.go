package dispatch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Verdicts of a validation, a preflight and an agent's receipt.
const (
	Pass     = "pass"
	Flag     = "flag"
	Block    = "block"
	Fail     = "fail"
	TimedOut = "timed_out"
)

// Validation is what the rules say of a document. Only Pass executes.
// Each finding reads "line N: what is wrong (rule R)".
type Validation struct {
	Verdict string `json:"validation"`
	Blocks  List   `json:"blocks"`
	Flags   List   `json:"flags"`
}

// maxFindings bounds the blocks, and the flags, that a Validation lists.
const maxFindings = 100

// Validate reads a dispatch and applies every rule to it. The document is never
// nil, and holds whatever could be read.
func Validate(data []byte) (*Document, Validation) {
	v := &validator{Document: &Document{}}
	if v.read(data) {
		v.steps()
		v.strategy()
		if v.Strategy.bound() {
			v.binding()
		}
		v.history()
		v.cautions()
	}
	switch {
	case len(v.found.Blocks) > 0:
		v.found.Verdict = Block
	case len(v.found.Flags) > 0:
		v.found.Verdict = Flag
	default:
		v.found.Verdict = Pass
	}
	return v.Document, v.found
}

type validator struct {
	*Document
	source *document.Doc
	found  Validation
	// step finds a step by its id.
	step map[string]*Step
}

// place is the path to a value in the document.
type place []any

func (p place) at(more ...any) place { return slices.Concat(p, more) }

func inStrategy(more ...any) place { return place{"subagent_strategy"}.at(more...) }

// firstFlagRule is the number from which rules flag a document rather than block it.
const firstFlagRule = 15

// must records a finding unless the rule holds.
func (v *validator) must(holds bool, rule int, p place, format string, args ...any) {
	findings := &v.found.Blocks
	if rule >= firstFlagRule {
		findings = &v.found.Flags
	}
	if !holds && len(*findings) < maxFindings {
		*findings = append(*findings, finding(rule, v.source.Faultf(p, format, args...)))
	}
}

func finding(rule int, fault ontology.Fault) string {
	message, _ := ontology.Clip(fault.Message, 1500)
	if fault.Line > 0 {
		message = fmt.Sprintf("line %d: %s", fault.Line, message)
	}
	return fmt.Sprintf("%s (rule %d)", message, rule)
}

// read reports whether the document has the shape that the other rules rely on.
func (v *validator) read(data []byte) bool {
	source, faults := document.Parse("dispatch.json", data)
	if source != nil {
		// Unknown fields are allowed, and the schema speaks of wrong types.
		// Unlike encoding/json, Decode never takes "Authorization" for "authorization".
		_ = source.Decode(v.Document)
		if err := documentSchema().Validate(source.JSON()); err != nil {
			faults = []ontology.Fault{{Message: err.Error()}}
		}
	}
	for _, fault := range faults[:min(len(faults), maxFindings)] {
		v.found.Blocks = append(v.found.Blocks, finding(1, fault))
	}
	v.source = source
	return len(faults) == 0
}

var capabilityRef = regexp.MustCompile(`^[a-z][a-z0-9]*([-_][a-z0-9]+)*(/[a-z][a-z0-9_.-]*)?$`)

func (v *validator) capability(p place, ref string) {
	v.must(capabilityRef.MatchString(ref), 4, p.at("capability_ref"), "capability_ref %q must be lowercase words joined by - or _, with at most one /name after them", ref)
}

func (v *validator) steps() {
	v.step = make(map[string]*Step, len(v.Steps))
	for i, step := range v.Steps {
		p := place{"steps", i}
		v.must(v.step[step.ID] == nil, 2, p.at("step_id"), "two steps have the id %q", step.ID)
		for _, id := range step.DependsOn {
			v.must(v.step[id] != nil, 2, p.at("depends_on_steps"), "step %q depends on %q, which is not an earlier step", step.ID, id)
		}
		v.step[step.ID] = &v.Steps[i]
		v.must(i == 0 || slices.ContainsFunc(step.Inputs, func(in Ref) bool { return in.Kind != "intent" }),
			2, p.at("inputs"), "step %q is not the first, so it needs an input that is not an intent", step.ID)
		v.must(!step.Parallel || step.JoinPolicy != "", 2, p, "step %q is parallel, so it needs a join_policy", step.ID)
		switch step.Pattern {
		case "dialectic", "tournament":
			v.must(len(step.Roles) > 0 && len(step.Convergence) > 0, 3, p, "step %q is a %s, so it needs roles and convergence_criteria", step.ID, step.Pattern)
		case "validation", "toy_game":
			v.must(step.Evidence != "", 3, p, "step %q is a %s, so it needs an evidence_artifact", step.ID, step.Pattern)
		}
		v.capability(p, step.Capability)
	}
}

// What receipt_requirements must list when agents are called for, and when they are bound to capabilities.
var (
	agentFields = strings.Fields(`agent_id role_id spawn_status join_status close_status residue reroute dispatch_id
		step_id capability_ref status artifacts validation observer_status blockers handoff_note`)
	boundFields = []string{"capability_target", "capability_mode", "wave_id", "write_scope"}
)

func (v *validator) receiptFields(rule int, wanted []string) {
	missing := setOf(v.Strategy.ReceiptFields).lacks(wanted)
	v.must(len(missing) == 0, rule, inStrategy("receipt_requirements"), "receipt_requirements lacks %s", strings.Join(missing, ", "))
}

func (v *validator) strategy() {
	s := &v.Strategy
	v.must(len(s.Waves) == 0 || s.bound(), 13, inStrategy("execution_waves"), "execution_waves needs the binding_mode capability-bound")
	for i, role := range s.Roles {
		if role.Capability != "" {
			v.capability(inStrategy("roles", i), role.Capability)
		}
	}
	if s.Status != "recommended" && s.Status != "required" {
		return
	}
	needs := func(holds bool, key, what string) {
		v.must(holds, 5, inStrategy(key), "a %s strategy needs %s", s.Status, what)
	}
	needs(s.Trigger != "", "trigger", "a trigger")
	needs(s.PermissionPrompt != "", "permission_prompt", "a permission_prompt")
	needs(len(s.Roles) > 0, "roles", "roles")
	needs(s.Parallelism != "" && s.Parallelism != "none", "parallelism", "a parallelism other than none")
	needs(s.JoinPolicy != "" && s.JoinPolicy != "none", "join_policy", "a join_policy other than none")
	needs(s.Authorization == "approved" || s.Authorization == "requires_user_permission", "authorization", "the authorization approved or requires_user_permission")
	v.receiptFields(5, agentFields)
	v.appliedStepsExist(5)
}

func (v *validator) appliedStepsExist(rule int) {
	for i, role := range v.Strategy.Roles {
		for _, id := range role.Steps {
			v.must(v.step[id] != nil, rule, inStrategy("roles", i, "applies_to_steps"), "role %q applies to the unknown step %q", role.ID, id)
		}
	}
}

// history checks what the document records of earlier runs.
func (v *validator) history() {
	p, status := place{"subagent_lifecycle"}, v.Lifecycle.Status
	v.must(status != Block, 14, p.at("status"), "subagent_lifecycle has the status block")
	v.must(status != Flag, 17, p.at("status"), "subagent_lifecycle has the status flag")
	if status == Pass || status == Flag {
		declared := set{}
		for _, role := range v.Strategy.Roles {
			declared[role.ID] = true
		}
		v.must(len(v.Lifecycle.Agents) > 0, 14, p.at("agents"), "subagent_lifecycle has the status %s and lists no agent", status)
		for i, agent := range v.Lifecycle.Agents {
			v.must(declared[agent.Role], 14, p.at("agents", i), "an earlier agent has the undeclared role %q", agent.Role)
			v.must(agent.Join != "pending" && agent.Close != "pending", 14, p.at("agents", i), "an earlier agent of role %q is still pending", agent.Role)
		}
	}
	for i, receipt := range v.StageReceipts {
		p, step := place{"native_stage_receipts", i}, v.step[receipt.Step]
		v.must(step != nil && step.Capability == receipt.Capability, 14, p, "no step has the id %q and the capability_ref %q", receipt.Step, receipt.Capability)
		v.must(receipt.Status != Block, 14, p, "the stage receipt of step %q has the status block", receipt.Step)
		v.must(receipt.Status != Flag, 17, p, "the stage receipt of step %q has the status flag", receipt.Step)
	}
}

func (v *validator) cautions() {
	v.must(slices.ContainsFunc(v.Steps, func(s Step) bool { return len(s.Stops) > 0 }), 15, place{"steps"}, "no step has stop_conditions")
	v.must(v.Observability.IDRequired, 15, place{"observability", "dispatch_id_required"}, "observability.dispatch_id_required is not true")
	for i, wave := range v.Strategy.Waves {
		v.must(!wave.Parallel || len(wave.Roles) > 1, 16, inStrategy("execution_waves", i, "parallel"), "wave %q is parallel and has only one role", wave.ID)
	}
	v.must(v.Strategy.Status != "blocked" || v.Strategy.Authorization == "blocked", 17, inStrategy("authorization"), "the strategy is blocked and its authorization is not")
}
