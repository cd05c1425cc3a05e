package policy

import (
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// Each question below has two forms. MayX answers it; CheckX returns nil or a
// Failure that says what would allow the request.

// right is one column of the ACL.
type right struct {
	key, verb string
	scope     ontology.Scope
	patterns  func(*config.Grant) []string
	// open gives the right to temporal-client over the names that no grant covers.
	open bool
}

var (
	toRun    = right{"run", "run", ontology.ScopeRun, func(g *config.Grant) []string { return g.Run }, true}
	toUse    = right{"tools", "use", ontology.ScopeRun, func(g *config.Grant) []string { return g.Tools }, true}
	toDecide = right{"decide", "decide the requests of", ontology.ScopeApprove, func(g *config.Grant) []string { return g.Decide }, true}
	toRead   = right{"read", "read others' runs of", ontology.ScopeRead, func(g *config.Grant) []string { return g.Read }, false}
)

func (p *Policy) holds(who ontology.Principal, r right, name string) bool {
	if who.Has(ontology.ScopeAdmin) {
		return true
	}
	if !who.Has(r.scope) {
		return false
	}
	covered := false
	for i := range p.acl {
		if grant := &p.acl[i]; MatchAny(r.patterns(grant), name) {
			if who.Among(grant.Who) {
				return true
			}
			covered = true
		}
	}
	return r.open && !covered && who.ID == ontology.TemporalClient().ID
}

func (r right) denial(who ontology.Principal, name string) error {
	if err := CheckScope(who, r.scope); err != nil {
		return err
	}
	return ontology.Failf(ontology.CodeDenied, "%s may not %s %s: to allow it, add to acl in the config: {who: %q, %s: %q}",
		who.ID, r.verb, name, who.ID, r.key, name)
}

// CheckScope refuses a credential that has none of the scopes.
func CheckScope(who ontology.Principal, anyOf ...ontology.Scope) error {
	if slices.ContainsFunc(anyOf, who.Has) {
		return nil
	}
	names := make([]string, len(anyOf))
	for i, scope := range anyOf {
		names[i] = string(scope)
	}
	return ontology.Failf(ontology.CodeDenied, "the credential of %s lacks the scope %s", who.ID, strings.Join(names, " or "))
}

// MayRun reports whether who may run the workflow, skill or agent of this name.
func (p *Policy) MayRun(who ontology.Principal, name string) bool { return p.holds(who, toRun, name) }

// CheckRun is MayRun with a reason.
func (p *Policy) CheckRun(who ontology.Principal, name string) error {
	if p.MayRun(who, name) {
		return nil
	}
	return toRun.denial(who, name)
}

// MayUse reports whether the runs of who may call the tool "server/tool".
func (p *Policy) MayUse(who ontology.Principal, tool string) bool { return p.holds(who, toUse, tool) }

// CheckUse is MayUse with a reason.
func (p *Policy) CheckUse(who ontology.Principal, tool string) error {
	if p.MayUse(who, tool) {
		return nil
	}
	return toUse.denial(who, tool)
}

// Run is what the ACL knows of a run.
type Run struct {
	Workflow string
	// Owner is the id of the principal that started the run.
	Owner string
	// Tenant is the owner's.
	Tenant string
}

// Visible reports whether the run exists as far as who can tell. Only admins see beyond their own tenant.
func Visible(who ontology.Principal, run Run) bool {
	return run.Tenant == who.Tenant || who.Has(ontology.ScopeAdmin)
}

// errNoRun hides a run of another tenant.
func errNoRun() error { return ontology.Failf(ontology.CodeNotFound, "no such run") }

// MayRead reports whether who may read the run. Its owner may, with the run or the read scope.
func (p *Policy) MayRead(who ontology.Principal, run Run) bool {
	own := run.Owner == who.ID && (who.Has(ontology.ScopeRun) || who.Has(ontology.ScopeRead))
	return Visible(who, run) && (own || p.holds(who, toRead, run.Workflow))
}

// CheckRead is MayRead with a reason. Another tenant's run is CodeNotFound.
func (p *Policy) CheckRead(who ontology.Principal, run Run) error {
	switch {
	case p.MayRead(who, run):
		return nil
	case !Visible(who, run):
		return errNoRun()
	}
	return toRead.denial(who, run.Workflow)
}

// Readable tells a listing which runs of its tenant who may read besides their own: those of
// the workflows that match these patterns. With all, who reads every run of every tenant.
func (p *Policy) Readable(who ontology.Principal) (all bool, workflows []string) {
	if who.Has(ontology.ScopeAdmin) {
		return true, nil
	}
	for _, grant := range p.acl {
		if who.Has(ontology.ScopeRead) && who.Among(grant.Who) {
			workflows = append(workflows, grant.Read...)
		}
	}
	return false, workflows
}

// MayBrowse reports whether who may see a stored entry: one that they may run, or whose runs they may read.
func (p *Policy) MayBrowse(who ontology.Principal, name string) bool {
	return p.MayRun(who, name) || p.holds(who, toRead, name)
}

// Browsable is MayBrowse for one principal.
func (p *Policy) Browsable(who ontology.Principal) func(name string) bool {
	return func(name string) bool { return p.MayBrowse(who, name) }
}

// MayDecide reports whether who may see and settle a request of the run. A request
// that names approvers is theirs and the admins' alone, whatever the ACL grants.
func (p *Policy) MayDecide(who ontology.Principal, run Run, approvers []string) bool {
	switch {
	case !Visible(who, run):
		return false
	case len(approvers) == 0:
		return p.holds(who, toDecide, run.Workflow)
	}
	return who.Has(ontology.ScopeAdmin) || (who.Has(ontology.ScopeApprove) && who.Among(approvers))
}

// CheckDecide is MayDecide with a reason. Another tenant's run is CodeNotFound.
func (p *Policy) CheckDecide(who ontology.Principal, run Run, approvers []string) error {
	switch {
	case p.MayDecide(who, run, approvers):
		return nil
	case !Visible(who, run):
		return errNoRun()
	case len(approvers) > 0 && who.Has(ontology.ScopeApprove):
		return ontology.Failf(ontology.CodeDenied, "%s is not among this request's approvers: %s", who.ID, strings.Join(approvers, ", "))
	}
	return toDecide.denial(who, run.Workflow)
}

// MayControl reports whether who may cancel, retry, steer or forget the run: its owner or an admin.
func (p *Policy) MayControl(who ontology.Principal, run Run) bool {
	return who.Has(ontology.ScopeAdmin) || (Visible(who, run) && run.Owner == who.ID && who.Has(ontology.ScopeRun))
}

// CheckControl is MayControl with a reason. Another tenant's run is CodeNotFound.
func (p *Policy) CheckControl(who ontology.Principal, run Run) error {
	switch {
	case p.MayControl(who, run):
		return nil
	case !Visible(who, run):
		return errNoRun()
	case run.Owner == who.ID:
		return CheckScope(who, ontology.ScopeRun)
	}
	return ontology.Failf(ontology.CodeDenied, "only the run's owner or an admin may cancel, retry, steer or forget it")
}
