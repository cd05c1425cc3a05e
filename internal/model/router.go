package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	o "github.com/tidemark-run/tidemark/ontology"
)

// minRest is the least time for which a failed route leaves its work to its fallback.
const minRest = 5 * time.Second

// Router holds a worker's model routes. It is safe for concurrent use.
type Router struct{ routes map[string]*route }

// outage is a route's last transient failure.
type outage struct {
	*Error
	until time.Time
}

// NewRouter checks the routes. It does no I/O.
func NewRouter(routes map[string]config.Route) (*Router, error) {
	instruments, err := newInstruments()
	if err != nil {
		return nil, err
	}
	r := &Router{routes: map[string]*route{}}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		c := routes[name]
		if _, ok := routes[c.Fallback]; c.Fallback != "" && !ok {
			return nil, o.Failf(o.CodeInvalid, "models.%s: fallback %q is not a route", name, c.Fallback)
		}
		if r.routes[name], err = newRoute(name, c, instruments); err != nil {
			return nil, o.Failf(o.CodeInvalid, "models.%s: %v", name, err)
		}
	}
	return r, nil
}

// Close closes idle connections.
func (r *Router) Close() {
	for _, route := range r.routes {
		route.transport.CloseIdleConnections()
	}
}

func (r *Router) route(name string) (*route, error) {
	name = cmp.Or(name, config.DefaultRoute)
	if found := r.routes[name]; found != nil {
		return found, nil
	}
	return nil, &Error{Failure: o.Failf(o.CodeModelRefused, "the config has no model route %q: add it under models, or run tidemark init --model URL", name)}
}

// Chat gets the next turn. It tries the route once and, while routes are down,
// each fallback once; the caller does the backing off. The error is an *Error,
// or ctx's own. A partial reply is never returned.
func (r *Router) Chat(ctx context.Context, q Request) (Reply, error) {
	next, err := r.route(q.Route)
	if err != nil {
		return Reply{}, err
	}
	var tried []*route
	var down *Error
	for ; next != nil && !slices.Contains(tried, next); next = r.routes[next.Fallback] {
		tried = append(tried, next)
		reply, err := next.chatUnlessDown(ctx, &q)
		failure, failed := errors.AsType[*Error](err)
		if !failed || failure.Code == o.CodeTimeout || down == nil && !failure.Transient {
			return reply, err
		}
		if down == nil {
			down = failure
			continue
		}
		// Even if the fallback refuses for good, the first route may come back.
		both := &Error{Failure: o.Failf(down.Code, "%s; then %s", down.Message, failure.Message), Transient: true, RetryAfter: down.RetryAfter}
		if down = both; !failure.Transient {
			break
		}
		down.RetryAfter = min(down.RetryAfter, failure.RetryAfter)
	}
	return Reply{}, down
}

// chatUnlessDown spares a route that has a fallback the requests that follow a
// failure, so that each turn does not wait for it to fail again.
func (r *route) chatUnlessDown(ctx context.Context, q *Request) (Reply, error) {
	if last := r.outage.Load(); last != nil && time.Now().Before(last.until) {
		return Reply{}, &Error{Failure: last.Failure, Transient: true, RetryAfter: time.Until(last.until)}
	}
	reply, err := r.chat(ctx, q)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Transient && r.Fallback != "" {
		r.outage.Store(&outage{failure, time.Now().Add(max(minRest, failure.RetryAfter, reply.Active))})
	}
	return reply, err
}

// Window returns a route's context window in tokens, or 0 when it is unknown.
func (r *Router) Window(ctx context.Context, route string) int {
	found, err := r.route(route)
	if err != nil {
		return 0
	}
	server, _ := found.discover(ctx) // Chat reports the failure
	return cmp.Or(server.window, found.ContextWindow)
}

// Check has a route, and not its fallback, make a real tool call. It returns
// the model's name if that is known. The error says what to change.
func (r *Router) Check(ctx context.Context, route string) (model string, err error) {
	found, err := r.route(route)
	if err != nil {
		return "", err
	}
	server, failure := found.discover(ctx)
	if failure != nil {
		return "", failure
	}
	const tool = "get_weather"
	c := NewConversation("You are a helpful assistant. Use the tools to answer.", []Tool{{
		Name: tool, Description: "Get the current weather in a city.",
		Schema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`),
	}})
	c.Append(Message{Role: RoleUser, Content: fmt.Sprintf("What is the weather in Paris now? Call the %s tool.", tool)})
	reply, err := found.chat(ctx, &Request{Conversation: c, Priority: o.PriorityInteractive})
	switch {
	case err != nil:
	case reply.Defect != "":
		err = found.failf(reply.Defect, "%s", reply.Advice)
	case len(reply.Calls) == 0:
		err = found.failf(o.CodeRequiredTool, "the model answered without calling the tool that it was asked to call: %s", toolFlags(""))
	case reply.Calls[0].Name != tool || !document.IsObject([]byte(reply.Calls[0].Arguments)):
		err = found.failf(o.CodeBadArguments, "the model's tool call has the wrong name or arguments that are not JSON: %s", toolFlags(""))
	}
	return server.model, err
}
