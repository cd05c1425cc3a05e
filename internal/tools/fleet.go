// Package tools calls the tools of MCP servers over stdio, Streamable HTTP and SSE.
//
// It never resends a call that might have run, and every error says whether
// the call might have: see [Error.Sent].
//
// It uses mcp-go's transports but not its client, which rounds the numbers in
// schemas, encodes each call three times and resends calls at a server's request.
package tools

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Fleet holds one session with each configured server. It is safe for concurrent use.
type Fleet struct {
	servers map[string]*server
	probes  probes
}

// NewFleet checks the servers' settings. It does no I/O: a server is started
// or dialled when it is first needed. A nil log discards.
func NewFleet(servers map[string]config.Server, log *slog.Logger) (*Fleet, error) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	probes, err := newProbes()
	if err != nil {
		return nil, err
	}
	f := &Fleet{servers: make(map[string]*server, len(servers)), probes: probes}
	for name, settings := range servers {
		if f.servers[name], err = newServer(name, settings, log); err != nil {
			return nil, fmt.Errorf("mcpServers.%s: %w", name, err)
		}
	}
	return f, nil
}

// Close ends every session and returns once no stdio server is left. Calls under way fail.
func (f *Fleet) Close() error {
	var closing sync.WaitGroup
	for _, s := range f.servers {
		closing.Go(s.close)
	}
	closing.Wait()
	return nil
}

// Servers returns the configured names, sorted.
func (f *Fleet) Servers() []string { return slices.Sorted(maps.Keys(f.servers)) }

// List returns a server's tools, sorted by name. A tool stays the same *Tool
// while its definition is unchanged. Callers must not modify the slice.
func (f *Fleet) List(ctx context.Context, server string) ([]*Tool, error) {
	return f.list(ctx, server, false)
}

// Refresh is List without the cache.
func (f *Fleet) Refresh(ctx context.Context, server string) ([]*Tool, error) {
	return f.list(ctx, server, true)
}

func (f *Fleet) list(ctx context.Context, name string, anew bool) ([]*Tool, error) {
	s, err := f.server(name)
	if err != nil {
		return nil, err
	}
	if known := s.listing.Load(); known != nil && (anew || known.expired()) {
		known.session.toolsChanged()
	}
	known, err := s.ready(ctx)
	if err != nil {
		return nil, err
	}
	known.session.release()
	return known.tools, nil
}

func (f *Fleet) server(name string) (*server, error) {
	s, ok := f.servers[name]
	if !ok {
		return nil, final(ontology.CodeToolUnresolved, "the config has no MCP server %q%s", name, document.Suggest(name, f.Servers()))
	}
	return s, nil
}

// Resolve returns the tools that "server/tool" and "server/*" patterns name,
// sorted and distinct. A name that the live server lacks is CodeToolUnresolved.
func (f *Fleet) Resolve(ctx context.Context, patterns []string) ([]*Tool, error) {
	var found []*Tool
	for _, pattern := range patterns {
		server, name, ok := strings.Cut(pattern, "/")
		if !ok {
			return nil, final(ontology.CodeToolUnresolved, "%q names no server: write server/tool or server/*", pattern)
		}
		offered, err := f.List(ctx, server)
		if err == nil && len(named(offered, name)) == 0 {
			offered, err = f.Refresh(ctx, server)
		}
		if err != nil {
			return nil, err
		}
		matches := named(offered, name)
		if len(matches) == 0 {
			return nil, unresolved(server, name, offered)
		}
		found = append(found, matches...)
	}
	slices.SortStableFunc(found, func(a, b *Tool) int { return strings.Compare(a.Qualified(), b.Qualified()) })
	return slices.CompactFunc(found, func(a, b *Tool) bool { return a.Server == b.Server && a.Name == b.Name }), nil
}

func named(sorted []*Tool, name string) []*Tool {
	if name == "*" {
		return sorted
	}
	if tool := find(sorted, name); tool != nil {
		return []*Tool{tool}
	}
	return nil
}

func unresolved(server, name string, offered []*Tool) error {
	if len(offered) == 0 {
		return final(ontology.CodeToolUnresolved, "MCP server %q offers no tools", server)
	}
	names := make([]string, len(offered))
	for i, tool := range offered {
		names[i] = tool.Name
	}
	return final(ontology.CodeToolUnresolved, "MCP server %q has no tool %q%s", server, name, document.Suggest(name, names))
}
