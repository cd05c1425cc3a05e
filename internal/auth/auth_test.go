package auth

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// memory is a Store that holds one map per kind.
type memory map[string]map[string]json.RawMessage

func (m memory) AddItem(_ context.Context, kind, name string, value any) (bool, error) {
	if m[kind][name] != nil {
		return false, nil
	}
	if m[kind] == nil {
		m[kind] = map[string]json.RawMessage{}
	}
	m[kind][name] = o.JSON(value)
	return true, nil
}

func (m memory) Item(_ context.Context, kind, name string, into any) (bool, error) {
	if m[kind][name] == nil {
		return false, nil
	}
	return true, json.Unmarshal(m[kind][name], into)
}

func (m memory) Items(_ context.Context, kind string) (map[string]json.RawMessage, error) {
	return maps.Clone(m[kind]), nil
}

func (m memory) DeleteItem(_ context.Context, kind, name string) (bool, error) {
	found := m[kind][name] != nil
	delete(m[kind], name)
	return found, nil
}

const homeToken = "the-home-token"

var deploymentKey = seal.GenerateKey()

func engine(t *testing.T, cfg config.Config, store Store) *Authenticator {
	keys, err := seal.NewKeyring(deploymentKey)
	require.NoError(t, err)
	a, err := New(&cfg, homeToken, store, keys)
	require.NoError(t, err)
	return a
}

func request(target string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func bearing(token string) *http.Request {
	return request("http://localhost/", "Authorization", "Bearer "+token)
}

// returning is the next request of the browser that got the reply w.
func returning(target string, w *httptest.ResponseRecorder) *http.Request {
	r := request(target)
	for _, cookie := range w.Result().Cookies() {
		r.AddCookie(cookie)
	}
	return r
}

func whoIs(a *Authenticator, r *http.Request) (o.Principal, o.Code) {
	verified, err := a.Authenticate(r)
	if err != nil {
		return o.Principal{}, o.CodeOf(err)
	}
	return Principal(verified.Context()), ""
}

func assertRefused(t *testing.T, a *Authenticator, r *http.Request, why string) {
	t.Helper()
	_, code := whoIs(a, r)
	assert.Equal(t, o.CodeUnauthenticated, code, why)
}

func TestNamedTokens(t *testing.T) {
	store := memory{}
	a := engine(t, config.Config{}, store)
	ask := TokenRequest{Name: "ci_2", Scopes: []o.Scope{o.ScopeRun}, Groups: []string{"bots"}, Tenant: "acme"}
	token, err := AddToken(t.Context(), store, ask)
	require.NoError(t, err)
	p, _ := whoIs(a, bearing(token.Secret))
	assert.Equal(t, o.Principal{ID: "token:ci_2", Groups: ask.Groups, Tenant: "acme", Scopes: ask.Scopes}, p)
	assert.NotContains(t, string(o.JSON(store)), strings.TrimPrefix(token.Secret, "tmk_ci_2_"))
	p, _ = whoIs(a, bearing(homeToken))
	assert.Equal(t, o.Home(), p)

	for _, bad := range []string{"", "tmk_", "tmk__", token.Secret + "x", homeToken + "x", "a.b.c", hash(token.Secret)} {
		assertRefused(t, a, bearing(bad), bad)
	}
	_, err = AddToken(t.Context(), store, ask)
	assert.Equal(t, o.CodeConflict, o.CodeOf(err))
	for _, bad := range []TokenRequest{{Name: "home", Scopes: ask.Scopes}, {Name: "a b", Scopes: ask.Scopes}, {Name: "a"}, {Name: "a", Scopes: []o.Scope{"root"}}} {
		_, err = AddToken(t.Context(), store, bad)
		assert.Equal(t, o.CodeInvalid, o.CodeOf(err), bad)
	}

	brief, err := AddToken(t.Context(), store, TokenRequest{Name: "brief", Scopes: ask.Scopes, ExpiresIn: 1})
	require.NoError(t, err)
	assertRefused(t, a, bearing(brief.Secret), "expired")
	listed, err := Tokens(t.Context(), store)
	require.NoError(t, err)
	require.Len(t, listed, 2)
	assert.Equal(t, []string{"brief", ""}, []string{listed[0].Name, listed[0].Secret})

	require.NoError(t, RemoveToken(t.Context(), store, "ci_2"))
	assertRefused(t, a, bearing(token.Secret), "removed")
	assert.Equal(t, o.CodeNotFound, o.CodeOf(RemoveToken(t.Context(), store, "ci_2")))
}

func TestALinkLogsInOnceOnAnyEngineUntilItsTokenGoes(t *testing.T) {
	store := memory{}
	first, second := engine(t, config.Config{PublicURL: "https://tidemark.example/"}, store), engine(t, config.Config{BehindProxy: true}, store)
	token, err := AddToken(t.Context(), store, TokenRequest{Name: "ops", Scopes: []o.Scope{o.ScopeRead}})
	require.NoError(t, err)
	caller, err := first.Authenticate(bearing(token.Secret))
	require.NoError(t, err)
	link, err := first.NewLink(caller, "/runs?status=waiting")
	require.NoError(t, err)
	code, ok := strings.CutPrefix(link.URL, "https://tidemark.example/login?code=")
	require.True(t, ok, link.URL)

	w := httptest.NewRecorder()
	next, err := second.LoginWithLink(w, request(link.URL), code)
	require.NoError(t, err)
	assert.Equal(t, "/runs?status=waiting", next)
	cookie := w.Result().Cookies()[0]
	assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode)
	p, _ := whoIs(first, returning("/", w))
	assert.Equal(t, "token:ops", p.ID)

	_, err = first.LoginWithLink(httptest.NewRecorder(), request(link.URL), code)
	assert.Equal(t, o.CodeUnauthenticated, o.CodeOf(err))
	assertRefused(t, first, request("/", "Cookie", cookie.Name+"=AAAA"+cookie.Value), "altered")

	stale := httptest.NewRecorder()
	require.NoError(t, first.startSession(stale, request("/"), identity{Principal: o.Principal{ID: "user:a"}, Expires: time.Now().Add(-time.Second)}))
	assertRefused(t, first, returning("/", stale), "expired")

	require.NoError(t, RemoveToken(t.Context(), store, "ops"))
	assertRefused(t, first, returning("/", w), "revoked")
}

