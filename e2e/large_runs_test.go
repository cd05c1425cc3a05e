package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

// encodedHistory is a run's history as Temporal stores it.
func (h *home) encodedHistory(run ontology.RunID) (encoded []byte) {
	h.t.Helper()
	for events := h.temporal().GetWorkflowHistory(h.t.Context(), string(run), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(h.t, err)
		data, err := event.Marshal()
		require.NoError(h.t, err)
		encoded = append(encoded, data...)
	}
	require.NotEmpty(h.t, encoded)
	return encoded
}

func TestLargeValuesStayOutOfTemporal(t *testing.T) {
	t.Parallel()
	engine := newHome(t, "", rig.Options{})
	completes := func(h *home, definition string, maxHistory int) *ontology.Envelope {
		run := h.run(definition)
		require.Equal(h.t, ontology.Completed, run.Status, run.Error)
		assert.Less(h.t, len(h.encodedHistory(run.RunID)), maxHistory)
		return run
	}
	t.Run("a hundred turns, and 200,000 tokens", func(t *testing.T) {
		h := engine.in(t)
		run := completes(h, "name: long\nsteps: [{id: only, tools: [rig/lookup], max_turns: 101, task: '"+rig.Token(lookups(100, 8000)...)+"'}]", 100<<10)
		assert.Equal(t, 100, run.Provenance.ToolCallCount)
		assert.Greater(t, run.Usage.InputTokens, int64(100*200_000/2))
	})
	t.Run("a result of 5 MB", func(t *testing.T) {
		h := engine.in(t)
		run := completes(h, `
name: big
steps:
  - {id: fetch, tool: rig/lookup, args: {key: five, bytes: 5000000}}
  - {id: measure, tool: rig/echo, args: {size: "{{ size(steps.fetch.output) }}"}, depends_on: [fetch]}`, 100<<10)
		assert.Equal(t, `{"size":5000000}`, run.Output)
		assert.Len(t, h.calls("lookup", "five"), 1)
		assert.Len(t, strings.TrimSpace(h.ok("output", string(run.RunID), "fetch")), 5_000_000)
	})
	t.Run("fifty parallel steps with inputs of 200 KB", func(t *testing.T) {
		h, definition := engine.in(t), "name: wide\nsteps:\n  - {id: fetch, tool: rig/lookup, args: {key: wide, bytes: 200000}}\n"
		for i := range 50 {
			definition += fmt.Sprintf("  - {id: s%d, tool: rig/echo, args: {wide: '{{ steps.fetch.output }}'}, depends_on: [fetch]}\n", i)
		}
		completes(h, definition, 1<<20)
		calls := h.calls("echo", "wide")
		require.Len(t, calls, 50)
		assert.Len(t, calls[49].Args, len(`{"wide":""}`)+200_000)
	})
}

func TestAColdWorkerGoesOnWithoutListingToolsEachTurn(t *testing.T) {
	t.Parallel()
	host := toolstest.NewHost(t)
	h := newHome(t, mcpServersConfig(map[string]config.Server{"s": host.Settings()}))
	reads := rig.Turn{Calls: rig.Calling("echo", `{"n":"$n"}`).Calls, Repeat: 12}
	run, _ := h.plays("tools: [s/*]", reads, rig.Calling("write", "{}"), reads)
	require.Equal(t, ontology.Waiting, run.Status)
	h.kill()
	h.ok("approve", run.ApprovalRequest.ApprovalID)
	assert.Equal(t, ontology.Completed, h.wait(run.RunID).Status)
	assert.Equal(t, []int{24, 1, 26}, []int{host.Count("echo"), host.Count("write"), h.rig.Counts().Model})
	assert.Less(t, host.Count("tools/list"), 8)
}

func TestASecretInAToolsErrorIsStoredNowhereInPlain(t *testing.T) {
	t.Parallel()
	var spans syncBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&spans, r.Body)
	}))
	t.Cleanup(collector.Close)
	h := newHome(t, mcpServersConfig(map[string]config.Server{"s": toolstest.NewLedger(t).Stdio()})).
		with("OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
	run := h.run("name: leak\nsteps: [{id: agent, tools: [s/fail], task: '" + rig.Token(rig.Calling("fail", "{}")) + "'}, {id: direct, tool: s/fail}]")
	require.Equal(t, ontology.Failed, run.Status)
	assert.Contains(t, run.Error.Message, toolstest.Secret, "the caller is told")
	assert.NotContains(t, string(h.encodedHistory(run.RunID)), toolstest.Secret)
	assert.NotContains(t, h.ok("trace", "--json", string(run.RunID)), toolstest.Secret)
	h.terminate()
	assert.Contains(t, spans.String(), "execute_tool fail")
	assert.NotContains(t, spans.String(), toolstest.Secret)
	require.NoError(t, filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		assert.False(t, bytes.Contains(data, []byte(toolstest.Secret)), path)
		return err
	}))
}
