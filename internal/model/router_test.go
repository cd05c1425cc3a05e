package model

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestFailuresAreClassified(t *testing.T) {
	half := deltas(piece(i0, "rig__lookup", k1))
	for _, c := range []struct {
		status     int
		body, says string
		want       o.Code
	}{
		{429, `{"error":{"message":"too many tokens per minute"}}`, "per minute", o.CodeModelUnavailable},
		{500, `{"error":"boom"}`, "boom", o.CodeModelUnavailable},
		{502, `<html>Bad Gateway`, "502", o.CodeModelUnavailable},
		{503, ``, "Service Unavailable", o.CodeModelUnavailable},
		{200, ``, "ended early", o.CodeModelUnavailable},
		{200, half, "ended early", o.CodeModelUnavailable},
		{200, half + done, "ended early", o.CodeModelUnavailable},
		{200, half + "data: {\"choi\n\n" + finish("stop"), "ended early", o.CodeModelUnavailable},
		{200, half + finish("abort"), "aborted", o.CodeModelUnavailable},
		{200, `{"choices":[{"mess`, "ended early", o.CodeModelUnavailable},
		{200, half + `data: {"error":{"message":"engine died","code":500}}` + "\n\n" + done, "engine died", o.CodeModelUnavailable},
		{200, half + "event: error\ndata: overloaded\n\n", "overloaded", o.CodeModelUnavailable},
		{200, half + `data: {"object":"error","message":"bad","code":400}` + "\n\n", "bad", o.CodeModelRefused},
		{200, half + `error: {"message":"bad","type":"invalid_request_error"}` + "\n\n", "bad", o.CodeModelRefused},
		{200, half + finish("content_filter"), "filter", o.CodeModelRefused},
		{200, `<!doctype html>`, "base_url", o.CodeModelRefused},
		{200, `{"hello":1}`, "base_url", o.CodeModelRefused},
		{400, `{"detail":"no"}`, "no", o.CodeModelRefused},
		{401, `{"error":{"message":"bad key sk-secret"}}`, "*** (check the route's api_key", o.CodeModelRefused},
		{404, `{}`, "/v1", o.CodeModelRefused},
		{429, `{"error":{"code":"insufficient_quota"}}`, "quota", o.CodeModelRefused},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, "llama.cpp with --jinja", o.CodeModelRefused},
		{500, `{"error":{"message":"invalid JSON schema in format"}}`, "schema", o.CodeModelRefused},
		{400, `{"message":"\"auto\" tool choice requires --enable-auto-tool-choice"}`, "start vLLM", o.CodeModelRefused},
	} {
		f := replying(t, c.status, c.body)
		route := f.route()
		route.APIKey = "sk-secret"
		reply, err := router(t, route).Chat(t.Context(), asking("x", lookup))
		assert.Equal(t, c.want, o.CodeOf(err), c.body)
		assert.Equal(t, c.want == o.CodeModelUnavailable, failure(t, err).Transient, c.body)
		assert.ErrorContains(t, err, c.says)
		assert.Empty(t, reply.Calls)
		assert.Len(t, f.seen(), 1, c.body)
	}
}

func TestServerThatNeverGivesAFinishReason(t *testing.T) {
	r := router(t, replying(t, 200, deltas(`{"content":"hi"}`)+done).route())
	_, err := r.Chat(t.Context(), asking("x", nil))
	require.True(t, failure(t, err).Transient)
	reply, err := r.Chat(t.Context(), asking("x", nil))
	require.NoError(t, err)
	require.Equal(t, "hi", reply.Content)
}

func TestRetryAfter(t *testing.T) {
	r := router(t, config.Route{BaseURL: serve(t, rig.New(rig.Options{}))})
	wait := func(value any) time.Duration {
		_, err := r.Chat(t.Context(), asking(rig.Token(rig.Turn{FailFirst: rig.Failure{N: 1, Status: 429, RetryAfter: value}}), nil))
		return failure(t, err).RetryAfter
	}
	assert.Equal(t, 1500*time.Millisecond, wait(1.5))
	assert.Equal(t, time.Hour, wait(time.Now().Add(48*time.Hour).UTC().Format(http.TimeFormat)))
	for _, value := range []any{"soon", -1, "NaN", nil} {
		assert.Zero(t, wait(value))
	}
}

// hanging sends body and then keep-alives, until the client leaves.
func hanging(t *testing.T, body string) config.Route {
	return newFake(t, func(w http.ResponseWriter, r *http.Request, _ gjson.Result) {
		for _, _ = io.WriteString(w, body); r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, _ = io.WriteString(w, ": ping\n\n"+deltas(`{}`))
			w.(http.Flusher).Flush()
		}
	}).route()
}

