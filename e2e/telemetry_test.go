package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	callerSays  = "00-" + callerTrace + "-" + callerSpan + "-01"
	// unseen is in every kind of content that the traced runs handle.
	unseen = "UNSEEN"
)

func tracedWorkflow() string {
	return fmt.Sprintf(`
name: traced
inputs: {order: {type: string, default: UNSEEN-default}}
steps:
  - {id: pay, task: "Pay {{ inputs.order }} %s", tools: [rig/*]}
  - {id: check, tool: rig/broken, args: {order: "{{ inputs.order }}"}, depends_on: [pay]}`, rig.Token(
		rig.Calling("echo", `{"word": "UNSEEN-argument"}`),
		rig.Calling("UNSEEN_made_up", `{}`),
		rig.Calling("charge", `{"order": "UNSEEN-order"}`),
		rig.Turn{Text: "UNSEEN-answer", Reasoning: "UNSEEN-thought"}))
}

func TestOneTraceSpansARestartAndHoldsNoContent(t *testing.T) {
	t.Parallel()
	otlp := newCollector(t)
	plain := newHome(t, "")
	h := plain.with("OTEL_EXPORTER_OTLP_ENDPOINT=" + otlp.httpURL)
	h.engine()
	waiting := plain.with("TRACEPARENT="+callerSays).run(tracedWorkflow(), "-i", "order=UNSEEN-input", "--task", "UNSEEN-task")
	require.Equal(t, o.Waiting, waiting.Status)
	h.terminate() // the next engine replays the workflow
	h.ok("approve", waiting.ApprovalRequest.ApprovalID, "--reason", "UNSEEN-reason")
	require.Equal(t, o.Failed, h.wait(waiting.RunID).Status)
	_, err := h.temporal().QueryWorkflow(t.Context(), string(waiting.RunID), "", o.QueryStatus) // and so may this
	require.NoError(t, err)
	_, metrics := h.rest(http.MethodGet, "/metrics", "")
	h.terminate()

	const want = `
agent.run tool_error
  run_agent pay
    invoke_agent pay
      chat rig
      execute_tool echo
      chat rig
      chat rig
  run_agent pay
    invoke_agent pay
      execute_tool charge
      chat rig
  run_agent check tool_error
    execute_tool broken tool_error`
	require.Equal(t, want, otlp.tree(callerTrace, callerSpan))
	spans := otlp.spans()
	require.Len(t, spans, strings.Count(want, "\n"), "no span is outside the tree")
	assert.Equal(t, "workflow", spans[0].attribute("tidemark.execution_mode"))
	assert.Equal(t, string(waiting.RunID), spans[0].attribute("tidemark.run_id"))

	named := map[string]span{}
	for _, s := range spans {
		named[s.Name] = s
	}
	meta := decode[struct{ Traceparent string }](t, h.calls("charge", "")[0].Meta)
	assert.Equal(t, "00-"+callerTrace+"-"+named["execute_tool charge"].id+"-01", meta.Traceparent)

	log, err := os.ReadFile(filepath.Join(h.dir, "engine.log"))
	require.NoError(t, err)
	assert.Regexp(t, `"msg":"step failed","run_id":"`+string(waiting.RunID)+`".*"step":"check","trace_id":"`+callerTrace, string(log))
	for place, text := range map[string]string{"spans": otlp.bytes(t), "log": string(log), "metrics": metrics} {
		assert.NotContains(t, text, unseen, place)
	}
}

