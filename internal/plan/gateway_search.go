package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	gatewayHits     = 24
	maxAlternatives = 3
	// maxDiscovered bounds the tools that discovery gives the general agent.
	maxDiscovered = 8
	searchBudget  = 5 * time.Second
)

// discover plans the best permitted skill or workflow that fits the goal and can
// run, else the one tool that plainly does, else the general agent with the tools that may.
func (g *gateway) discover(recipe Recipe) (*Plan, error) {
	profile := g.profileOf(recipe)
	var hits []catalog.Hit
	var passed []string
	if profile.ResolveAgent {
		hits = g.search(g.targetKinds(), func(entry catalog.Entry) bool { return !entry.Manual && g.policy.MayRun(g.who, entry.Name) })
	}
	for rank, hit := range hits[:min(len(hits), 1+maxAlternatives)] {
		if hit.Match == catalog.MatchWeak {
			continue
		}
		// A workflow does many things unasked, so it is never a second choice or a guess.
		if hit.Kind == catalog.KindWorkflow && (rank > 0 || hit.Match != catalog.MatchStrong) {
			passed = append(passed, fmt.Sprintf("the workflow %s is not a clear enough match to start unnamed", hit.Name))
			continue
		}
		found := g.settle(recipe, true)
		found.Target = resolutionOf(hits, rank, passed)
		plan, err := g.plan(found)
		if !ruledOut(err) {
			return plan, err
		}
		passed = append(passed, fmt.Sprintf("the %s %s fits but cannot run (%s): name it to see why", hit.Kind, hit.Name, ontology.CodeOf(err)))
	}
	recipe.Target = general(sourceDefault, cmp.Or(strings.Join(passed, "; "), "no permitted skill or workflow fits the goal"))
	recipe.Target.Alternatives = alternatives(hits, -1)
	if !profile.ResolveAgent {
		recipe.Target.Why = "the goal is small talk"
	}
	if profile.RunDiscovery {
		hits = g.searchTools()
		if recipe.Tools = namesOf(hits); g.isOneTool(hits) {
			recipe.Target = resolutionOf(hits, 0, passed)
		}
	}
	if g.unsearched {
		recipe.Signature, recipe.Target.Why = "", "the catalog could not be searched"
		if recipe.Shape == "" {
			recipe = recipe.with(ontology.ShapeFull, originHeuristic, 0.6)
		}
	}
	return g.plan(g.settle(recipe, len(recipe.Tools) > 0))
}

func (g *gateway) targetKinds() []catalog.Kind {
	if agentOnly(g.goal) != "" {
		return []catalog.Kind{catalog.KindSkill}
	}
	return []catalog.Kind{catalog.KindSkill, catalog.KindWorkflow}
}

// search finds nothing in a catalog that fails or is slow: the general agent needs none.
func (g *gateway) search(kinds []catalog.Kind, permits func(catalog.Entry) bool) []catalog.Hit {
	if g.unsearched {
		return nil
	}
	ctx, cancel := context.WithTimeout(g.ctx, searchBudget)
	defer cancel()
	text, _ := ontology.Clip(g.req.Task, maxRead)
	hits, err := g.catalog.Search(ctx, catalog.Query{Text: text, Kinds: kinds, Limit: gatewayHits, Permits: permits})
	g.unsearched = err != nil
	return hits
}

// isOneTool reports whether the goal plainly asks for the first of some tools, and for nothing that a tool alone cannot give.
func (g *gateway) isOneTool(hits []catalog.Hit) bool {
	strong := func(rank int) bool { return rank < len(hits) && hits[rank].Match == catalog.MatchStrong }
	return strong(0) && !strong(1) && g.signals.strength < signalStrength && len(g.req.Inputs) == 0 && agentOnly(g.goal) == ""
}

// searchTools returns the permitted tools that fit the goal by more than their server's name, and are live.
func (g *gateway) searchTools() []catalog.Hit {
	if len(g.cfg.Servers) == 0 {
		return nil
	}
	hits := g.search([]catalog.Kind{catalog.KindTool}, func(entry catalog.Entry) bool {
		return checkTool(g.cfg, entry.Name) == nil && g.policy.MayUse(g.who, entry.Name)
	})
	hits = slices.DeleteFunc(hits, func(hit catalog.Hit) bool {
		server, _, _ := strings.Cut(hit.Name, "/")
		own := slices.DeleteFunc(hit.Matched, func(word string) bool { return slices.Contains(graph.Words(server), word) })
		return hit.Match == catalog.MatchWeak || len(own) < 2 && hit.Similarity == 0
	})
	return slices.DeleteFunc(hits[:min(len(hits), maxDiscovered)], func(hit catalog.Hit) bool {
		live, err := g.fleet.Resolve(g.ctx, []string{hit.Name})
		return err != nil || g.goal.ReadOnly && !live[0].ReadOnly
	})
}

func namesOf(hits []catalog.Hit) (names []string) {
	for _, hit := range hits {
		names = append(names, hit.Name)
	}
	return names
}

func resolutionOf(hits []catalog.Hit, rank int, passed []string) ontology.Resolution {
	hit := hits[rank]
	why := fmt.Sprintf("a %s match, whose name, description and tags hold %.0f%% of the goal's words", hit.Match, 100*hit.Fit)
	if hit.Similarity > 0 {
		why += fmt.Sprintf(", at a vector similarity of %.2f", hit.Similarity)
	}
	return ontology.Resolution{Kind: string(hit.Kind), Name: hit.Name, ID: hit.ID, Source: sourceSearch,
		Score: hit.Score, Why: strings.Join(append([]string{why}, passed...), "; "), Alternatives: alternatives(hits, rank)}
}

// unrunnable holds the refusals that rule out one target. Any other, such as an outage, refuses the goal.
var unrunnable = []ontology.Code{
	ontology.CodeInvalidDefinition, ontology.CodeInvalidInput, ontology.CodeDefinitionMissing,
	ontology.CodeNotFound, ontology.CodeDenied, ontology.CodeToolUnresolved,
}

func ruledOut(err error) bool { return slices.Contains(unrunnable, ontology.CodeOf(err)) }

func alternatives(hits []catalog.Hit, chosen int) []ontology.Alternative {
	var others []ontology.Alternative
	for rank, hit := range hits {
		if rank != chosen && len(others) < maxAlternatives {
			others = append(others, ontology.Alternative{Kind: string(hit.Kind), Name: hit.Name, Score: hit.Score})
		}
	}
	return others
}
