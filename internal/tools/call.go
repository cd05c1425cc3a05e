package tools

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Call is one call of a tool.
type Call struct {
	Tool *Tool
	// Arguments is a JSON object. Empty means {}.
	Arguments json.RawMessage
	// IdempotencyKey goes in _meta, as idempotency_key.
	IdempotencyKey string
	// Queue bounds the wait for a slot and a connection. Nil leaves that to the
	// context of Fleet.Call, which bounds the call itself.
	Queue context.Context
	// BeforeSend runs once, holding the server's slot, with a live session, just
	// before the request leaves. The call is given up at the deadline. An error
	// stops the call and is returned as it is.
	BeforeSend func(deadline time.Time) error
}

// Call runs a tool at most once. A JSON-RPC error reply, or a result over
// 16 MiB, is a Result with IsError. Errors other than BeforeSend's are *Error.
//
// A tool whose definition has changed since it was listed is not called: the
// error is Transient, and the caller must resolve the tool again.
func (f *Fleet) Call(ctx context.Context, call Call) (Result, error) {
	s, err := f.server(call.Tool.Server)
	if err != nil {
		return Result{}, err
	}
	if len(call.Arguments) == 0 {
		call.Arguments = json.RawMessage("{}")
	}
	if !document.IsObject(call.Arguments) {
		return Result{}, &Error{Failure: notAnObject(call.Tool)}
	}

	queued := time.Now()
	c, err := s.admit(ctx, call)
	if err != nil {
		return Result{}, err
	}
	defer s.leave(call.Tool)
	f.probes.waited(ctx, s.name, time.Since(queued))

	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if call.BeforeSend != nil {
		deadline, _ := ctx.Deadline()
		if err := call.BeforeSend(deadline); err != nil {
			c.release()
			return Result{}, err
		}
	}
	ctx, observed := f.probes.begin(ctx, c, call.Tool)
	result, err := c.callTool(ctx, call)
	if failure, ok := errors.AsType[*Error](err); ok && failure.gone && !failure.Sent {
		if c, err = s.offering(ctx, call.Tool); err == nil {
			result, err = c.callTool(ctx, call)
		}
	}
	observed.end(ctx, call, result, err)
	return result, err
}

// admit takes the call's slots and holds a session that offers its tool.
func (s *server) admit(ctx context.Context, call Call) (*session, error) {
	if call.Queue != nil && call.Queue != ctx {
		queue, cancel := context.WithCancel(call.Queue)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		if ctx.Err() == nil {
			ctx = queue
		}
	}
	// Writes wait for their own slot first, so that a queue of them does not hold up reads.
	if !call.Tool.ReadOnly && !take(ctx, s.writes) {
		return nil, interrupted(ctx, s.name)
	}
	if !take(ctx, s.slots) {
		if !call.Tool.ReadOnly {
			<-s.writes
		}
		return nil, interrupted(ctx, s.name)
	}
	c, err := s.offering(ctx, call.Tool)
	if err != nil {
		s.leave(call.Tool)
	}
	return c, err
}

func take(ctx context.Context, slots chan struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *server) leave(tool *Tool) {
	<-s.slots
	if !tool.ReadOnly {
		<-s.writes
	}
}

// offering holds a session on which the tool is still what its caller judged it to be.
func (s *server) offering(ctx context.Context, tool *Tool) (*session, error) {
	known, err := s.ready(ctx)
	if err != nil {
		return nil, err
	}
	if now := find(known.tools, tool.Name); now == nil || now.Digest != tool.Digest {
		known.session.release()
		return nil, unavailable(s.name, "has changed or withdrawn its tool %q", tool.Name)
	}
	return known.session, nil
}

// callTool sends the call on a held session, and releases that.
func (c *session) callTool(ctx context.Context, call Call) (Result, error) {
	defer c.release()
	p := &params{Name: call.Tool.Name, Arguments: call.Arguments, Meta: meta{IdempotencyKey: call.IdempotencyKey}}
	header := propagate(ctx, &p.Meta)
	if call.Tool.mirrored != nil && c.routed() {
		if header == nil {
			header = http.Header{}
		}
		for name, value := range mcp.GenerateParamHeaders(call.Tool.mirrored, ontology.JSON(p)) {
			header.Set(name, value)
		}
	}
	reply, failure := c.request(ctx, mcp.MethodToolsCall, p, header)
	if failure != nil {
		return Result{}, failure
	}
	if reply.Error != nil && (reply.Error.Code == mcp.METHOD_NOT_FOUND || reply.Error.Code == mcp.HEADER_MISMATCH) {
		c.toolsChanged()
	}
	return readResult(reply), nil
}