func TestEveryDoorJoinsItsCallersTraceAndCaptureAddsContent(t *testing.T) {
	t.Parallel()
	otlp := newCollector(t)
	h := newHome(t, "telemetry: {capture_content: true}").with("OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	h.define(`{name: told, steps: [{id: say, tools: [rig/echo], task: "a-task ` +
		rig.Token(rig.Calling("echo", `{"word": "an-argument"}`), rig.Turn{Text: "an-answer"}) + `"}]}`)
	traceOf := func(door int) string { return fmt.Sprintf("%032x", door) }
	parent := func(door int, flags string) string { return "00-" + traceOf(door) + "-" + callerSpan + "-" + flags }
	post := func(path, body string, headers ...string) {
		status, reply := h.rest(http.MethodPost, path, body, headers...)
		require.Equal(t, http.StatusOK, status, reply)
		require.Contains(t, reply, "an-answer")
	}
	const start = `{"workflow": "told", "wait_seconds": 90}`
	post("/api/runs", start, "traceparent", parent(1, "01"))
	post("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "graph_workflows",
		"arguments": {"action": "execute", "workflow": "told"}, "_meta": {"traceparent": "`+parent(2, "01")+`"}}}`,
		"Accept", "application/json, text/event-stream")
	temporalTrace, temporalSpan := runTracedThroughTemporal(h, "told")
	post("/api/runs", start, "traceparent", parent(3, "00"))
	post("/api/runs", start, "traceparent", "malformed")
	h.terminate()

	const want = `
agent.run
  run_agent say
    invoke_agent say
      chat rig
      execute_tool echo
      chat rig`
	assert.Equal(t, want, otlp.tree(traceOf(1), callerSpan), "REST")
	assert.Equal(t, want, otlp.tree(traceOf(2), callerSpan), "MCP")
	assert.Equal(t, want, otlp.tree(temporalTrace, temporalSpan), "Temporal")
	spans := otlp.spans()
	require.Len(t, spans, 4*strings.Count(want, "\n"), "the caller that does not sample gets no spans")
	assert.Equal(t, want, otlp.tree(spans[len(spans)-1].trace, ""), "a trace of its own")

	assert.Contains(t, spans[3].attribute("gen_ai.input.messages"), "a-task")
	assert.JSONEq(t, `{"word": "an-argument"}`, spans[4].attribute("gen_ai.tool.call.arguments"))
	assert.JSONEq(t, `[{"role": "assistant", "finish_reason": "stop", "parts": [{"type": "text", "content": "an-answer"}]}]`,
		spans[5].attribute("gen_ai.output.messages"))
}

// runTracedThroughTemporal starts a run as a client with Temporal's own tracing interceptor does, and returns that client's span.
func runTracedThroughTemporal(h *home, workflow string) (trace, span string) {
	started := tracetest.NewSpanRecorder()
	tracing, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{
		Tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(started)).Tracer("caller"),
	})
	require.NoError(h.t, err)
	c, err := client.NewClientFromExisting(h.temporal(), client.Options{Interceptors: []interceptor.ClientInterceptor{tracing}})
	require.NoError(h.t, err)
	defer c.Close()
	run, err := c.ExecuteWorkflow(h.t.Context(), client.StartWorkflowOptions{TaskQueue: o.TaskQueue}, o.WorkflowRun, o.RunRequest{Workflow: workflow})
	require.NoError(h.t, err)
	require.NoError(h.t, run.Get(h.t.Context(), nil))
	ids := started.Ended()[0].SpanContext()
	return ids.TraceID().String(), ids.SpanID().String()
}

func TestMetricsCountWhatHappenedAndTracingIsOffUnasked(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	waiting := h.with("TRACEPARENT=" + callerSays).run(tracedWorkflow())
	scrape := func() string {
		status, text := h.rest(http.MethodGet, "/metrics", "")
		require.Equal(t, http.StatusOK, status, text)
		return text
	}
	expect := func(lines ...string) {
		for _, line := range lines {
			eventually(t, "/metrics has "+line, func() bool { return strings.Contains(scrape(), "\n"+line+"\n") })
		}
	}
	expect(`tidemark_approvals_open 1`, `tidemark_runs_open{status="waiting"} 1`, `tidemark_runs_started_total{workflow="traced"} 1`)
	assert.NotContains(t, scrape(), "\ntidemark_approvals_oldest_seconds 0\n")

	h.ok("approve", waiting.ApprovalRequest.ApprovalID)
	ended := h.wait(waiting.RunID)
	expect(`tidemark_approvals_open 0`, `tidemark_steps_active 0`, `tidemark_outbox_records 0`, `tidemark_outbox_lag_seconds 0`,
		`tidemark_runs_total{status="failed",workflow="traced"} 1`,
		`tidemark_steps_total{status="completed",workflow="traced"} 1`,
		`tidemark_steps_total{status="failed",workflow="traced"} 1`,
		`tidemark_model_request_duration_seconds_count{outcome="ok",route="default"} 4`,
		`tidemark_tool_duration_seconds_count{outcome="tool_error",server="rig",tool="broken"} 1`,
		fmt.Sprintf(`tidemark_model_tokens_total{route="default",type="output"} %d`, ended.Usage.OutputTokens))

	metrics := scrape()
	assert.NotRegexp(t, `(?m)^# TYPE (?:[^t]|t[^i])`, metrics, "every name starts with tidemark_")
	rules, err := os.ReadFile("../deploy/alerts.yaml")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`tidemark_\w+`).FindAllString(string(rules), -1) {
		assert.Regexp(t, `(?m)^`+name+`[ {]`, metrics, "an alert rule reads it")
	}
	assert.NotContains(t, string(h.calls("charge", "")[0].Meta), "traceparent")
}
