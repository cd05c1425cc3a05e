// Package dispatch holds every decision about a dispatch: whether a document may
// run, which agents each wave spawns, what they may write, whether a gate opens,
// and whether a stream of events is in order. It does no I/O and reads no clock.
package dispatch

import (
	"slices"
	"sync"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/schema"
)

// Document is the part of a dispatch that its rules and its coordinator read.
type Document struct {
	ID            string `json:"dispatch_id"`
	Steps         []Step `json:"steps"`
	Gates         []Gate `json:"gates"`
	Observability struct {
		IDRequired bool `json:"dispatch_id_required"`
	} `json:"observability"`
	Strategy      Strategy       `json:"subagent_strategy"`
	Lifecycle     Lifecycle      `json:"subagent_lifecycle"`
	StageReceipts []StageReceipt `json:"native_stage_receipts"`
}

// Step describes a piece of the work. Roles, not steps, are what runs.
type Step struct {
	ID          string   `json:"step_id"`
	Capability  string   `json:"capability_ref"`
	Pattern     string   `json:"pattern"`
	Inputs      []Ref    `json:"inputs"`
	Outputs     []Ref    `json:"outputs"`
	Mode        string   `json:"mode"`
	Parallel    bool     `json:"parallel"`
	JoinPolicy  string   `json:"join_policy"`
	DependsOn   []string `json:"depends_on_steps"`
	Roles       []any    `json:"roles"`
	Convergence []string `json:"convergence_criteria"`
	Evidence    string   `json:"evidence_artifact"`
	Stops       []string `json:"stop_conditions"`
}

// Ref is an input or an output of a step.
type Ref struct {
	Kind string `json:"kind"`
	Ref  string `json:"ref"`
}

// Gate stands between two waves, if a wave's gate_after names it.
type Gate struct {
	ID        string   `json:"gate_id"`
	Kind      string   `json:"kind"`
	Condition string   `json:"condition"`
	AfterWave string   `json:"applies_after_wave"`
	Receipts  []string `json:"requires_role_receipts"`
}

// Strategy says who does the work, and in which order. It is zero when the document has none.
type Strategy struct {
	Status           string   `json:"status"`
	Authorization    string   `json:"authorization"`
	BindingMode      string   `json:"binding_mode"`
	Trigger          string   `json:"trigger"`
	PermissionPrompt string   `json:"permission_prompt"`
	Parallelism      string   `json:"parallelism"`
	JoinPolicy       string   `json:"join_policy"`
	ReceiptFields    []string `json:"receipt_requirements"`
	Roles            []Role   `json:"roles"`
	Waves            []Wave   `json:"execution_waves"`
}

func (s *Strategy) bound() bool { return s.BindingMode == "capability-bound" }

// Role is one or more agents of one capability.
type Role struct {
	ID         string `json:"role_id"`
	Capability string `json:"capability_ref"`
	Target     string `json:"capability_target"`
	Mode       string `json:"capability_mode"`
	AgentCount int    `json:"agent_count"`
	Scope
	Steps     []string `json:"applies_to_steps"`
	DependsOn []string `json:"depends_on_roles"`
	Inputs    []string `json:"input_refs"`
	Outputs   []string `json:"output_refs"`
}

// Wave is a set of roles whose agents run together.
type Wave struct {
	ID           string `json:"wave_id"`
	Roles        List   `json:"role_ids"`
	Parallel     bool   `json:"parallel"`
	JoinPolicy   string `json:"join_policy"`
	DependsOn    List   `json:"depends_on_waves"`
	Gate         ID     `json:"gate_after"`
	OnIncomplete string `json:"on_incomplete"`
}

// Lifecycle is the record of an earlier run's agents.
type Lifecycle struct {
	Status string `json:"status"`
	Agents []struct {
		Role  string `json:"role_id"`
		Join  string `json:"join_status"`
		Close string `json:"close_status"`
	} `json:"agents"`
}

// StageReceipt is the record of a step that an earlier run carried out.
type StageReceipt struct {
	Step       string `json:"step_id"`
	Capability string `json:"capability_ref"`
	Status     string `json:"status"`
}

// Question is what a person is asked before the wave's gate opens, or "" if nobody is.
func (d *Document) Question(wave Wave) string {
	human := func(g Gate) bool { return ID(g.ID) == wave.Gate && g.Kind == "human_approval" }
	if wave.JoinPolicy != "human_gate" && !slices.ContainsFunc(d.Gates, human) {
		return ""
	}
	question := "Every agent of the wave " + wave.ID + " passed. Accept its work?"
	if at := slices.IndexFunc(d.Gates, func(g Gate) bool { return ID(g.ID) == wave.Gate }); at >= 0 {
		question += " The gate's condition: " + d.Gates[at].Condition
	}
	return question
}

var (
	documentSchema = compiled(schema.Dispatch)
	actionSchema   = compiled(schema.DispatchAction)
	receiptSchema  = compiled(schema.DispatchReceipt)
)

func compiled(source []byte) func() *document.Schema {
	return sync.OnceValue(func() *document.Schema {
		s, err := document.CompileSchema(source)
		if err != nil {
			panic(err) // the source is embedded
		}
		return s
	})
}

// set holds distinct strings.
type set map[string]bool

func setOf(members []string) set {
	s := make(set, len(members))
	for _, member := range members {
		s[member] = true
	}
	return s
}

// lacks returns those of wanted that are not in the set.
func (s set) lacks(wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(member string) bool { return s[member] })
}

func (s set) holdsAny(members []string) bool {
	return slices.ContainsFunc(members, func(member string) bool { return s[member] })
}
