package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestAnAlertStartsOneRunHoweverOftenItIsSent(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.define(`
name: hook-triage
hook: {key: 'inputs.event.groupKey + inputs.event.alerts[0].startsAt'}
steps:
  - {id: look, tool: rig/lookup, args: {key: "hook {{ inputs.event.commonLabels.instance }}"}}`)
	payload, err := os.ReadFile("testdata/alertmanager.json")
	require.NoError(t, err)
	alert := string(payload)
	send := func(body string) o.RunID {
		status, reply := h.rest(http.MethodPost, "/api/hooks/hook-triage", body)
		assert.Equal(t, http.StatusOK, status, reply)
		return decode[o.Envelope](t, reply).RunID
	}

	runs := make([]o.RunID, 4)
	var replicas sync.WaitGroup
	for i := range runs {
		replicas.Go(func() { runs[i] = send(alert) })
	}
	replicas.Wait()
	assert.Equal(t, []o.RunID{runs[0], runs[0], runs[0], runs[0]}, runs)
	require.Equal(t, o.Completed, h.wait(runs[0]).Status)
	assert.Equal(t, runs[0], send(strings.ReplaceAll(alert, "93%", "95%")), "a repeat with fresher annotations")
	assert.Len(t, h.calls("lookup", "hook db-1:9100"), 1)
	assert.NotEqual(t, runs[0], send(strings.ReplaceAll(alert, "2026-03-01", "2026-03-09")), "the same alert, another day")

	status, reply := h.rest(http.MethodPost, "/api/hooks/hook-triage", `{"alerts": []}`)
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, reply, "hook.key")
	h.define("{name: hook-none, steps: [{id: look, tool: rig/lookup, args: {key: k}}]}")
	status, reply = h.rest(http.MethodPost, "/api/hooks/hook-none", alert)
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, reply, "declares no hook")
}

func TestNoticesAreSignedHoldNoContentAndOutliveACrash(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	var refused atomic.Int32
	type delivery struct {
		header http.Header
		body   string
	}
	deliveries := make(chan delivery, 99)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); up.Load() {
			deliveries <- delivery{r.Header, string(body)}
			return
		}
		refused.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer receiver.Close()
	h := newHome(t, fmt.Sprintf(`
notify: [{url: %q, on: [waiting, failed]}]
policy: [{tools: rig/note, tier: auto_notify}]`, receiver.URL))
	waiting := h.run(`
name: noticed
steps:
  - {id: note, tool: rig/note, args: {text: MARKER}}
  - {id: ask, kind: gate, task: Is MARKER right, depends_on: [note]}`)
	require.Equal(t, o.Waiting, waiting.Status)
	eventually(t, "the receiver has refused a notice", func() bool { return refused.Load() > 0 })
	h.kill()
	up.Store(true)

	_, listing := h.rest(http.MethodGet, "/api/notify", "")
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(decode[o.Page[config.Webhook]](t, listing).Items[0].Secret, "whsec_"))
	require.NoError(t, err)
	notices := map[string]map[string]string{}
	eventually(t, "both notices have come", func() bool {
		for len(deliveries) > 0 {
			got := <-deliveries
			mac := hmac.New(sha256.New, key)
			fmt.Fprintf(mac, "%s.%s.%s", got.header.Get("webhook-id"), got.header.Get("webhook-timestamp"), got.body)
			assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), got.header.Get("webhook-signature"))
			assert.NotContains(t, got.body, "MARKER")
			notice := decode[map[string]string](t, got.body)
			notices[notice["event"]] = notice
		}
		return len(notices) == 2
	})
	assert.Equal(t, "rig/note", notices["tool_call"]["tool"])
	assert.Equal(t, waiting.ApprovalRequest.ApprovalID, notices["waiting"]["approval_id"])
	assert.Contains(t, notices["waiting"]["link"], string(waiting.RunID))
}
