package auth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	tokenKind = "token"
	// A token is tokenPrefix, its name, "_" and 130 random bits.
	tokenPrefix = "tmk_"
)

var tokenNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// TokenRequest asks for a named token.
type TokenRequest struct {
	Name      string            `json:"name" doc:"The token's principal is token:NAME." example:"ci"`
	Scopes    []ontology.Scope  `json:"scopes" enum:"run,approve,read,admin"`
	Groups    []string          `json:"groups,omitempty" doc:"Groups for acl and approvers, without the group: prefix."`
	Tenant    string            `json:"tenant,omitempty"`
	ExpiresIn ontology.Duration `json:"expires_in,omitempty" doc:"Absent, the token does not expire."`
}

// Token describes a named token.
type Token struct {
	Name string `json:"name"`
	// Secret is set once, when the token is made. Only its hash is stored.
	Secret    string           `json:"token,omitempty"`
	Scopes    []ontology.Scope `json:"scopes"`
	Groups    []string         `json:"groups,omitempty"`
	Tenant    string           `json:"tenant,omitempty"`
	CreatedAt time.Time        `json:"created_at"`
	ExpiresAt time.Time        `json:"expires_at,omitzero"`
}

func (t Token) checkExpiry() error {
	if !t.ExpiresAt.IsZero() && time.Now().After(t.ExpiresAt) {
		return unauthenticated("the token %s has expired", t.Name)
	}
	return nil
}

type storedToken struct {
	Token
	Hash string `json:"hash"`
}

func (r TokenRequest) check() error {
	if !tokenNamePattern.MatchString(r.Name) {
		return ontology.Failf(ontology.CodeInvalid, "a token's name is 1 to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit")
	}
	if "token:"+r.Name == ontology.Home().ID {
		return ontology.Failf(ontology.CodeInvalid, "the name %s belongs to the home's own token", r.Name)
	}
	if len(r.Scopes) == 0 {
		return ontology.Failf(ontology.CodeInvalid, "a token needs scopes: run, approve, read or admin")
	}
	for _, scope := range r.Scopes {
		if !slices.Contains(allScopes, scope) {
			return ontology.Failf(ontology.CodeInvalid, "unknown scope %q: use run, approve, read or admin", scope)
		}
	}
	if strings.ContainsFunc(r.Tenant+strings.Join(r.Groups, ""), unicode.IsControl) {
		return ontology.Failf(ontology.CodeInvalid, "a tenant or a group may hold no control character")
	}
	for _, group := range r.Groups {
		if group == "" || strings.HasPrefix(group, "group:") {
			return ontology.Failf(ontology.CodeInvalid, "%q is not a group's name: write it bare, as in finance", group)
		}
	}
	return nil
}

var allScopes = []ontology.Scope{ontology.ScopeRun, ontology.ScopeApprove, ontology.ScopeRead, ontology.ScopeAdmin}

// AddToken makes a named token. A name that is taken is CodeConflict.
func AddToken(ctx context.Context, store Store, req TokenRequest) (Token, error) {
	if err := req.check(); err != nil {
		return Token{}, err
	}
	token := Token{Name: req.Name, Scopes: req.Scopes, Groups: req.Groups, Tenant: req.Tenant, CreatedAt: time.Now().UTC()}
	if req.ExpiresIn > 0 {
		token.ExpiresAt = token.CreatedAt.Add(req.ExpiresIn.Std())
	}
	secret := tokenPrefix + req.Name + "_" + rand.Text()
	if added, err := store.AddItem(ctx, tokenKind, req.Name, storedToken{token, hash(secret)}); err != nil {
		return Token{}, err
	} else if !added {
		return Token{}, ontology.Failf(ontology.CodeConflict, "a token named %s exists: remove it first", req.Name)
	}
	token.Secret = secret
	return token, nil
}

// Tokens lists the named tokens by name.
func Tokens(ctx context.Context, store Store) ([]Token, error) {
	items, err := store.Items(ctx, tokenKind)
	if err != nil {
		return nil, err
	}
	tokens := make([]Token, len(items))
	for i, name := range slices.Sorted(maps.Keys(items)) {
		if err := json.Unmarshal(items[name], &tokens[i]); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

// RemoveToken revokes a named token and the sessions made from it, on every engine, at once.
func RemoveToken(ctx context.Context, store Store, name string) error {
	if tokenNamePattern.MatchString(name) {
		if found, err := store.DeleteItem(ctx, tokenKind, name); found || err != nil {
			return err
		}
	}
	return ontology.Failf(ontology.CodeNotFound, "no token is named %q", name)
}

func tokenName(token string) (string, bool) {
	rest, ok := strings.CutPrefix(token, tokenPrefix)
	name := rest[:max(strings.LastIndexByte(rest, '_'), 0)]
	return name, ok && tokenNamePattern.MatchString(name)
}

func namedToken(ctx context.Context, store Store, name, tokenHash string) (identity, error) {
	var stored storedToken
	found, err := store.Item(ctx, tokenKind, name, &stored)
	switch {
	case err != nil:
		return identity{}, err
	case !found || !equal(stored.Hash, tokenHash):
		return identity{}, errUnknownToken()
	}
	if err := stored.checkExpiry(); err != nil {
		return identity{}, err
	}
	principal := ontology.Principal{ID: "token:" + name, Groups: stored.Groups, Tenant: stored.Tenant, Scopes: stored.Scopes}
	return identity{Principal: principal, TokenHash: tokenHash, Expires: stored.ExpiresAt}, nil
}
