package tools

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidemark-run/tidemark/internal/config"
)

// tokens gets and keeps the access token of an OAuth client.
type tokens struct {
	server, issuer string
	client         *http.Client
	// turn is a lock that a context can give up on. It guards the fields below.
	turn    chan struct{}
	grant   clientcredentials.Config
	current *oauth2.Token
}

func newTokens(server string, auth config.ClientCredentials, pool *http.Transport) *tokens {
	// The issuer shares the server's roots and client certificate, but not its name.
	pool = pool.Clone()
	if pool.TLSClientConfig != nil {
		pool.TLSClientConfig.ServerName = ""
	}
	t := &tokens{
		server: server, issuer: strings.TrimSuffix(auth.Issuer, "/"), turn: make(chan struct{}, 1),
		client: &http.Client{
			Transport: pool, Timeout: 30 * time.Second,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		grant: clientcredentials.Config{ClientID: auth.ClientID, ClientSecret: auth.ClientSecret, Scopes: auth.Scopes},
	}
	if auth.Audience != "" {
		t.grant.EndpointParams = url.Values{"audience": {auth.Audience}}
	}
	return t
}

// get returns an unexpired token. It fetches a new one if the present one is
// stale, so any number of calls that are refused together cause one fetch.
func (t *tokens) get(ctx context.Context, stale string) (string, error) {
	if !take(ctx, t.turn) {
		return "", ctx.Err()
	}
	defer func() { <-t.turn }()
	if t.current.Valid() && t.current.AccessToken != stale {
		return t.current.AccessToken, nil
	}
	t.current = nil
	if t.grant.TokenURL == "" {
		if err := t.discover(ctx); err != nil {
			return "", err
		}
	}
	token, err := t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", t.rejection(answer.Response.StatusCode, answer.ErrorCode+"; check the client_id, client_secret and scopes of its auth")
	} else if err != nil {
		return "", t.unreachable(err)
	}
	t.current = token
	return token.AccessToken, nil
}

// discover reads the token endpoint from the issuer's OIDC metadata, or else from its OAuth metadata (RFC 8414).
func (t *tokens) discover(ctx context.Context) error {
	issuer, err := url.Parse(t.issuer)
	if err != nil || issuer.Host == "" {
		return refused(t.server, "has an auth.issuer that is not a URL")
	}
	failure := t.readMetadata(ctx, t.issuer+"/.well-known/openid-configuration")
	if failure != nil && !failure.Transient {
		issuer.Path = "/.well-known/oauth-authorization-server" + issuer.Path
		failure = t.readMetadata(ctx, issuer.String())
	}
	if failure != nil {
		return failure
	}
	return nil
}

func (t *tokens) readMetadata(ctx context.Context, address string) *Error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return t.unreachable(err)
	}
	response, err := t.client.Do(request)
	if err != nil {
		return t.unreachable(err)
	}
	defer response.Body.Close()
	var metadata struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	if json.NewDecoder(response.Body).Decode(&metadata) != nil || metadata.TokenEndpoint == "" {
		return t.rejection(response.StatusCode, "without OIDC or OAuth metadata; check its auth.issuer")
	}
	t.grant.TokenURL = metadata.TokenEndpoint
	return nil
}

func (t *tokens) rejection(status int, detail string) *Error {
	describe := refused
	if passing(status) {
		describe = unavailable
	}
	return describe(t.server, "got no token: its issuer answered %d %s", status, detail)
}

func (t *tokens) unreachable(err error) *Error {
	failure := unreachable(t.server, err)
	failure.Message = "the token issuer of " + failure.Message
	return failure
}
