package ontology

import "slices"

// Principal is a verified caller.
type Principal struct {
	// ID is "user:X", "token:Z", or the id of Home or TemporalClient.
	ID     string   `json:"id"`
	Groups []string `json:"groups,omitempty"`
	Tenant string   `json:"tenant,omitempty"`
	Scopes []Scope  `json:"scopes,omitempty"`
}

// Scope is a kind of thing that a credential may be used for.
type Scope string

// The scopes. ScopeAdmin includes the others.
const (
	ScopeRun     Scope = "run"
	ScopeApprove Scope = "approve"
	ScopeRead    Scope = "read"
	ScopeAdmin   Scope = "admin"
)

// Home is whoever holds the home's token.
func Home() Principal { return Principal{ID: "token:home", Scopes: []Scope{ScopeAdmin}} }

// TemporalClient is whoever starts or signals a workflow through Temporal itself.
func TemporalClient() Principal {
	return Principal{ID: "temporal-client", Scopes: []Scope{ScopeRun, ScopeApprove, ScopeRead}}
}

// Has reports whether the principal's credential covers scope.
func (p Principal) Has(scope Scope) bool {
	return slices.Contains(p.Scopes, scope) || slices.Contains(p.Scopes, ScopeAdmin)
}

// Among reports whether names holds the principal's id or, as "group:Y", one of its groups.
func (p Principal) Among(names []string) bool {
	return slices.Contains(names, p.ID) ||
		slices.ContainsFunc(p.Groups, func(group string) bool { return slices.Contains(names, "group:"+group) })
}
