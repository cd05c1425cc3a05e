package mcpserver

import (
	"context"
	"fmt"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

type httpRequestKey struct{}

// Handler serves Streamable HTTP without sessions, so any engine can answer any
// request. Mount it as api.Options.MCP, which checks Host, Origin, size and credential.
func Handler(svc *service.Service, version string) http.Handler {
	tools := newServer(version, func(t tool) server.ToolHandlerFunc {
		return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			// Without sessions, mcp-go would let one client's notifications/cancelled end another's
			// call that has the same id. So a call lives as long as its HTTP request instead.
			caller := traceOf(request).Adopt(ctx.Value(httpRequestKey{}).(*http.Request).Context())
			result, err := t.call(svc, caller, auth.Principal(caller), request.Params.RawArguments, reporter(ctx, progressToken(request)))
			if err != nil {
				return refusal(svc.Public(caller, t.name, err)), nil
			}
			return answer(result), nil
		}
	})
	return server.NewStreamableHTTPServer(tools,
		server.WithStateLess(true),
		server.WithDisableStreaming(true), // the stream of GET; a POST still streams its progress
		server.WithDisableLocalhostProtection(true),
		server.WithMaxRequestBodyBytes(0),
		server.WithHTTPContextFunc(func(ctx context.Context, r *http.Request) context.Context {
			return context.WithValue(ctx, httpRequestKey{}, r)
		}))
}

// traceOf reads the caller's span from _meta, where MCP's conventions put it.
func traceOf(request mcp.CallToolRequest) (caller telemetry.Parent) {
	if meta := request.Params.Meta; meta != nil {
		caller.Traceparent, _ = meta.AdditionalFields["traceparent"].(string)
		caller.Tracestate, _ = meta.AdditionalFields["tracestate"].(string)
	}
	return caller
}

// reporter sends a notification whenever a step settles or the run makes a tool call.
func reporter(ctx context.Context, token mcp.ProgressToken) service.Progress {
	if token == nil {
		return nil
	}
	sent := -1.0
	return func(envelope *ontology.Envelope) {
		settled, calls := 0, envelope.Provenance.ToolCallCount
		for _, step := range envelope.Steps {
			if step.Status.Settled() {
				settled++
			}
		}
		// Progress must grow with each notification, so calls add a fraction of a step.
		progress := min(float64(settled)+float64(calls)/float64(calls+10), float64(len(envelope.Steps)))
		if progress > sent {
			sent = progress
			notifyProgress(ctx, map[string]any{
				"progressToken": token, "progress": progress, "total": len(envelope.Steps),
				"message": fmt.Sprintf("%s: steps done %d/%d, tool calls %d", envelope.RunID, settled, len(envelope.Steps), calls),
			})
		}
	}
}
