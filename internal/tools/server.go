package tools

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	defaultTimeout     = 60 * time.Second
	defaultConcurrency = 64
)

// server is one configured server: its slots and its latest session.
type server struct {
	name     string
	settings config.Server
	// identity says which server this is. Rotating a secret does not change it.
	identity string
	timeout  time.Duration
	log      *slog.Logger
	web      *web // nil for stdio

	slots, writes chan struct{}

	// life ends with the fleet. work counts the sessions and renewals that close waits for.
	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	listing atomic.Pointer[listing]
	mu      sync.Mutex
	renewal *renewal
}

// renewal is one try at a live session and a current listing, shared by all who wait for them.
type renewal struct {
	done    chan struct{}
	listing *listing
	failure *Error
}

func newServer(name string, settings config.Server, log *slog.Logger) (*server, error) {
	s := &server{
		name: name, settings: settings, log: log.With("server", name),
		timeout: cmp.Or(settings.Timeout.Std(), defaultTimeout),
		identity: seal.Redact(ontology.JSON([]any{
			settings.Command, settings.Args, settings.Cwd, settings.Env, settings.URL, settings.Headers,
		})),
	}
	if settings.MaxConcurrency < 0 || settings.MaxWrites < 0 {
		return nil, errors.New("max_concurrency and max_writes cannot be negative")
	}
	calls := cmp.Or(settings.MaxConcurrency, defaultConcurrency)
	writes := calls
	switch {
	case settings.Command != "" && settings.URL == "" && cmp.Or(settings.Type, "stdio") == "stdio":
		writes = 1
	case settings.Command == "" && settings.URL != "" && settings.Type != "stdio":
		var err error
		if s.web, err = newWeb(name, settings, calls); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("give either a command (type stdio) or a url (type http or sse)")
	}
	s.slots, s.writes = make(chan struct{}, calls), make(chan struct{}, cmp.Or(settings.MaxWrites, writes))
	s.life, s.stop = context.WithCancel(context.Background())
	return s, nil
}

func (s *server) close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.work.Wait()
	if s.web != nil {
		s.web.close()
	}
}

// ready returns a current listing and holds its session, which the caller must release.
func (s *server) ready(ctx context.Context) (*listing, error) {
	// The first renewal may have begun before the change that the caller knows of.
	// The second is taken as it is, so a server that announces changes without end cannot stall calls.
	known := s.listing.Load()
	for renewals := 0; ; renewals++ {
		if known != nil && (renewals > 1 || known.current() && !known.session.suspect.Load()) && known.session.hold() {
			return known, nil
		}
		if renewals > 2 {
			return nil, unavailable(s.name, "ends each session as soon as it begins")
		}
		r := s.renew()
		if r == nil {
			return nil, unavailable(s.name, "is closed: the worker is stopping")
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return nil, interrupted(ctx, s.name)
		}
		if r.failure != nil {
			failure := *r.failure
			failure.Sent = false // only a handshake or a listing left
			return nil, &failure
		}
		known = r.listing
	}
}

// renew joins the renewal under way, or starts one. It runs apart from its
// callers, so one caller's cancellation fails no other. It is nil after close.
func (s *server) renew() *renewal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil
	}
	if s.renewal == nil {
		r := &renewal{done: make(chan struct{})}
		s.renewal = r
		s.work.Go(func() {
			// A first `npx` or `uvx` downloads its package, so a short call time-out does not apply.
			limit := max(s.timeout, defaultTimeout)
			ctx, cancel := context.WithTimeout(s.life, limit)
			defer cancel()
			if r.listing, r.failure = s.establish(ctx); r.failure == nil {
				s.listing.Store(r.listing)
			} else if r.failure.cause != nil {
				r.failure = s.stalled(limit)
			}
			s.mu.Lock()
			s.renewal = nil
			s.mu.Unlock()
			close(r.done)
		})
	}
	return s.renewal
}

func (s *server) stalled(limit time.Duration) *Error {
	switch {
	case s.life.Err() != nil:
		return unavailable(s.name, "is closed: the worker is stopping")
	case s.web == nil:
		return refused(s.name, "did not answer within %s of its start: check that its command speaks MCP on stdio, or raise its timeout", limit)
	}
	return unavailable(s.name, "did not answer within %s", limit)
}

// establish keeps the present session if it still answers, and else opens a new one.
func (s *server) establish(ctx context.Context) (*listing, *Error) {
	var previous []*Tool
	if known := s.listing.Load(); known != nil {
		previous = known.tools
		old := known.session
		if old.responsive(ctx) && old.hold() {
			var failure *Error
			if !known.current() {
				known, failure = s.listTools(ctx, old, previous)
			}
			old.release()
			if failure == nil || failure.Transient && !failure.gone {
				return known, failure
			}
		}
		old.retire()
		if ctx.Err() != nil {
			return nil, unavailable(s.name, "has stopped answering")
		}
		if s.web == nil {
			<-old.closed // two copies of a server may corrupt what they share
		}
	}
	c, failure := s.connect(ctx)
	if failure != nil {
		return nil, failure
	}
	known, failure := s.listTools(ctx, c, previous)
	if failure != nil {
		return nil, c.abandon(failure)
	}
	s.log.Debug("connected to an MCP server", "protocol", c.version, "tools", len(known.tools))
	return known, nil
}

// connect opens a session over the configured transport.
func (s *server) connect(ctx context.Context) (*session, *Error) {
	if s.web == nil {
		return s.open(ctx, s.spawn)
	}
	if s.settings.Type == "sse" {
		return s.open(ctx, s.web.dialSSE)
	}
	c, failure := s.open(ctx, s.web.dialStreamable)
	if failure != nil && s.settings.Type == "" && otherGeneration(failure.status) {
		if c, other := s.open(ctx, s.web.dialSSE); other == nil {
			return c, nil
		}
	}
	return c, failure
}
