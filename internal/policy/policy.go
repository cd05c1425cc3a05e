// Package policy decides who may do what, and which tool calls need a person. It does no I/O.
package policy

import (
	"encoding/json"
	"errors"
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
	var faults []error
	for i, source := range rules {
		compiled, err := compileRule(source)
		if err != nil {
			faults = append(faults, fmt.Errorf("policy rule %d: %w", i+1, err))
		}
		p.rules = append(p.rules, compiled)
	}
	for i, grant := range acl {
		if err := checkGrant(grant); err != nil {
			faults = append(faults, fmt.Errorf("acl entry %d: %w", i+1, err))
		}
	}
	if faults != nil {
		return nil, errors.Join(faults...)
	}
	return p, nil
}

func compileRule(source config.Rule) (r rule, err error) {
	r.Rule = source
	switch source.Tier {
	case ontology.TierAuto, ontology.TierNotify, ontology.TierApproval, ontology.TierForbidden:
	case "":
		if source.Repeatable == nil {
			return r, errors.New("needs a tier or repeatable")
		}
	default:
		return r, fmt.Errorf("unknown tier %q: use auto, auto_notify, approval_required or forbidden", source.Tier)
	}
	if len(source.Tools) == 0 {
		return r, errors.New("names no tools")
	}
	if err := errors.Join(checkToolPatterns(source.Tools), CheckPrincipals(source.Approvers)); err != nil {
		return r, err
	}
	if source.When != "" {
		if r.when, err = expr.CompileRule(source.When); err != nil {
			return r, fmt.Errorf("when: %w", err)
		}
	}
	return r, nil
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