func TestASlowServerGetsLongerForItsFirstToken(t *testing.T) {
	route := hanging(t, "")
	route.StallTimeout = o.Duration(5 * time.Millisecond)
	r, q := router(t, route), asking("x", nil)
	for _, waited := range []string{"5ms", "10ms", "20ms", "40ms", "40ms"} {
		_, err := r.Chat(t.Context(), q)
		require.ErrorContains(t, err, "sent nothing for "+waited)
	}
}

func TestStreamsThatNeverEnd(t *testing.T) {
	half := deltas(`{"content":"half"}`)
	route := hanging(t, half)
	route.StallTimeout = o.Duration(50 * time.Millisecond)
	_, err := router(t, route).Chat(t.Context(), asking("x", nil))
	require.True(t, failure(t, err).Transient)
	require.ErrorContains(t, err, "stall_timeout")

	q := asking("x", nil)
	q.Timeout = 50 * time.Millisecond
	_, err = router(t, hanging(t, half)).Chat(t.Context(), q)
	require.Equal(t, o.CodeTimeout, o.CodeOf(err))
	require.False(t, failure(t, err).Transient)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = router(t, hanging(t, half)).Chat(ctx, asking("x", nil))
	require.Equal(t, context.DeadlineExceeded, err)

	reply, err := router(t, hanging(t, saying("whole"))).Chat(t.Context(), asking("x", nil))
	require.NoError(t, err)
	require.Equal(t, "whole", reply.Content)
}

func TestFallback(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient")
	spare := rig.New(rig.Options{})
	down := newFake(t, func(w http.ResponseWriter, _ *http.Request, _ gjson.Result) {
		w.Header().Set("Retry-After", "3000")
		refuse(w, 503, "loading")
	})
	to := func(f *fake, fallback string) config.Route {
		return config.Route{BaseURL: f.url, Model: "m", APIKey: "first", Fallback: fallback}
	}
	refusing := replying(t, 400, "no")
	r := routerOf(t, map[string]config.Route{
		"default": to(down, "spare"), "spare": {BaseURL: serve(t, spare)},
		"refusing": to(refusing, "spare"), "hopeless": to(down, "refusing"), "a": to(down, "b"), "b": to(down, "a"),
	})
	chat := func(route string) (Reply, error) {
		q := asking("x", nil)
		q.Route = route
		return r.Chat(t.Context(), q)
	}
	for i := range 2 {
		_, err := chat("")
		require.NoError(t, err)
		require.Equal(t, i+1, spare.Counts().Model)
	}
	require.Len(t, down.seen(), 1, "a route that is down gets its rest")
	require.Empty(t, spare.Log().Model[0].Authorization)

	r.routes["default"].outage.Load().until = time.Now()
	_, err := chat("")
	require.NoError(t, err)
	require.Len(t, down.seen(), 2)

	_, err = chat("refusing")
	require.False(t, failure(t, err).Transient)
	for _, route := range []string{"hopeless", "a"} {
		_, err = chat(route)
		require.True(t, failure(t, err).Transient)
	}
	require.Equal(t, 3, spare.Counts().Model)
}

func TestKeyFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	var strays atomic.Int64
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	own, mux := rig.New(rig.Options{}), http.NewServeMux()
	mux.Handle("/v1/", own)
	mux.Handle("/v1/away/", http.RedirectHandler(other+"/chat/completions", http.StatusTemporaryRedirect))
	mux.Handle("/v1/moved/", http.RedirectHandler("/v1/chat/completions", http.StatusPermanentRedirect))
	base := serve(t, mux)

	_, err := router(t, config.Route{BaseURL: base + "/away", Model: "m", APIKey: "k"}).Chat(t.Context(), asking("x", nil))
	require.ErrorContains(t, err, "redirects to "+other)
	require.False(t, failure(t, err).Transient)
	require.Zero(t, strays.Load())

	_, err = router(t, config.Route{BaseURL: base + "/moved", Model: "m", APIKey: "k"}).Chat(t.Context(), asking("x", nil))
	require.NoError(t, err)
	require.Equal(t, "Bearer k", own.Log().Model[0].Authorization)
}

