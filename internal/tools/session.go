package tools

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/ontology"
)

// courtesy bounds the messages that no call waits for: a ping, a cancellation.
const courtesy = 5 * time.Second

// wire is a transport that knows whether a request might have reached its server.
type wire interface {
	transport.Interface
	// exchange sends a request at most once and waits for the reply.
	exchange(context.Context, transport.JSONRPCRequest) (*transport.JSONRPCResponse, *Error)
}

// session is one connection: a stdio process, or an HTTP session.
type session struct {
	server *server
	wire   wire
	// version is the protocol version. It is set by the handshake.
	version string
	// life ends when the session must close; closed, when it has.
	life   context.Context
	end    context.CancelFunc
	closed chan struct{}

	lastID  atomic.Int64
	changes atomic.Int64 // of the tool list
	// suspect says that a call timed out, so the server may have hung.
	suspect atomic.Bool

	mu      sync.Mutex
	holders int
	retired bool
}

// params are those of every request that we send.
type params struct {
	Name          string                  `json:"name,omitempty"`
	Arguments     json.RawMessage         `json:"arguments,omitempty"`
	Cursor        string                  `json:"cursor,omitempty"`
	Notifications *mcp.SubscriptionFilter `json:"notifications,omitempty"`
	Meta          meta                    `json:"_meta,omitzero"`
}

type meta struct {
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	Traceparent    string `json:"traceparent,omitempty"`
	Tracestate     string `json:"tracestate,omitempty"`
	// The stateless protocol repeats the handshake in every request.
	Version      string      `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	Client       *clientInfo `json:"io.modelcontextprotocol/clientInfo,omitempty"`
	Capabilities *struct{}   `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
}

// open dials and shakes hands. The session lasts until it is retired, its wire breaks or the fleet closes.
func (s *server) open(ctx context.Context, dial func(context.Context, *session) (wire, *Error)) (*session, *Error) {
	c := &session{server: s, closed: make(chan struct{})}
	c.life, c.end = context.WithCancel(s.life)
	var failure *Error
	if c.wire, failure = dial(ctx, c); failure != nil {
		c.end()
		return nil, failure
	}
	s.work.Go(func() {
		<-c.life.Done()
		_ = c.wire.Close() // nothing is left to do about a failed farewell
		close(c.closed)
	})
	c.wire.SetNotificationHandler(func(n mcp.JSONRPCNotification) {
		if n.Method == mcp.MethodNotificationToolsListChanged {
			c.toolsChanged()
		}
	})
	if failure = c.handshake(ctx); failure != nil {
		return nil, c.abandon(failure)
	}
	return c, nil
}

// abandon closes a session that never became usable, and returns the error to report.
func (c *session) abandon(failure *Error) *Error {
	c.end()
	<-c.closed
	if child, ok := c.wire.(*stdioWire); ok && failure.gone && c.server.life.Err() == nil {
		return refused(c.server.name, "exited as it started: %s", child.lastWords())
	}
	return failure
}

func (c *session) toolsChanged() { c.changes.Add(1) }

// routed reports whether requests carry the stateless protocol's routing headers.
func (c *session) routed() bool { return c.server.web != nil && mcp.IsModernProtocol(c.version) }

// hold keeps a retired session open until release. It fails if the session is over.
func (c *session) hold() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired || c.life.Err() != nil {
		return false
	}
	c.holders++
	return true
}

func (c *session) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holders--; c.holders == 0 && c.retired {
		c.end()
	}
}

// retire admits no more calls. Those under way finish first: cutting them off
// would turn a clear refusal into an unknown outcome.
func (c *session) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired = true; c.holders == 0 {
		c.end()
	}
}

// responsive reports whether a session may be kept. A suspect one must answer a
// ping, unless other calls are under way: the server may be busy with those.
func (c *session) responsive(ctx context.Context) bool {
	if !c.suspect.Load() {
		return true
	}
	defer c.suspect.Store(false)
	c.mu.Lock()
	busy := c.holders > 0
	c.mu.Unlock()
	if busy || c.ping(ctx) == nil {
		return true
	}
	c.retire()
	return false
}

// ping succeeds on any reply, an error reply too.
func (c *session) ping(ctx context.Context) *Error {
	ctx, cancel := context.WithTimeout(ctx, min(courtesy, max(c.server.timeout, time.Second)))
	defer cancel()
	method := mcp.MethodPing
	if mcp.IsModernProtocol(c.version) {
		method = mcp.MethodServerDiscover
	}
	_, failure := c.request(ctx, method, &params{}, nil)
	return failure
}

// request sends one request. If ctx ends first, the server is told to stop.
func (c *session) request(ctx context.Context, method mcp.MCPMethod, p *params, header http.Header) (*transport.JSONRPCResponse, *Error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, c.server.name)
	}
	if mcp.IsModernProtocol(c.version) {
		p.Meta.Version, p.Meta.Client, p.Meta.Capabilities = c.version, self(), &struct{}{}
	}
	if c.routed() {
		header = routingHeaders(header, method, p.Name)
	}
	request := c.newRequest(method, p)
	request.Header = header
	reply, failure := c.wire.exchange(ctx, request)
	if failure == nil {
		return reply, nil
	}
	if failure.gone {
		c.retire()
	}
	if failure.Transient && failure.Sent && method == mcp.MethodToolsCall {
		// Behind a gateway, an outage would make every call's outcome unknown. Later ones now wait for a listing.
		c.toolsChanged()
	}
	if failure.cause != nil && failure.Sent && method == mcp.MethodToolsCall {
		if failure.Code == ontology.CodeTimeout {
			c.suspect.Store(true)
		}
		c.cancel(request.ID)
	}
	return nil, failure
}

func (c *session) newRequest(method mcp.MCPMethod, params any) transport.JSONRPCRequest {
	return transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(c.lastID.Add(1)), Method: string(method), Params: params,
	}
}

// cancel tells the server to stop a call. It waits a moment for the message to
// leave, so that it goes before the next call and before the session's close.
func (c *session) cancel(id mcp.RequestId) {
	if c.routed() {
		return // closing the reply's stream said it
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		ctx, stop := context.WithTimeout(c.life, courtesy)
		defer stop()
		_ = c.notify(ctx, mcp.MethodNotificationCancelled, map[string]any{"requestId": id}) // the call has failed already
	}()
	select {
	case <-sent:
	case <-time.After(250 * time.Millisecond):
	}
}

func (c *session) notify(ctx context.Context, method mcp.MCPMethod, fields map[string]any) error {
	return c.wire.SendNotification(ctx, mcp.JSONRPCNotification{
		JSONRPC:      mcp.JSONRPC_VERSION,
		Notification: mcp.Notification{Method: string(method), Params: mcp.NotificationParams{AdditionalFields: fields}},
	})
}

func routingHeaders(header http.Header, method mcp.MCPMethod, tool string) http.Header {
	if header == nil {
		header = http.Header{}
	}
	header.Set(mcp.HeaderMethod, string(method))
	if name, ok := mcp.EncodeHeaderValue(tool); ok && tool != "" {
		header.Set(mcp.HeaderName, name)
	}
	return header
}

// answer serves a server's own requests. We declare no capability, which leaves ping.
func answer(_ context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if request.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(request.ID, json.RawMessage("{}")), nil
	}
	return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, "Tidemark does not offer this method", nil), nil
}
