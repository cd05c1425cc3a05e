package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func lookupGoal() string {
	return "Look it up " + rig.Token(rig.Calling("lookup", `{"key": "MARKER"}`), rig.Turn{Text: "Found it", DelayMS: 300})
}

func TestNoToolContentCrossesMCP(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.define(`{name: mcp-broken, steps: [{id: a, tool: rig/broken, args: {path: MARKER}}]}`)
	h.define(`{name: mcp-charge, steps: [{id: a, tool: rig/charge, args: {order: MARKER, amount: 5}}]}`)
	h.define(`
name: mcp-gate
steps:
  - {id: a, tool: rig/echo, args: {text: MARKER}}
  - {id: b, kind: gate, task: "Accept {{ steps.a.output }}?", depends_on: [a]}`)
	call := func(tool, arguments string, want o.Status) o.Envelope {
		status, text := callTool(h, tool, arguments)
		require.Equal(t, http.StatusOK, status, text)
		assert.NotContains(t, text, "MARKER")
		assert.NotContains(t, text, "always fails")
		envelope := decode[o.Envelope](t, text)
		require.Equal(t, want, envelope.Status, text)
		return envelope
	}

	answered := call("graph_orchestrate", fmt.Sprintf(`{"task": %q, "allowed_tools": "rig/lookup"}`, lookupGoal()), o.Completed)
	assert.Equal(t, "Found it", answered.Output)
	assert.Equal(t, "lookup", answered.Provenance.ToolCalls[0].ToolName)
	failed := call("graph_workflows", `{"action": "execute", "workflow": "mcp-broken"}`, o.Failed)
	assert.Equal(t, o.CodeToolError, failed.Error.Code)
	assert.Contains(t, h.status(failed.RunID).Error.Message, "always fails", "REST has the text")
	call("graph_workflows", `{"action": "execute", "workflow": "mcp-gate"}`, o.Waiting)
	asking := call("graph_workflows", `{"action": "execute", "workflow": "mcp-charge"}`, o.Waiting)

	for _, tool := range []string{"graph_jobs", "graph_workflows"} {
		status, _ := callTool(h, tool, fmt.Sprintf(`{"action": "approve", "job_id": %q}`, asking.RunID))
		assert.Equal(t, http.StatusBadRequest, status)
	}
	call("graph_jobs", fmt.Sprintf(`{"action": "cancel", "job_id": %q}`, asking.RunID), o.Cancelled)
	assert.Empty(t, h.calls("charge", "MARKER"))
}

func TestAnMCPEnvelopeStaysSmallAndShowsWhatMatters(t *testing.T) {
	t.Parallel()
	h := shared(t)
	var later strings.Builder
	for i := range 500 {
		fmt.Fprintf(&later, "{id: later%d, task: Rest, depends_on: [ask]}, ", i)
	}
	h.define("{name: mcp-wide, steps: [" + later.String() + "{id: ask, kind: gate, task: Go on}]}")
	_, text := callTool(h, "graph_workflows", `{"action": "execute", "workflow": "mcp-wide"}`)
	envelope := decode[struct {
		o.Envelope
		StepsOmitted int `json:"steps_omitted"`
	}](t, text)
	assert.Less(t, len(text), 20_000)
	assert.Equal(t, "ask", envelope.Steps[0].ID)
	assert.Equal(t, 501, len(envelope.Steps)+envelope.StepsOmitted)
}

func TestMCPOnStdioStartsTheEngineWhenItIsNeeded(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	agent, err := client.NewStdioMCPClient(binary(t), h.environ(), "mcp")
	require.NoError(t, err)
	defer agent.Close()
	progress := make(chan any, 99)
	agent.OnNotification(func(n mcp.JSONRPCNotification) { progress <- n.Params.AdditionalFields["progressToken"] })
	require.NoError(t, agent.Start(t.Context()))
	_, err = agent.Initialize(t.Context(), mcp.InitializeRequest{})
	require.NoError(t, err)
	listed, err := agent.ListTools(t.Context(), mcp.ListToolsRequest{})
	require.NoError(t, err)
	assert.Len(t, listed.Tools, 3)
	_, started := h.running()
	assert.False(t, started)

	h.define(echoWorkflow)
	h.kill()
	result, err := agent.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: "graph_workflows", Meta: &mcp.Meta{ProgressToken: "mine"},
		RawArguments: []byte(`{"action": "execute", "workflow": "rest-echo", "inputs": {"n": 9007199254740993}}`),
	}})
	require.NoError(t, err)
	assert.Equal(t, `{"n":9007199254740993}`, decode[o.Envelope](t, result.RawStructuredContent).Output, "%s", result.RawStructuredContent)
	eventually(t, "progress is reported", func() bool { return len(progress) > 0 })
	assert.Equal(t, "mine", <-progress)
}

func TestTheReferenceMCPClientDelegatesAGoal(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	h := shared(t)
	info := h.engine()
	for _, transport := range [][]string{{"http", info.API + "/mcp", info.Token}, {"stdio", binary(t)}} {
		command := exec.Command("node-with-mcp-sdk", append([]string{"testdata/mcp_client.cjs", lookupGoal()}, transport...)...)
		command.Env = h.environ()
		got := launch(t, command).wait()
		require.Zero(t, got.code, got.stderr)
		saw := decode[struct {
			Tools    []string
			Progress []float64
			Envelope o.Envelope
		}](t, got.stdout)
		assert.ElementsMatch(t, []string{"graph_orchestrate", "graph_workflows", "graph_jobs"}, saw.Tools)
		assert.Equal(t, "Found it", saw.Envelope.Output)
		assert.NotEmpty(t, saw.Progress)
		assert.IsIncreasing(t, saw.Progress)
	}
}

// The suite's other scenarios call tools, prompts and resources of its own sample server, or need sessions.
func TestMCPConformance(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	info := shared(t).engine()
	engine, err := url.Parse(info.API)
	require.NoError(t, err)
	// The suite cannot send a token. This proxy adds one, and leaves Host and Origin alone.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(engine)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+info.Token)
	}})
	defer proxy.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		command := exec.Command("mcp-conformance", "server", "--url", proxy.URL+"/mcp", "--scenario", scenario)
		command.Dir = t.TempDir()
		got := launch(t, command).wait()
		assert.Zero(t, got.code, "%s%s", got.stdout, got.stderr)
		assert.Regexp(t, `Passed: [1-9]/\d, 0 failed, 0 warnings`, got.stdout, scenario)
	}
}
