package e2e

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestModelOutages(t *testing.T) {
	var recovered atomic.Bool
	isSpare := func(x *chatExchange) bool { return strings.HasPrefix(x.request.URL.Path, "/spare") }
	runModelFaults(t, nil, map[string]modelFault{
		"an outage shows in the status and ends no run": {
			step: "tools: [$SERVER/note], retry: {attempts: 1}", turns: []rig.Turn{rig.Calling("note", "{}")},
			serve: func(x *chatExchange) {
				if x.turn == 1 && !recovered.Load() {
					x.refuse([]int{http.StatusServiceUnavailable, http.StatusInternalServerError}[x.n%2], "loading")
				}
			},
			during: func(t *testing.T, r *faultRun) {
				defer recovered.Store(true)
				eventually(t, "the model has failed twice", func() bool { return len(r.asked()) > 2 })
				status := r.home.envelope("status", string(r.RunID))
				assert.Equal(t, ontology.Running, status.Status)
				assert.Equal(t, ontology.CodeModelUnavailable, status.Steps[0].Notice)
				shown := r.home.cli("status", string(r.RunID))
				assert.Regexp(t, "model.unavailable", shown.stdout+shown.stderr)
			},
			check: func(t *testing.T, r *faultRun) {
				executes("note {}")(t, r)
				assert.Empty(t, r.Steps[0].Notice)
			},
		},
		"Retry-After is honoured": {
			turns: []rig.Turn{{Text: "done", FailFirst: rig.Failure{N: 1, Status: http.StatusTooManyRequests, RetryAfter: 1}}},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				assert.GreaterOrEqual(t, r.asked()[1].at.Sub(r.asked()[0].at), time.Second)
			},
		},
		"a stalled stream is given up": {
			route: "stall_timeout: 1s",
			serve: onFirstRequest(func(x *chatExchange) {
				x.deltas(`{"content":"half a"}`)
				<-x.request.Context().Done()
			}),
			check: executes(),
		},
		"a fallback serves with its own key": {
			route: "api_key: first-key", spare: true, turns: []rig.Turn{rig.Calling("note", "{}")},
			serve: func(x *chatExchange) {
				if !isSpare(x) {
					x.refuse(http.StatusBadGateway, "down")
				}
			},
			check: func(t *testing.T, r *faultRun) {
				executes("note {}")(t, r)
				assert.False(t, isSpare(r.asked()[0]))
				for _, x := range r.asked() {
					assert.Equal(t, map[bool]string{false: "Bearer first-key", true: "Bearer spare-key"}[isSpare(x)], x.request.Header.Get("Authorization"))
				}
			},
		},
		"a bad key is no outage": {
			route: "api_key: wrong-key", spare: true,
			serve: func(x *chatExchange) { x.refuse(http.StatusUnauthorized, "wrong-key is not valid") },
			check: func(t *testing.T, r *faultRun) {
				r.failed(t, ontology.CodeModelRefused, "api_key")
				assert.NotContains(t, r.Error.Message, "wrong-key")
				assert.Len(t, r.asked(), 1)
			},
		},
	})
}

// secureRig serves a rig over TLS, and returns its URL and the file of its certificate.
func secureRig(h *home) (url, certificate string) {
	server := httptest.NewUnstartedServer(rig.New(rig.Options{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	h.t.Cleanup(server.Close)
	return server.URL, h.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestModelBehindTLS(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	url, certificate := secureRig(h)
	h.configure("models:\n  default: {base_url: '" + url + "/v1', tls: {ca: '${file:" + certificate + "}'}}\n  untrusted: {base_url: '" + url + "/v1'}")
	run := h.run("name: tls\nsteps: [{id: trusted, task: Hello}, {id: untrusted, task: Hello, model: untrusted}]")
	assert.Equal(t, ontology.Completed, run.Steps[0].Status)
	require.NotNil(t, run.Error)
	assert.Contains(t, run.Error.Message, "tls.ca")
}