func TestALoginStaysOnThisSite(t *testing.T) {
	for _, next := range []string{"", "https://other.example", "//other.example", `/\other.example`, "/\t/other.example"} {
		assert.Equal(t, "/", LocalPath(next), next)
	}
}

func TestHostAndOrigin(t *testing.T) {
	local := engine(t, config.Config{Listen: "127.0.0.1:7420"}, memory{})
	public := engine(t, config.Config{Listen: ":7420", PublicURL: "https://tidemark.example", BehindProxy: true}, memory{})
	for name, c := range map[string]struct {
		a       *Authenticator
		r       *http.Request
		allowed bool
	}{
		"address":            {local, request("http://[::1]:7420/"), true},
		"own origin":         {local, request("http://localhost:7420/", "Origin", "http://localhost:7420"), true},
		"rebound name":       {local, request("http://other.example:7420/"), false},
		"another port":       {local, request("http://localhost:7420/", "Origin", "http://localhost:8000"), false},
		"opaque origin":      {local, request("http://localhost:7420/", "Origin", "null"), false},
		"same-site write":    {local, request("http://localhost:7420/", "Sec-Fetch-Site", "same-site"), false},
		"public name":        {public, request("http://Tidemark.example/"), true},
		"proxy's own host":   {public, request("http://engine:7420/", "Origin", "https://tidemark.example", "Sec-Fetch-Site", "same-origin"), true},
		"not the public one": {public, request("http://other.example/"), false},
	} {
		assert.Equal(t, c.allowed, c.a.CheckSite(c.r) == nil, name)
	}
}

