// Package policy decides who may do what, and which tool calls need a person. It does no I/O.
package policy

import (
	"encoding/json"
	"fmt"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/ontology"
)

// Policy is a compiled action policy and ACL. It is safe for concurrent use.
type Policy struct {
	rules []rule
	acl   []config.Grant
}

type rule struct {
	config.Rule
	when *expr.Rule
}

// New compiles the config's `policy` and `acl`. Its error names every faulty entry.
func New(rules []config.Rule, acl []config.Grant) (*Policy, error) {
	p := &Policy{acl: acl}
	faults := config.CheckRights(rules, acl)
	for i, source := range rules {
		compiled := rule{Rule: source}
		if source.When != "" {
			var err error
			if compiled.when, err = expr.CompileRule(source.When); err != nil {
				faults = append(faults, ontology.Fault{Message: fmt.Sprintf("policy rule %d: when: %v", i+1, err)})
			}
		}
		p.rules = append(p.rules, compiled)
	}
	if err := ontology.Refusal(ontology.CodeInvalid, faults); err != nil {
		return nil, err
	}
	return p, nil
}

// Call is a tool call to be judged.
type Call struct {
	// Tool is "server/tool".
	Tool string
	// ReadOnly, Idempotent and Destructive are the server's claims.
	ReadOnly, Idempotent, Destructive bool
	// Args is nil for a listing, which asks about the tool rather than about one call.
	Args           json.RawMessage
	Workflow, Step string
	Principal      ontology.Principal
}

// Ruling is what the policy says about a call.
type Ruling struct {
	Tier ontology.Tier
	// Repeatable says that the call may be sent again when its outcome is unknown.
	Repeatable bool
	// Approvers may decide the call's requests. Empty leaves that to the ACL.
	Approvers []string
	// Conditional is set in a listing that passed over a rule with a `when`.
	Conditional bool
	// Why explains TierForbidden, or a tier that was raised. It may quote an expression's error, which is content.
	Why string
}

// Judge rules on a call. The first matching rule with a tier gives the tier, and the
// first with `repeatable` gives that. Without a rule, only read-only tools run unasked.
// A caller whom the ACL denies the tool, or a `when` that fails, makes it forbidden.
func (p *Policy) Judge(call Call) Ruling {
	if err := p.CheckUse(call.Principal, call.Tool); err != nil {
		return Ruling{Tier: ontology.TierForbidden, Why: err.Error()}
	}
	var ruling Ruling
	var repeatable *bool
	for i := range p.rules {
		r := &p.rules[i]
		givesTier := r.Tier != "" && ruling.Tier == ""
		givesRepeatable := r.Repeatable != nil && repeatable == nil
		if (!givesTier && !givesRepeatable) || !MatchAny(r.Tools, call.Tool) {
			continue
		}
		if r.when != nil {
			if call.Args == nil {
				ruling.Conditional = true
				continue
			}
			holds, err := r.when.Match(call.Args, call.Workflow, call.Step, call.Principal)
			if err != nil {
				return Ruling{Tier: ontology.TierForbidden, Why: fmt.Sprintf("the `when` of policy rule %d failed: %v", i+1, err)}
			}
			if !holds {
				continue
			}
		}
		if givesTier {
			ruling.Tier, ruling.Approvers = r.Tier, r.Approvers
			if r.Tier == ontology.TierForbidden {
				ruling.Why = fmt.Sprintf("policy rule %d forbids %s", i+1, call.Tool)
			}
		}
		if givesRepeatable {
			repeatable = r.Repeatable
		}
	}
	if ruling.Tier == "" {
		ruling.Tier = ontology.TierApproval
		if call.ReadOnly {
			ruling.Tier = ontology.TierAuto
		}
	}
	ruling.Repeatable = call.ReadOnly || (call.Idempotent && !call.Destructive)
	if repeatable != nil {
		ruling.Repeatable = *repeatable
	}
	return ruling
}
