package api

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	o "github.com/tidemark-run/tidemark/ontology"
)

// keepAlive is well under the idle limit of common proxies.
const keepAlive = 15 * time.Second

func (s *server) events() {
	op := operation{Pattern: "GET /api/runs/{id}/events", ID: "watchRun", Summary: "Follow a run as server-sent events"}.huma()
	op.Responses = map[string]*huma.Response{"200": {
		Description: "An `envelope` event now and at every change, until the run ends. An `error` event holds a problem and ends the stream.",
		Content: map[string]*huma.MediaType{"text/event-stream": {Schema: &huma.Schema{
			Type: huma.TypeObject,
			Properties: map[string]*huma.Schema{
				"event": {Type: huma.TypeString, Enum: []any{"envelope", "error"}},
				"data":  {Type: huma.TypeString, Description: "JSON: an Envelope or a Problem."},
			},
		}}},
	}}
	register(s, op, func(_ context.Context, p o.Principal, in *RunPath) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			s.stream(r.Context(), w, p, in.ID)
		}}, nil
	})
}

// stream sends no header until the first envelope, so that a refusal is an ordinary problem.
func (s *server) stream(ctx context.Context, w http.ResponseWriter, p o.Principal, run o.RunID) {
	ctx, cancel := context.WithCancel(ctx)
	var pinger sync.WaitGroup
	defer pinger.Wait()
	defer cancel()

	var writing sync.Mutex
	send := func(format string, args ...any) bool {
		writing.Lock()
		defer writing.Unlock()
		_, err := fmt.Fprintf(w, format, args...)
		return err == nil && http.NewResponseController(w).Flush() == nil
	}
	ping := func() {
		for ticks := time.Tick(keepAlive); ctx.Err() == nil; {
			select {
			case <-ticks:
				send(":\n\n")
			case <-ctx.Done():
			}
		}
	}

	begun := false
	err := s.svc.Watch(ctx, p, run, func(envelope *o.Envelope) bool {
		if !begun {
			begun = true
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("X-Accel-Buffering", "no") // tells nginx to pass events on at once
			pinger.Go(ping)
		}
		return send("event: envelope\ndata: %s\n\n", o.JSON(envelope))
	})
	switch {
	case err != nil && !begun:
		writeProblem(w, s.problemFor(ctx, "watchRun", err))
	case err != nil && ctx.Err() == nil:
		send("event: error\ndata: %s\n\n", o.JSON(s.problemFor(ctx, "watchRun", err)))
	}
}