func TestOIDCBearerTokens(t *testing.T) {
	idp, err := mockoidc.NewServer(nil)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	down := true
	require.NoError(t, idp.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down {
				down = false
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			next.ServeHTTP(w, r)
		})
	}))
	require.NoError(t, idp.Start(listener, nil))
	defer func() { _ = idp.Shutdown() }()
	a := engine(t, config.Config{OIDC: config.OIDC{Issuer: idp.Issuer(), Audience: "tidemark", GroupsClaim: "realm.roles", Admins: []string{"group:root"}}}, memory{})
	claiming := func(changes jwt.MapClaims) *http.Request {
		all := jwt.MapClaims{"iss": idp.Issuer(), "aud": "tidemark", "sub": "u1", "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, changes)
		token, err := idp.Keypair.SignJWT(all)
		require.NoError(t, err)
		return bearing(token)
	}

	_, code := whoIs(a, claiming(nil))
	assert.Equal(t, o.CodeUnavailable, code, "the issuer is down")
	p, _ := whoIs(a, claiming(jwt.MapClaims{"tenant": "acme", "realm": map[string]any{"roles": []string{"ops"}}, "scope": "openid"}))
	assert.Equal(t, o.Principal{ID: "user:u1", Groups: []string{"ops"}, Tenant: "acme", Scopes: []o.Scope{o.ScopeRun, o.ScopeApprove, o.ScopeRead}}, p)
	p, _ = whoIs(a, claiming(jwt.MapClaims{"realm.roles": "root"}))
	assert.True(t, p.Has(o.ScopeAdmin))
	p, _ = whoIs(a, claiming(jwt.MapClaims{"realm.roles": "root", "scope": "openid tidemark:read"}))
	assert.Equal(t, []o.Scope{o.ScopeRead}, p.Scopes)
	p, _ = whoIs(a, claiming(jwt.MapClaims{"scp": []string{"tidemark:admin"}}))
	assert.Equal(t, o.Principal{ID: "user:u1"}, p, "a scope cannot make an admin")

	for name, changes := range map[string]jwt.MapClaims{
		"expired":        {"exp": time.Now().Add(-time.Minute).Unix()},
		"wrong audience": {"aud": "other"},
		"wrong issuer":   {"iss": "https://other.example"},
		"nobody":         {"sub": ""},
		"odd tenant":     {"tenant": 7},
		"two tenants":    {"tenant": []string{"a", "b"}},
	} {
		assertRefused(t, a, claiming(changes), name)
	}
	assertRefused(t, a, bearing(strings.TrimPrefix(claiming(nil).Header.Get("Authorization"), "Bearer ")+"AA"), "bad signature")
}

func TestOIDCLoginBeginsOnOneEngineAndEndsOnAnother(t *testing.T) {
	idp, err := mockoidc.Run()
	require.NoError(t, err)
	defer func() { _ = idp.Shutdown() }()
	idp.QueueUser(&mockoidc.MockUser{Subject: "u2", Groups: []string{"finance"}})
	cfg := config.Config{OIDC: config.OIDC{Issuer: idp.Issuer(), ClientID: idp.ClientID, ClientSecret: idp.ClientSecret}}
	first, second := engine(t, cfg, memory{}), engine(t, cfg, memory{})

	begun := httptest.NewRecorder()
	authorize, err := first.BeginOIDCLogin(begun, request("http://localhost/"), "/approvals")
	require.NoError(t, err)
	assert.Contains(t, authorize, "code_challenge_method=S256")
	assertRefused(t, first, returning("/", begun), "an attempt is no session")
	visit, err := http.NewRequest(http.MethodGet, authorize, nil)
	require.NoError(t, err)
	reply, err := http.DefaultTransport.RoundTrip(visit)
	require.NoError(t, err)
	reply.Body.Close()
	callback, err := url.Parse(reply.Header.Get("Location"))
	require.NoError(t, err)
	require.Equal(t, CallbackPath, callback.Path)

	_, err = second.FinishOIDCLogin(httptest.NewRecorder(), request(callback.String()))
	assert.Equal(t, o.CodeUnauthenticated, o.CodeOf(err), "another browser")
	_, err = second.FinishOIDCLogin(httptest.NewRecorder(), returning(strings.Replace(callback.String(), "state=", "state=x", 1), begun))
	assert.Equal(t, o.CodeUnauthenticated, o.CodeOf(err), "another login")

	done := httptest.NewRecorder()
	next, err := second.FinishOIDCLogin(done, returning(callback.String(), begun))
	require.NoError(t, err)
	assert.Equal(t, "/approvals", next)
	p, _ := whoIs(first, returning("/", done))
	assert.Equal(t, "user:u2", p.ID)
	assert.Equal(t, []string{"finance"}, p.Groups)
}
