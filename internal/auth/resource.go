package auth

import (
	"fmt"
	"net/http"

	"github.com/tidemark-run/tidemark/ontology"
)

// ResourcePath is where an MCP client learns, with no credential, which issuer to log in at.
const ResourcePath = "/.well-known/oauth-protected-resource" + mcpPath

const mcpPath = "/mcp"

// Resource is OAuth protected resource metadata (RFC 9728).
type Resource struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Scopes               []string `json:"scopes_supported"`
}

// Resource describes the MCP server. It is nil if the engine takes no OIDC bearer tokens.
// It offers the run scope alone, so that an agent's token cannot approve for its user.
func (a *Authenticator) Resource(r *http.Request) *Resource {
	if a.issuer == nil || a.issuer.Audience == "" {
		return nil
	}
	return &Resource{a.site.base(r) + mcpPath, []string{a.issuer.Issuer}, []string{scopePrefix + string(ontology.ScopeRun)}}
}

// Challenge is the WWW-Authenticate header for a request whose credential was refused.
func (a *Authenticator) Challenge(r *http.Request) string {
	const challenge = `Bearer realm="tidemark"`
	if r.URL.Path != mcpPath || a.Resource(r) == nil {
		return challenge
	}
	return fmt.Sprintf("%s, resource_metadata=%q", challenge, a.site.base(r)+ResourcePath)
}
