package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// scopePrefix marks the OAuth scopes that narrow a token, as in "tidemark:run".
const scopePrefix = "tidemark:"

// issuer is an OIDC provider, discovered on first use and again after each failure.
type issuer struct {
	config.OIDC
	client    *http.Client
	discovery singleflight.Group
	found     atomic.Pointer[oidc.Provider]
}

func newIssuer(cfg config.OIDC) (*issuer, error) {
	switch named := cfg.Audience != "" || cfg.ClientID != ""; {
	case cfg.Issuer == "" && !named:
		return nil, nil
	case cfg.Issuer == "" || !named:
		return nil, errors.New("oidc needs an issuer, and an audience (for bearer tokens) or a client_id (for browsers)")
	}
	cfg.UserClaim = cmp.Or(cfg.UserClaim, "sub")
	cfg.GroupsClaim = cmp.Or(cfg.GroupsClaim, "groups")
	cfg.TenantClaim = cmp.Or(cfg.TenantClaim, "tenant")
	return &issuer{OIDC: cfg, client: &http.Client{Timeout: 10 * time.Second}}, nil
}

func (i *issuer) provider() (*oidc.Provider, error) {
	if provider := i.found.Load(); provider != nil {
		return provider, nil
	}
	_, err, _ := i.discovery.Do("", func() (any, error) {
		provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), i.client), i.Issuer)
		if err == nil {
			i.found.Store(provider)
		}
		return nil, err
	})
	if err != nil {
		return nil, ontology.Failf(ontology.CodeUnavailable, "the OIDC issuer %s cannot be used: %v", i.Issuer, err)
	}
	return i.found.Load(), nil
}

func (i *issuer) verify(ctx context.Context, raw, audience string) (*oidc.IDToken, error) {
	provider, err := i.provider()
	if err != nil {
		return nil, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, raw)
	if err != nil {
		return nil, unauthenticated("the token was refused: %v", err)
	}
	return token, nil
}

func (i *issuer) verifyBearer(ctx context.Context, raw string) (identity, error) {
	if i.Audience == "" {
		return identity{}, unauthenticated("this engine takes no OIDC bearer tokens: oidc.audience is not set")
	}
	token, err := i.verify(ctx, raw, i.Audience)
	if err != nil {
		return identity{}, err
	}
	principal, err := i.principal(token)
	return identity{Principal: principal, Expires: token.Expiry}, err
}

// principal reads a verified token's claims. A claim of the wrong type refuses
// the token: taking it for absent could move its holder out of their tenant.
func (i *issuer) principal(token *oidc.IDToken) (ontology.Principal, error) {
	var all claims
	if err := token.Claims(&all); err != nil {
		return ontology.Principal{}, unauthenticated("the token's claims cannot be read: %v", err)
	}
	user, errUser := all.texts(i.UserClaim)
	groups, errGroups := all.texts(i.GroupsClaim)
	tenant, errTenant := all.texts(i.TenantClaim)
	scope, errScope := all.texts("scope")
	scp, errScp := all.texts("scp")
	switch err := errors.Join(errUser, errGroups, errTenant, errScope, errScp); {
	case err != nil:
		return ontology.Principal{}, err
	case len(user) != 1 || user[0] == "":
		return ontology.Principal{}, unauthenticated("the token needs one value in its claim %s", i.UserClaim)
	case len(tenant) > 1:
		return ontology.Principal{}, unauthenticated("the token's claim %s names several tenants", i.TenantClaim)
	case i.UserClaim == "email" && strings.Trim(string(all["email_verified"]), `"`) == "false":
		return ontology.Principal{}, unauthenticated("the issuer has not verified the token's email address")
	}
	p := ontology.Principal{ID: "user:" + user[0], Groups: groups, Tenant: strings.Join(tenant, "")}
	granted := strings.Fields(strings.Join(append(scope, scp...), " "))
	narrowed := slices.ContainsFunc(granted, func(s string) bool { return strings.HasPrefix(s, scopePrefix) })
	for _, s := range allScopes {
		if (s != ontology.ScopeAdmin || p.Among(i.Admins)) && (!narrowed || slices.Contains(granted, scopePrefix+string(s))) {
			p.Scopes = append(p.Scopes, s)
		}
	}
	return p, nil
}

type claims map[string]json.RawMessage

// texts reads a claim that is a string or a list of them. A name that no claim
// has is tried as a path, such as Keycloak's realm_access.roles.
func (c claims) texts(name string) ([]string, error) {
	raw, ok := c[name]
	if !ok {
		var inner claims
		if outer, rest, nested := strings.Cut(name, "."); nested && json.Unmarshal(c[outer], &inner) == nil {
			return inner.texts(rest)
		}
		return nil, nil
	}
	var list []string
	if json.Unmarshal(raw, &list) == nil {
		return list, nil
	}
	var one string
	if json.Unmarshal(raw, &one) != nil {
		return nil, unauthenticated("the token's claim %s is neither a string nor a list of strings", name)
	}
	return []string{one}, nil
}
