package service

import (
	"context"
	"slices"
	"sync"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// Tools lists the live servers' tools that p may use, with what the policy says of each.
// A server that cannot be listed does not hide the others: it stands as one entry, with an Error.
func (s *Service) Tools(ctx context.Context, p ontology.Principal) ([]ontology.ToolListing, error) {
	if err := policy.CheckScope(p, ontology.ScopeRun, ontology.ScopeRead); err != nil {
		return nil, err
	}
	servers := s.Fleet.Servers()
	listings := make([][]ontology.ToolListing, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() { listings[i] = s.toolsOf(ctx, p, server) })
	}
	asking.Wait()
	return slices.DeleteFunc(slices.Concat(listings...), func(tool ontology.ToolListing) bool { return !s.Policy.MayUse(p, tool.Name) }), ctx.Err()
}

// toolsOf also records in the graph what the server offers.
func (s *Service) toolsOf(ctx context.Context, p ontology.Principal, server string) (listings []ontology.ToolListing) {
	const kind = string(catalog.KindTool)
	listed, err := s.Fleet.List(ctx, server)
	if err != nil {
		return []ontology.ToolListing{{Kind: kind, Name: server + "/*", Error: ontology.CodeOf(err),
			Description: "This server's tools cannot be listed: tidemark doctor says why."}}
	}
	if err := s.Catalog.SyncTools(ctx, server, listed); err != nil && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "cannot record a server's tools", "server", server, "error", err)
	}
	for _, tool := range listed {
		ruling := s.Policy.Judge(policy.Call{Tool: tool.Qualified(), ReadOnly: tool.ReadOnly, Idempotent: tool.Idempotent, Destructive: tool.Destructive, Principal: p})
		listings = append(listings, ontology.ToolListing{
			Kind: kind, Name: tool.Qualified(), Description: tool.Description,
			Tier: ruling.Tier, Conditional: ruling.Conditional, ReadOnly: tool.ReadOnly, Repeatable: ruling.Repeatable,
		})
	}
	return listings
}
