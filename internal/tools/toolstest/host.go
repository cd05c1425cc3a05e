package toolstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/internal/config"
)

// Filter sees each request first, with its JSON-RPC method, if it has one.
type Filter func(w http.ResponseWriter, r *http.Request, method string, next http.Handler)

// Host serves the server over Streamable HTTP at /mcp, and over SSE at /sse.
// Each JSON-RPC method that arrives is an event in its ledger.
type Host struct {
	*httptest.Server
	Ledger
	// Stateless makes the host refuse initialize, which leaves the stateless protocol. Set it before use.
	Stateless bool
	handler   atomic.Pointer[http.ServeMux]
	filter    atomic.Pointer[Filter]
}

// NewHost starts a host that lasts as long as the test.
func NewHost(t testing.TB) *Host {
	h := &Host{Ledger: NewLedger(t)}
	h.Restart()
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Stop)
	return h
}

// Stop drops every connection and refuses new ones.
func (h *Host) Stop() {
	h.Listener.Close()
	h.CloseClientConnections()
	h.Close()
}

// Restart forgets every session.
func (h *Host) Restart() {
	s := h.Ledger.Server(func() {
		h.CloseClientConnections()
		h.Add("crashed")
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", server.NewStreamableHTTPServer(s, server.WithStateful(true), server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler))))
	mux.Handle("/", server.NewSSEServer(s))
	h.handler.Store(mux)
}

// Use replaces the filter.
func (h *Host) Use(filter Filter) { h.filter.Store(&filter) }

// Settings returns the settings of the Streamable HTTP endpoint.
func (h *Host) Settings() config.Server { return config.Server{URL: h.URL + "/mcp"} }

func (h *Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the server below refuses half a body
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct{ Method string }
	if json.Unmarshal(body, &message) == nil {
		h.Add(message.Method)
	}
	if h.Stateless && message.Method == "initialize" {
		http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"unsupported protocol version"}}`, http.StatusBadRequest)
		return
	}
	if filter := h.filter.Load(); filter != nil {
		(*filter)(w, r, message.Method, h.handler.Load())
		return
	}
	h.handler.Load().ServeHTTP(w, r)
}

// Protect makes the host its own OIDC issuer, and returns settings with a client of it. Only
// the latest token is accepted, and none that was issued before the event "expire" or after "revoke".
// Each token issued is the event "token".
func (h *Host) Protect() config.Server {
	token := func() string { return fmt.Sprintf("t%d-%d", h.Count("token"), h.Count("expire")) }
	h.Use(func(w http.ResponseWriter, r *http.Request, _ string, next http.Handler) {
		_, secret, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"token_endpoint":%q}`, h.URL+"/token")
		case r.URL.Path == "/token" && secret == "client-secret":
			h.Add("token")
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, token())
		case r.Header.Get("Authorization") != "Bearer "+token() || h.Count("revoke") > 0:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
	settings := h.Settings()
	settings.Auth = &config.ClientCredentials{Issuer: h.URL, ClientID: "tidemark", ClientSecret: "client-secret"}
	return settings
}