func TestTLSAndConnectionReuse(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(rig.New(rig.Options{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	route := config.Route{BaseURL: server.URL + "/v1"}
	_, err := router(t, route).Chat(t.Context(), asking("x", nil))
	require.False(t, failure(t, err).Transient)
	require.ErrorContains(t, err, "tls.ca")

	route.TLS.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	r := router(t, route)
	for range 30 {
		_, err = r.Chat(t.Context(), asking("x", nil))
		require.NoError(t, err)
	}
	require.Less(t, connections.Load(), int64(10))

	server.Close()
	_, err = r.Chat(t.Context(), asking("x", nil))
	require.True(t, failure(t, err).Transient)
}

func TestBadRoutes(t *testing.T) {
	const base = "http://localhost/v1"
	for says, c := range map[string]config.Route{
		"base_url": {BaseURL: "localhost:8000"},
		"fallback": {BaseURL: base, Fallback: "none"},
		"messages": {BaseURL: base, ExtraBody: map[string]json.RawMessage{"messages": []byte("[]")}},
		"negative": {BaseURL: base, MaxConcurrency: -1},
		"tls.ca":   {BaseURL: base, TLS: config.TLS{CA: "ca.pem"}},
	} {
		_, err := NewRouter(map[string]config.Route{"x": c})
		assert.ErrorContains(t, err, "models.x: ")
		assert.ErrorContains(t, err, says)
	}
	_, err := routerOf(t, nil).Chat(t.Context(), asking("x", nil))
	assert.ErrorContains(t, err, `no model route "default"`)
}

func TestDiscovery(t *testing.T) {
	documents := func(models string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, map[string]string{
				"/v1/models": `{"data":[` + models + `]}`,
				"/props":     `{"default_generation_settings":{"n_ctx":2048}}`,
				"/api/ps":    `{"models":[{"name":"m:latest","context_length":4096}]}`,
			}[r.URL.Path])
		}))
	}
	for models, want := range map[string]int{
		`{"id":"x","max_model_len":1},{"id":"m","max_model_len":8192}`:                 8192,
		`{"id":"x","max_model_len":8192},{"id":"m","parent":"x","max_model_len":null}`: 8192,
		`{"id":"file.gguf","owned_by":"llamacpp"}`:                                     2048,
		`{"id":"m:latest","owned_by":"library"},{"id":"x"}`:                            4096,
		`{"id":"m"}`: 0,
	} {
		assert.Equal(t, want, router(t, config.Route{BaseURL: documents(models), Model: "m"}).Window(t.Context(), ""), models)
	}
	assert.Equal(t, 99, router(t, config.Route{BaseURL: documents(`{"id":"m","max_model_len":8192}`), ContextWindow: 99}).Window(t.Context(), ""))
	_, err := router(t, config.Route{BaseURL: documents(`{"id":"a"},{"id":"b"}`)}).Chat(t.Context(), asking("x", nil))
	assert.ErrorContains(t, err, "lists 2 models [a, b]")
}

func TestCheck(t *testing.T) {
	check := func(turn rig.Turn) (string, error) {
		server := rig.New(rig.Options{Play: func(*rig.Request) (rig.Turn, error) { return turn, nil }})
		return router(t, config.Route{BaseURL: serve(t, server)}).Check(t.Context(), "default")
	}
	model, err := check(rig.Calling("get_weather", `{"city":"Paris"}`))
	require.NoError(t, err)
	require.Equal(t, "rig", model)
	_, err = check(rig.Turn{Text: `<tool_call>{"name":"get_weather"}</tool_call>`})
	require.ErrorContains(t, err, "--tool-call-parser hermes")
	_, err = check(rig.Turn{Text: "Sunny."})
	require.ErrorContains(t, err, "--jinja")
}

func TestEmbed(t *testing.T) {
	r := router(t, config.Route{Model: "m", ContextWindow: 512, BaseURL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data []string
		for i, text := range gjson.GetBytes(body, "input").Array() {
			if text.Str != "lost" {
				data = append([]string{fmt.Sprintf(`{"index":%d,"embedding":[%s]}`, i, text.Str)}, data...)
			}
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(data, ","))
	}))})
	var texts []string
	var want [][]float32
	for i := range 2*embedBatch + 1 {
		texts, want = append(texts, fmt.Sprint(i)), append(want, []float32{float32(i)})
	}
	got, err := r.Embed(t.Context(), "", texts)
	require.NoError(t, err)
	require.Equal(t, want, got)
	_, err = r.Embed(t.Context(), "", []string{"1", "lost"})
	require.Equal(t, o.CodeModelRefused, o.CodeOf(err))
}

func TestAConnectionThatTheServerHasClosedIsNoOutage(t *testing.T) {
	var peers sync.Map
	var dropped atomic.Int32
	f := newFake(t, func(w http.ResponseWriter, r *http.Request, _ gjson.Result) {
		if _, reused := peers.Swap(r.RemoteAddr, true); reused {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, saying("hi"))
	})
	r := router(t, f.route())
	for dropped.Load() < 2 && len(f.seen()) < 1000 {
		reply, err := r.Chat(t.Context(), asking("task", nil))
		require.NoError(t, err)
		require.Equal(t, "hi", reply.Content)
	}
	require.Positive(t, dropped.Load())
}
