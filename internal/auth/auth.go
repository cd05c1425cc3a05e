// Package auth finds out who is calling: the home's token, a named token, an
// OIDC bearer token or a browser's session. What a caller may do is the policy's business.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Store keeps small records that all engines share. The journal implements it.
type Store interface {
	AddItem(ctx context.Context, kind, name string, value any) (added bool, err error)
	Item(ctx context.Context, kind, name string, into any) (found bool, err error)
	Items(ctx context.Context, kind string) (map[string]json.RawMessage, error)
	DeleteItem(ctx context.Context, kind, name string) (found bool, err error)
}

// Authenticator verifies the credentials of HTTP requests. It keeps no state of
// its own, so engines that share a store and keys accept each other's sessions.
type Authenticator struct {
	homeHash string
	store    Store
	keys     *seal.Keyring
	site     site
	// issuer is nil without OIDC.
	issuer *issuer
}

// New does no I/O: an OIDC issuer is first reached when one of its tokens arrives.
func New(cfg *config.Config, homeToken string, store Store, keys *seal.Keyring) (*Authenticator, error) {
	if homeToken == "" {
		return nil, errors.New("the home's token is empty")
	}
	a := &Authenticator{homeHash: hash(homeToken), store: store, keys: keys}
	var err error
	if a.site, err = newSite(cfg); err != nil {
		return nil, err
	}
	if a.issuer, err = newIssuer(cfg.OIDC); err != nil {
		return nil, err
	}
	return a, nil
}

// identity is a verified caller and what vouches for them.
type identity struct {
	Principal ontology.Principal `json:"p"`
	// TokenHash is that of the home's or a named token. A session ends with its token.
	TokenHash string `json:"h,omitempty"`
	// Expires is zero for a credential with no end.
	Expires time.Time `json:"e,omitzero"`
}

type identityKey struct{}

func identityFrom(ctx context.Context) identity {
	id, _ := ctx.Value(identityKey{}).(identity)
	return id
}

// Principal returns the caller that Authenticate put in ctx. Without one it
// returns the zero Principal, which has no scope and so may do nothing.
func Principal(ctx context.Context) ontology.Principal { return identityFrom(ctx).Principal }

// Authenticate verifies the request's bearer token or, if it has none, its
// session cookie, and returns the request with the caller in its context.
func (a *Authenticator) Authenticate(r *http.Request) (*http.Request, error) {
	var id identity
	var err error
	if header := r.Header.Get("Authorization"); header == "" {
		id, err = a.session(r)
	} else if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		id, err = a.bearer(r.Context(), strings.TrimSpace(token))
	} else {
		err = unauthenticated("the Authorization header must be: Bearer TOKEN")
	}
	if err != nil {
		return nil, err
	}
	return r.WithContext(context.WithValue(r.Context(), identityKey{}, id)), nil
}

func (a *Authenticator) bearer(ctx context.Context, token string) (identity, error) {
	tokenHash := hash(token)
	if equal(tokenHash, a.homeHash) {
		return identity{Principal: ontology.Home(), TokenHash: tokenHash}, nil
	}
	if name, ok := tokenName(token); ok {
		return namedToken(ctx, a.store, name, tokenHash)
	}
	if a.issuer != nil && strings.Count(token, ".") == 2 {
		return a.issuer.verifyBearer(ctx, token)
	}
	return identity{}, errUnknownToken()
}

func unauthenticated(format string, args ...any) error {
	return ontology.Failf(ontology.CodeUnauthenticated, format, args...)
}

func errUnknownToken() error { return unauthenticated("the token is not known here") }

// hash needs no salt or stretching: every secret that it sees is long and random.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
