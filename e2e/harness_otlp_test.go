package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	collect "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector receives OTLP over HTTP and over gRPC.
type collector struct {
	collect.UnimplementedTraceServiceServer
	httpURL, grpcURL string

	mu       sync.Mutex
	received []*collect.ExportTraceServiceRequest
}

func newCollector(t testing.TB) *collector {
	c := &collector{}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request collect.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
			http.Error(w, "not an OTLP export", http.StatusBadRequest)
			return
		}
		_, _ = c.Export(r.Context(), &request)
	}))
	t.Cleanup(web.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	collect.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // ends with Stop
	t.Cleanup(server.Stop)
	c.httpURL, c.grpcURL = web.URL, "http://"+listener.Addr().String()
	return c
}

func (c *collector) Export(_ context.Context, request *collect.ExportTraceServiceRequest) (*collect.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, request)
	return &collect.ExportTraceServiceResponse{}, nil
}

// span is a received span, with its ids in hex.
type span struct {
	*tracepb.Span
	trace, id, parent string
}

func (s span) attribute(key string) string {
	for _, attribute := range s.Attributes {
		if attribute.Key == key {
			return attribute.Value.GetStringValue()
		}
	}
	return ""
}

// spans returns all that was received, in order of start.
func (c *collector) spans() (spans []span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.received {
		for _, resource := range request.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, s := range scope.Spans {
					spans = append(spans, span{s, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId)})
				}
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return int(a.StartTimeUnixNano - b.StartTimeUnixNano) })
	return spans
}

// tree draws the spans below a parent, a line each. A failed span shows its error type.
func (c *collector) tree(trace, parent string) string {
	spans := c.spans()
	var lines strings.Builder
	var draw func(parent, indent string)
	draw = func(parent, indent string) {
		for _, s := range spans {
			if s.trace == trace && s.parent == parent {
				lines.WriteString("\n" + indent + strings.TrimSpace(s.Name+" "+s.attribute("error.type")))
				draw(s.id, indent+"  ")
			}
		}
	}
	draw(parent, "")
	return lines.String()
}

// bytes is every field of everything received.
func (c *collector) bytes(t testing.TB) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []byte
	for _, request := range c.received {
		wire, err := proto.Marshal(request)
		require.NoError(t, err)
		all = append(all, wire...)
	}
	return string(all)
}
