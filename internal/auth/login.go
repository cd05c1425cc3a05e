package auth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// The paths at which the engine serves logins.
const (
	LoginPath    = "/login"
	CallbackPath = "/login/callback"
)

const (
	linkKind      = "login"
	attemptCookie = "tidemark_login"
	loginLifetime = 10 * time.Minute
)

// LoginLink logs one browser in, once.
type LoginLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

type storedLink struct {
	Identity identity  `json:"identity"`
	Next     string    `json:"next"`
	Expires  time.Time `json:"expires"`
}

// LocalPath returns next if it is a path on this site, and else "/", so that a login never redirects elsewhere.
func LocalPath(next string) string {
	odd := func(r rune) bool { return r <= ' ' || r == '\\' }
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, odd) || len(next) > 1000 {
		return "/"
	}
	return next
}

// NewLink makes a link that logs a browser in as the request's caller and leads to the path next.
func (a *Authenticator) NewLink(r *http.Request, next string) (LoginLink, error) {
	if err := a.dropExpiredLinks(r.Context()); err != nil {
		return LoginLink{}, err
	}
	code, link := rand.Text(), storedLink{identityFrom(r.Context()), LocalPath(next), time.Now().Add(loginLifetime).UTC()}
	if _, err := a.store.AddItem(r.Context(), linkKind, hash(code), link); err != nil {
		return LoginLink{}, err
	}
	return LoginLink{URL: a.site.base(r) + LoginPath + "?code=" + code, ExpiresAt: link.Expires}, nil
}

func (a *Authenticator) dropExpiredLinks(ctx context.Context) error {
	items, err := a.store.Items(ctx, linkKind)
	if err != nil {
		return err
	}
	for name, raw := range items {
		var link storedLink
		if json.Unmarshal(raw, &link) != nil || time.Now().After(link.Expires) {
			if _, err := a.store.DeleteItem(ctx, linkKind, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// LoginWithLink redeems a link's code and returns the path that it leads to.
func (a *Authenticator) LoginWithLink(w http.ResponseWriter, r *http.Request, code string) (next string, err error) {
	var link storedLink
	found, err := a.store.Item(r.Context(), linkKind, hash(code), &link)
	if found && err == nil { // of two redeemers, only one deletes
		found, err = a.store.DeleteItem(r.Context(), linkKind, hash(code))
	}
	if err != nil {
		return "", err
	}
	if !found || time.Now().After(link.Expires) {
		return "", unauthenticated("this link was already used, or has expired")
	}
	return link.Next, a.startSession(w, r, link.Identity)
}

// LoginWithToken logs a browser in with any bearer token.
func (a *Authenticator) LoginWithToken(w http.ResponseWriter, r *http.Request, token string) error {
	id, err := a.bearer(r.Context(), strings.TrimSpace(token))
	if err != nil {
		return err
	}
	return a.startSession(w, r, id)
}

// HasOIDCLogin reports whether browsers can log in at an issuer.
func (a *Authenticator) HasOIDCLogin() bool { return a.issuer != nil && a.issuer.ClientID != "" }

// attempt is a code flow under way. The browser holds it, so any engine can finish the flow.
type attempt struct {
	State, Nonce, Verifier, Next string
	Expires                      time.Time
}

func (a *Authenticator) oauthClient(r *http.Request) (*oauth2.Config, error) {
	if !a.HasOIDCLogin() {
		return nil, unauthenticated("this engine has no OIDC login: oidc.client_id is not set")
	}
	provider, err := a.issuer.provider()
	if err != nil {
		return nil, err
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err := provider.Claims(&offered); err != nil {
		return nil, err
	}
	scopes := []string{oidc.ScopeOpenID}
	for _, scope := range []string{"profile", "email", "groups"} { // some issuers refuse a scope that they lack
		if slices.Contains(offered.Scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return &oauth2.Config{
		ClientID: a.issuer.ClientID, ClientSecret: a.issuer.ClientSecret,
		Endpoint: provider.Endpoint(), RedirectURL: a.site.base(r) + CallbackPath, Scopes: scopes,
	}, nil
}

// BeginOIDCLogin starts the code flow, with PKCE, and returns the issuer's URL to send the browser to.
func (a *Authenticator) BeginOIDCLogin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	client, err := a.oauthClient(r)
	if err != nil {
		return "", err
	}
	try := attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier(), LocalPath(next), time.Now().Add(loginLifetime)}
	if err := a.setCookie(w, r, attemptCookie, try, try.Expires); err != nil {
		return "", err
	}
	return client.AuthCodeURL(try.State, oidc.Nonce(try.Nonce), oauth2.S256ChallengeOption(try.Verifier)), nil
}

// FinishOIDCLogin handles the issuer's redirect to CallbackPath and returns the path that the login leads to.
func (a *Authenticator) FinishOIDCLogin(w http.ResponseWriter, r *http.Request) (next string, err error) {
	var try attempt
	query := r.URL.Query()
	if !a.readCookie(r, attemptCookie, &try) || time.Now().After(try.Expires) || !equal(try.State, query.Get("state")) {
		return "", unauthenticated("this browser did not start that login, or took too long")
	}
	a.clearCookie(w, attemptCookie)
	if refusal := query.Get("error"); refusal != "" {
		return "", unauthenticated("the issuer refused the login: %s", refusal)
	}
	client, err := a.oauthClient(r)
	if err != nil {
		return "", err
	}
	ctx := oidc.ClientContext(r.Context(), a.issuer.client)
	granted, err := client.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(try.Verifier))
	if err != nil {
		return "", unauthenticated("the issuer did not accept the login's code: %v", err)
	}
	raw, _ := granted.Extra("id_token").(string)
	token, err := a.issuer.verify(ctx, raw, a.issuer.ClientID)
	if err != nil {
		return "", err
	}
	if !equal(token.Nonce, try.Nonce) {
		return "", unauthenticated("the issuer's token belongs to another login")
	}
	principal, err := a.issuer.principal(token)
	if err != nil {
		return "", err
	}
	return try.Next, a.startSession(w, r, identity{Principal: principal})
}
