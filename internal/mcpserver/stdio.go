package mcpserver

import (
	"context"
	"errors"
	"io"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/ontology"
)

// Locate returns an engine's URL and a token for it.
type Locate func(context.Context) (url, token string, err error)

// stdioCalls bounds the calls in flight. Each mostly waits for a run.
const stdioCalls = 64

// ServeStdio serves the tools until in or ctx ends, and passes each call on to an engine's
// /mcp. It locates the engine anew for every call, because an idle one exits. Listing needs none.
func ServeStdio(ctx context.Context, in io.Reader, out io.Writer, version string, locate Locate) error {
	stdio := server.NewStdioServer(newServer(version, func(tool) server.ToolHandlerFunc {
		return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result, err := relay(ctx, request, version, locate)
			if errors.Is(err, transport.ErrAuthorizationRequired) {
				return refusal(ontology.Failf(ontology.CodeUnauthenticated, "the engine refused the token: check TIDEMARK_TOKEN")), nil
			} else if err != nil {
				return refusal(ontology.Failf(ontology.CodeUnavailable, "%v", err)), nil
			}
			return result, nil
		}
	}))
	server.WithWorkerPoolSize(stdioCalls)(stdio)
	return stdio.Listen(ctx, in, out)
}

func relay(ctx context.Context, request mcp.CallToolRequest, version string, locate Locate) (*mcp.CallToolResult, error) {
	url, token, err := locate(ctx)
	if err != nil {
		return nil, err
	}
	engine, err := client.NewStreamableHttpClient(url+"/mcp", transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	engine.OnNotification(func(notification mcp.JSONRPCNotification) {
		if notification.Method == string(mcp.MethodNotificationProgress) {
			notifyProgress(ctx, notification.Params.AdditionalFields)
		}
	})
	if err := engine.Start(ctx); err != nil {
		return nil, err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "tidemark", Version: version}}
	if _, err := engine.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		return nil, err
	}
	meta := &mcp.Meta{ProgressToken: progressToken(request)}
	if caller := traceOf(request); caller.Traceparent != "" {
		meta.AdditionalFields = map[string]any{"traceparent": caller.Traceparent, "tracestate": caller.Tracestate}
	}
	result, err := engine.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
		Name: request.Params.Name, RawArguments: request.Params.RawArguments, Meta: meta,
	}})
	if err != nil {
		return nil, err
	}
	// The rest of the result belongs to the protocol version of that hop.
	return &mcp.CallToolResult{Content: result.Content, RawStructuredContent: result.RawStructuredContent, IsError: result.IsError}, nil
}
