package auth

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	sessionCookie   = "tidemark_session"
	sessionLifetime = 12 * time.Hour
	// maxCookie is what browsers keep.
	maxCookie = 4000
)

// cookieName includes the key's id. That finds the key after a rotation, and keeps
// apart the cookies of two homes on one host, which a browser shares across ports.
func cookieName(purpose string, key *seal.Key) string { return purpose + "_" + key.ID }

// setCookie seals value, so that the browser can neither read nor change it.
func (a *Authenticator) setCookie(w http.ResponseWriter, r *http.Request, purpose string, value any, expires time.Time) error {
	key := a.keys.Current()
	sealed := base64.RawURLEncoding.EncodeToString(key.Box("cookie", nil).Seal(purpose, ontology.JSON(value)))
	if len(sealed) > maxCookie {
		return ontology.Failf(ontology.CodeLimit, "the login does not fit a cookie of %d bytes: have the issuer send fewer groups", maxCookie)
	}
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(purpose, key), Value: sealed, Path: "/", Expires: expires,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(a.site.base(r), "https:"),
	})
	return nil
}

func (a *Authenticator) readCookie(r *http.Request, purpose string, into any) bool {
	for _, key := range a.keys.All() {
		cookie, err := r.Cookie(cookieName(purpose, key))
		if err != nil {
			continue
		}
		sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
		if err != nil {
			return false
		}
		plain, err := key.Box("cookie", nil).Open(purpose, sealed)
		return err == nil && json.Unmarshal(plain, into) == nil
	}
	return false
}

func (a *Authenticator) clearCookie(w http.ResponseWriter, purpose string) {
	for _, key := range a.keys.All() {
		http.SetCookie(w, &http.Cookie{Name: cookieName(purpose, key), Path: "/", MaxAge: -1})
	}
}

// startSession logs a browser in. The session never outlives the credential that it came from.
func (a *Authenticator) startSession(w http.ResponseWriter, r *http.Request, id identity) error {
	if latest := time.Now().Add(sessionLifetime); id.Expires.IsZero() || id.Expires.After(latest) {
		id.Expires = latest
	}
	return a.setCookie(w, r, sessionCookie, id, id.Expires)
}

// Logout makes the browser drop its session.
func (a *Authenticator) Logout(w http.ResponseWriter) { a.clearCookie(w, sessionCookie) }

func (a *Authenticator) session(r *http.Request) (identity, error) {
	var id identity
	if !a.readCookie(r, sessionCookie, &id) {
		return identity{}, unauthenticated("no credential: send the header Authorization: Bearer TOKEN")
	}
	if time.Now().After(id.Expires) {
		return identity{}, unauthenticated("the session has expired: log in again")
	}
	if name, fromToken := strings.CutPrefix(id.Principal.ID, "token:"); fromToken && !equal(id.TokenHash, a.homeHash) {
		if _, err := namedToken(r.Context(), a.store, name, id.TokenHash); err != nil {
			return identity{}, err
		}
	}
	return id, nil
}

// IsOwnCookie reports whether the cookie holds a session or a login under way.
func IsOwnCookie(cookie *http.Cookie) bool {
	return strings.HasPrefix(cookie.Name, sessionCookie) || strings.HasPrefix(cookie.Name, attemptCookie)
}
