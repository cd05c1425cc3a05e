package notify

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newKeys(t *testing.T) *seal.Keyring {
	keys, err := seal.NewKeyring(seal.GenerateKey())
	require.NoError(t, err)
	return keys
}

// The example is the one that the Standard Webhooks libraries test against.
func TestSignatureIsStandard(t *testing.T) {
	hook := Webhook{Secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}
	assert.Equal(t, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
		hook.signature("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)))
}

func TestAutoNotifyAlwaysHasAWebhook(t *testing.T) {
	failures, calls := config.Webhook{URL: "a", On: []string{"failed"}}, config.Webhook{URL: "b", On: []string{"tool_call"}}
	assert.Equal(t, []string{"failed", "tool_call"}, Webhooks([]config.Webhook{failures}, newKeys(t))[0].On)
	both := Webhooks([]config.Webhook{failures, calls}, newKeys(t))
	assert.Equal(t, []string{"failed"}, both[0].On)
	assert.NotEqual(t, both[0].Secret, both[1].Secret)
}

func TestANoticeOutlivesAnOutageAndARestart(t *testing.T) {
	type delivery struct {
		header http.Header
		body   []byte
	}
	var down atomic.Bool
	down.Store(true)
	got := map[string]chan delivery{"/steady": make(chan delivery, 99), "/flaky": make(chan delivery, 99), "/other": make(chan delivery, 99)}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/flaky" && down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		got[r.URL.Path] <- delivery{r.Header, body}
	}))
	defer receiver.Close()
	webhooks := []config.Webhook{
		{URL: receiver.URL + "/steady"},
		{URL: receiver.URL + "/flaky", On: []string{"failed"}, Secret: "shared"},
		{URL: receiver.URL + "/other", On: []string{"completed"}},
		{URL: receiver.URL + "/flaky", On: []string{"completed"}}, // it must not pass for the one that failed
	}
	path, keys := filepath.Join(t.TempDir(), "journal.db"), newKeys(t)
	start := func() (*journal.Journal, func()) {
		j, err := journal.OpenSQLite(t.Context(), path, keys)
		require.NoError(t, err)
		notifier := New(webhooks, j, keys, slog.New(slog.DiscardHandler))
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() { notifier.Run(ctx, "https://tidemark.example/"); close(done) }()
		return j, func() { cancel(); <-done; require.NoError(t, j.Close()) }
	}

	j, stop := start()
	run := o.NewRunID()
	_, err := j.Admit(t.Context(), journal.Admission{ID: run, Header: &journal.Header{Resolution: o.Resolution{Name: "deploy"}}})
	require.NoError(t, err)
	require.NoError(t, j.Finish(t.Context(), run, &journal.Outcome{Status: o.Failed}, func(*journal.Run, journal.Step) *o.TraceRecord {
		return &o.TraceRecord{Code: o.CodeToolError, FailedStep: "apply"}
	}))
	require.Eventually(t, func() bool {
		partial, _ := j.Items(t.Context(), takenKind)
		return len(partial) == 1
	}, time.Minute, 10*time.Millisecond)
	stop()

	down.Store(false)
	j, stop = start()
	defer stop()
	require.Eventually(t, func() bool {
		backlog, err := j.Backlog(t.Context())
		return err == nil && backlog.Notices == 0
	}, time.Minute, 10*time.Millisecond)
	require.Equal(t, []int{1, 1, 0}, []int{len(got["/steady"]), len(got["/flaky"]), len(got["/other"])})
	partial, err := j.Items(t.Context(), takenKind)
	require.NoError(t, err)
	assert.Empty(t, partial)

	late := <-got["/flaky"]
	assert.Equal(t, (<-got["/steady"]).body, late.body)
	id, link := late.header.Get("Webhook-Id"), "https://tidemark.example/runs/"+string(run)
	assert.Equal(t, Webhook{Secret: "shared"}.signature(id, late.header.Get("Webhook-Timestamp"), late.body), late.header.Get("Webhook-Signature"))
	var payload map[string]string
	require.NoError(t, json.Unmarshal(late.body, &payload))
	delete(payload, "at")
	assert.Equal(t, map[string]string{
		"id": id, "event": "failed", "run_id": string(run), "workflow": "deploy", "step": "apply", "error_code": "tool_error",
		"link": link, "text": "deploy failed: " + link,
	}, payload)
}
