package tools

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

// quiet takes the transports' logs, which may quote URLs and messages.
var quiet = slog.New(slog.DiscardHandler)

// webWire is a Streamable HTTP or SSE transport.
type webWire struct {
	transport.Interface
	session *session
	// sse says that the session is named by the URL, and not by a header.
	sse bool
}

func (w *web) dialStreamable(_ context.Context, c *session) (wire, *Error) {
	t, err := transport.NewStreamableHTTP(w.url, transport.WithHTTPBasicClient(w.client), transport.WithHTTPLogger(quiet),
		transport.WithHTTPMaxMessageBytes(maxMessageBytes),
		//nolint:staticcheck // servers before 2026-07-28 announce changes only on this stream
		transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, listingLife))
	if err == nil {
		t.SetRequestHandler(answer)
		err = t.Start(c.life)
	}
	if err != nil {
		return nil, unreachable(w.server, err)
	}
	return &webWire{Interface: t, session: c}, nil
}

func (w *web) dialSSE(ctx context.Context, c *session) (wire, *Error) {
	// One message over the limit would end the stream that all calls share, so the limit is looser here.
	t, err := transport.NewSSE(w.url, transport.WithHTTPClient(w.client), transport.WithSSELogger(quiet),
		transport.WithMaxMessageBytes(4*maxMessageBytes), transport.WithResponseTimeout(math.MaxInt64))
	if err != nil {
		return nil, unreachable(w.server, err)
	}
	t.SetConnectionLostHandler(func(error) { c.end() })
	defer context.AfterFunc(ctx, c.end)()
	opening := &attempt{}
	if err := t.Start(opening.in(c.life)); err != nil {
		if status := int(opening.status.Load()); status >= 300 {
			return nil, w.rejection(status, "")
		}
		return nil, unreachable(w.server, err)
	}
	return &webWire{Interface: t, session: c, sse: true}, nil
}

func (w *webWire) exchange(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, *Error) {
	name := w.session.server.name
	stateful := w.sse || w.GetSessionId() != ""
	try := &attempt{call: ctx, life: w.session.life}
	reply, err := w.SendRequest(try.in(ctx), request)
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done() // the SSE transport has a timer of its own, which may fire first
	}
	status := int(try.status.Load())
	if request.Method == string(mcp.MethodToolsCall) && otherGeneration(status) {
		w.session.toolsChanged() // another server may stand here now; listing again finds out
	}

	var failure *Error
	switch {
	case err == nil && status < 300:
		return reply, nil
	case errors.Is(err, transport.ErrMessageTooLarge):
		return oversized(request.ID), nil
	case stateful && (status == http.StatusNotFound || status == http.StatusBadRequest && w.forgotten(ctx, request)),
		status == 0 && errors.Is(err, transport.ErrSessionTerminated):
		failure = unavailable(name, "no longer knows the session")
		failure.gone = true
		return nil, failure
	case err == nil && status == http.StatusBadRequest:
		return reply, nil // a JSON-RPC error
	case status >= 400:
		detail := ""
		if reply != nil {
			detail = ": " + reply.Error.Message
		}
		failure = w.session.server.web.rejection(status, detail)
		if known, ok := errors.AsType[*Error](err); ok { // the issuer failed as the token was renewed
			failure = unreachable(name, known)
		}
	case ctx.Err() != nil:
		failure = interrupted(ctx, name)
	case w.session.life.Err() != nil:
		failure = unavailable(name, "closed the connection before it answered")
		failure.gone = true
	case status != 0 && status < 300 && !w.sse && !try.spoke.Load():
		failure = refused(name, "answered with neither JSON nor an event stream: check its url and type")
	case status != 0 && status < 300:
		failure = unavailable(name, "broke off its reply")
	default:
		failure = unreachable(name, err)
	}
	failure.Sent = try.reached.Load()
	return nil, failure
}

// forgotten reports whether a 400 meant an unknown session, as it does from the
// TypeScript SDK's example servers and older Python ones: then a ping fails too.
func (w *webWire) forgotten(ctx context.Context, refused transport.JSONRPCRequest) bool {
	if refused.Method == string(mcp.MethodPing) || refused.Method == string(mcp.MethodInitialize) {
		return false
	}
	ping := &attempt{}
	reply, _ := w.SendRequest(ping.in(ctx), w.session.newRequest(mcp.MethodPing, nil))
	if reply != nil && reply.Error != nil && reply.Error.Code == mcp.METHOD_NOT_FOUND {
		return false
	}
	status := ping.status.Load()
	return status == http.StatusBadRequest || status == http.StatusNotFound
}

// rejection describes an HTTP error status.
func (w *web) rejection(status int, detail string) *Error {
	answered := fmt.Sprintf("answered %d %s%s", status, http.StatusText(status), detail)
	var failure *Error
	switch {
	case passing(status):
		failure = unavailable(w.server, "%s", answered)
	case status == http.StatusUnauthorized && w.tokens != nil:
		failure = refused(w.server, "%s to a fresh token: check the audience and scopes of its auth", answered)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		failure = refused(w.server, "%s: check its headers or auth", answered)
	default:
		failure = refused(w.server, "%s: check its url and type", answered)
	}
	failure.status = status
	return failure
}
