package tools

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

// on is a filter that takes over one method.
func on(method string, handle func(http.ResponseWriter, *http.Request, http.Handler)) toolstest.Filter {
	return func(w http.ResponseWriter, r *http.Request, got string, next http.Handler) {
		if got == method {
			handle(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// reply answers a request with a result.
func reply(w http.ResponseWriter, r *http.Request, result func(cursor string) string) {
	var request struct {
		ID     json.RawMessage
		Params struct{ Cursor string }
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result(request.Params.Cursor))
}

func TestAForgottenSessionIsOpenedAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			host := toolstest.NewHost(t)
			var forgotten, latest atomic.Value
			host.Use(func(w http.ResponseWriter, r *http.Request, _ string, next http.Handler) {
				id := r.Header.Get("Mcp-Session-Id")
				if latest.Store(id); id == forgotten.Load() {
					http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}`, status)
					return
				}
				next.ServeHTTP(w, r)
			})
			c := connect(t, host.Settings())
			write := c.tool("write")
			forgotten.Store(latest.Load())
			var calls sync.WaitGroup
			var intents atomic.Int32
			for range 16 {
				calls.Go(func() {
					result, err := c.Call(t.Context(), Call{Tool: write, BeforeSend: func(time.Time) error { intents.Add(1); return nil }})
					assert.NoError(t, err)
					assert.False(t, result.IsError)
				})
			}
			calls.Wait()
			assert.Equal(t, []int{16, 16, 2}, []int{int(intents.Load()), host.Count("write"), host.Count("initialize")})
		})
	}
}

func TestACallThatRanIsNeverResent(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/mcp")
			w.WriteHeader(code)
		}
	}
	stream := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, text)
		}
	}
	const outage, refusal = ontology.CodeServerUnavailable, ontology.CodeServerRefused
	for name, c := range map[string]struct {
		then http.HandlerFunc
		code ontology.Code
	}{
		"connection dropped": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, outage},
		"502":                {status(502), outage},
		"403":                {status(403), refusal},
		"400":                {status(400), refusal},
		"303":                {status(303), refusal},
		"202":                {status(202), refusal},
		"stream ends":        {stream(": nothing\n\n"), outage},
		"resumption is 404":  {stream("id: 1\nretry: 1\ndata:\n\n"), outage},
	} {
		t.Run(name, func(t *testing.T) {
			host := toolstest.NewHost(t)
			host.Use(func(w http.ResponseWriter, r *http.Request, method string, next http.Handler) {
				switch {
				case method == "tools/call":
					next.ServeHTTP(httptest.NewRecorder(), r)
					c.then(w, r)
				case r.Header.Get("Last-Event-ID") != "":
					http.NotFound(w, r)
				default:
					next.ServeHTTP(w, r)
				}
			})
			settings := host.Settings()
			settings.Headers = map[string]string{"Idempotency-Key": "invites net/http to resend"}
			s := connect(t, settings)
			_, err := s.try(s.tool("write"), "")
			failed(t, err, c.code, true)
			assert.Equal(t, 1, host.Count("write"))
		})
	}
}

func TestAnOutageBehindAGatewayCostsOneUnknownOutcomeAtMost(t *testing.T) {
	for status, firstSent := range map[int]bool{http.StatusBadGateway: true, http.StatusTooManyRequests: false} {
		host := toolstest.NewHost(t)
		c := connect(t, host.Settings())
		write := c.tool("write")
		host.Use(func(w http.ResponseWriter, _ *http.Request, _ string, _ http.Handler) { w.WriteHeader(status) })
		for _, sent := range []bool{firstSent, false, false} {
			_, err := c.try(write, "")
			failed(t, err, ontology.CodeServerUnavailable, sent)
		}
		host.Use(func(w http.ResponseWriter, r *http.Request, _ string, next http.Handler) { next.ServeHTTP(w, r) })
		c.call("write", "")
		assert.Equal(t, 1, host.Count("write"))
	}
}

func TestARefusedConnectionIsNotSent(t *testing.T) {
	host := toolstest.NewHost(t)
	settings := host.Settings()
	settings.URL += "?key=secret"
	c := connect(t, settings)
	write := c.tool("write")
	host.Stop()
	c.servers["s"].web.close() // a connection whose loss is not yet noticed proves nothing
	_, err := c.try(write, "")
	assert.NotContains(t, failed(t, err, ontology.CodeServerUnavailable, false), "secret")
}

func TestAStaleTokenIsRenewedOnce(t *testing.T) {
	host := toolstest.NewHost(t)
	c := connect(t, host.Protect())
	c.call("write", "")
	host.Add("expire")
	c.call("write", "")
	assert.Equal(t, []int{2, 2, 3}, []int{host.Count("token"), host.Count("write"), host.Count("tools/call")})

	host.Add("revoke")
	_, err := c.try(c.tool("write"), "")
	assert.Contains(t, failed(t, err, ontology.CodeServerRefused, false), "401")
	assert.Equal(t, []int{2, 5}, []int{host.Count("write"), host.Count("tools/call")})

	wrong := host.Protect()
	wrong.Auth.ClientSecret = "wrong"
	_, err = connect(t, wrong).List(t.Context(), "s")
	assert.Contains(t, failed(t, err, ontology.CodeServerRefused, false), "client_secret")
}

func TestRedirectsStayWithinTheOrigin(t *testing.T) {
	host, other := toolstest.NewHost(t), toolstest.NewHost(t)
	host.Use(func(w http.ResponseWriter, r *http.Request, _ string, next http.Handler) {
		switch r.URL.Path {
		case "/near":
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		case "/far":
			http.Redirect(w, r, other.URL+"/mcp", http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r)
		}
	})
	connect(t, config.Server{URL: host.URL + "/near"}).call("write", "")
	assert.Equal(t, 1, host.Count("write"))
	_, err := connect(t, config.Server{URL: host.URL + "/far"}).List(t.Context(), "s")
	assert.Contains(t, failed(t, err, ontology.CodeServerRefused, false), "another origin")
	assert.Zero(t, other.Count("initialize"))
}

func TestTLS(t *testing.T) {
	secure := httptest.NewUnstartedServer(toolstest.NewHost(t))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	settings := config.Server{URL: secure.URL + "/mcp"}
	_, err := connect(t, settings).List(t.Context(), "s")
	assert.Contains(t, failed(t, err, ontology.CodeServerRefused, false), "certificate")
	settings.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	assert.Equal(t, "{}", connect(t, settings).call("echo", "").Text)
}

func TestProtocolVersions(t *testing.T) {
	for _, version := range []string{"2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01"} {
		host := toolstest.NewHost(t)
		host.Use(func(w http.ResponseWriter, r *http.Request, method string, _ http.Handler) {
			if method == "tools/list" {
				assert.Equal(t, version, r.Header.Get("Mcp-Protocol-Version"))
			}
			reply(w, r, func(string) string { return `{"protocolVersion":"` + version + `","tools":[{"name":"a"}]}` })
		})
		tools, err := connect(t, host.Settings()).List(t.Context(), "s")
		if version == "1999-01-01" {
			assert.Contains(t, failed(t, err, ontology.CodeServerRefused, false), version)
			continue
		}
		require.NoError(t, err)
		assert.Len(t, tools, 1)
		assert.Zero(t, host.Count("server/discover"), "an older server may never answer it")
	}
	assert.Contains(t, connect(t, statelessHost(t).Settings()).call("meta", "").Text, "2026-07-28")
}

func TestListingSurvivesBadEntriesAndCursorLoops(t *testing.T) {
	host := statelessHost(t)
	pages := map[string]string{
		"": `{"nextCursor":"2","tools":[7,{"name":""},{"name":"z","inputSchema":{"properties":{"n":{"maximum":9007199254740992}}}},
			{"name":"bad","inputSchema":{"properties":{"o":{"type":"object","x-mcp-header":"O"}}}}]}`,
		"2": `{"nextCursor":"2","tools":[{"name":"z"},{"name":"a","inputSchema":{"$ref":"#/nowhere"},"annotations":{"idempotentHint":true,"destructiveHint":false}},
			{"name":"m","inputSchema":{"properties":{"r":{"type":"string","x-mcp-header":"Region"}}}}]}`,
	}
	host.Use(on("tools/list", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		reply(w, r, func(cursor string) string { return pages[cursor] })
	}))
	c := connect(t, host.Settings())
	tools, err := c.List(t.Context(), "s")
	require.NoError(t, err)
	require.Len(t, tools, 3)
	a, m, z := tools[0], tools[1], tools[2]
	assert.Equal(t, []bool{true, false, false, true}, []bool{a.Idempotent, a.Destructive, z.Idempotent, z.Destructive})
	assert.NoError(t, a.Validate([]byte(`{"any":1}`)))
	assert.Error(t, a.Validate([]byte(`"text"`)))
	assert.NoError(t, z.Validate([]byte(`{"n":9007199254740992}`)))
	assert.Equal(t, ontology.CodeBadArguments, ontology.CodeOf(z.Validate([]byte(`{"n":9007199254740993}`))))

	host.Use(on("tools/call", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		reply(w, r, func(string) string { return `{"structuredContent":"` + r.Header.Get("Mcp-Param-Region") + `"}` })
	}))
	result, err := c.try(m, `{"r":"eu"}`)
	require.NoError(t, err)
	assert.Equal(t, `"eu"`, result.Text)
}

func TestStreamedRepliesKeepTheirConnection(t *testing.T) {
	host := toolstest.NewHost(t)
	var peers sync.Map
	var reused atomic.Bool
	returned := make(chan struct{})
	host.Use(on("tools/call", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, seen := peers.Swap(r.RemoteAddr, true); seen {
			reused.Store(true)
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", answer.Body)
		w.(http.Flusher).Flush()
		<-returned // the stream ends only after the call has
	}))
	c := connect(t, host.Settings())
	eventually(t, func() bool {
		c.call("echo", "")
		returned <- struct{}{}
		return reused.Load()
	})
}

func TestAServerThatChangesItsProtocolIsGreetedAgain(t *testing.T) {
	host := toolstest.NewHost(t)
	host.Use(on("initialize", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadRequest) }))
	c := connect(t, host.Settings())
	write := c.tool("write")
	host.Use(func(w http.ResponseWriter, r *http.Request, method string, next http.Handler) {
		if method != "initialize" && r.Header.Get("Mcp-Session-Id") == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
	_, err := c.try(write, "")
	require.Error(t, err)
	assert.Equal(t, "{}", c.call("write", "").Text)
}
