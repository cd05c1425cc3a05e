package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Values of RunShape.Origin. A recipe's gets the prefix "cache:", and an override is "policy:" and its shape.
const (
	originCaller    = "caller"
	originHeuristic = "heuristic"
	originLexical   = "lexical"
	originFound     = "designate"
	originNotFound  = "designate-empty"
)

const (
	maxRecipes = 512
	// recipeLife bounds how long a recipe hides what another worker has stored or seen fail.
	recipeLife = 5 * time.Minute
)

// Recipe is what the cascade decided for a goal. It holds no permission: a plan is always bound anew.
type Recipe struct {
	// Signature stands for the goal's words, its caller and its parameters. It is empty if the recipe is not to be kept.
	Signature  string              `json:"signature,omitempty"`
	At         time.Time           `json:"at"`
	Shape      string              `json:"shape"`
	Origin     string              `json:"origin"`
	Confidence float64             `json:"confidence"`
	Target     ontology.Resolution `json:"target"`
	// Servers are those that the goal names, and Tools those that discovery found.
	Servers []string `json:"servers,omitempty"`
	Tools   []string `json:"tools,omitempty"`
}

func (r Recipe) with(shape, origin string, confidence float64) Recipe {
	r.Shape, r.Origin, r.Confidence = shape, origin, confidence
	return r
}

// cascade plans a goal that names no target, spending more only where the cheaper stage cannot say.
func (g *gateway) cascade() (*Plan, error) {
	recipe, cached := g.recall()
	if cached {
		plan, err := g.plan(recipe)
		if !ruledOut(err) {
			return plan, err
		}
		g.recipes.Remove(recipe.Signature)
	}
	return g.discover(g.classify(recipe.Signature))
}

// recall returns the recipe by which this caller's goal last succeeded. Without one, only the signature is set.
func (g *gateway) recall() (_ Recipe, found bool) {
	signature := g.signature()
	recipe, found := g.recipes.Get(signature)
	if !found || time.Since(recipe.At) > recipeLife || !recipe.At.After(g.catalog.Changed()) {
		return Recipe{Signature: signature}, false
	}
	recipe.Origin = "cache:" + recipe.Origin
	return recipe, true
}

// signature covers all that the cascade's decision depends on, beside the catalog.
func (g *gateway) signature() string {
	if g.signals.cut || len(g.req.Inputs) > 0 {
		return ""
	}
	goal := *g.goal
	goal.Context = ""
	digest := sha256.Sum256(ontology.JSON([]any{g.profileName(), g.who, goal, g.signals.strength, strings.Join(g.signals.words, " ")}))
	return hex.EncodeToString(digest[:])
}

// classify decides by the goal's text alone. It leaves the shape empty when the text is ambiguous.
func (g *gateway) classify(signature string) Recipe {
	recipe := Recipe{Signature: signature, At: time.Now()}
	for server := range g.cfg.Servers {
		if g.signals.names(server) && g.policy.MayUse(g.who, server+"/*") {
			recipe.Servers = append(recipe.Servers, server)
		}
	}
	slices.Sort(recipe.Servers)
	switch {
	case len(recipe.Servers) > 0:
		return recipe.with(ontology.ShapeFull, originLexical, 0.85)
	case g.signals.smallTalk:
		return recipe.with(ontology.ShapeLean, originHeuristic, 0.9)
	case g.signals.strength >= signalStrength:
		return recipe.with(ontology.ShapeFull, originHeuristic, 0.9)
	}
	return recipe
}

// settle gives an ambiguous goal its shape, by whether the search found anything.
func (g *gateway) settle(recipe Recipe, found bool) Recipe {
	switch short := g.signals.count <= shortGoal; {
	case recipe.Shape != "":
		return recipe
	case found && short:
		return recipe.with(ontology.ShapeFull, originLexical, 0.85)
	case found:
		return recipe.with(ontology.ShapeFull, originFound, 0.8)
	case short:
		return recipe.with(ontology.ShapeLean, originHeuristic, 0.9)
	}
	return recipe.with(ontology.ShapeLean, originNotFound, 0.7)
}

// Budgets of graph mode's advisory nodes.
const (
	taskNodeTimeout = ontology.Duration(300 * time.Second)
	chatNodeTimeout = ontology.Duration(12 * time.Second)
)

func (g *gateway) profileName() string {
	if g.req.Priority == ontology.PriorityInteractive {
		return "chat"
	}
	return "task"
}

// profileOf spells out a recipe's shape. An ambiguous goal has the full profile until it is settled.
func (g *gateway) profileOf(recipe Recipe) ontology.ExecutionProfile {
	lean := recipe.Shape == ontology.ShapeLean
	profile := ontology.ExecutionProfile{
		Name: g.profileName(), DirectComplete: lean, SkipUsageGuard: lean, RunVerifier: !lean, EnableReasoning: !lean, ToolServers: recipe.Servers,
		ResolveAgent:  !lean && recipe.Target.Name != ParallelAgent,
		RunDiscovery:  !lean && len(recipe.Servers)+len(g.goal.AllowedTools) == 0 && (recipe.Origin != originCaller || recipe.Target.Name == ParallelAgent),
		RouterTimeout: taskNodeTimeout, VerifierTimeout: taskNodeTimeout,
	}
	if g.req.Priority == ontology.PriorityInteractive {
		profile.RouterTimeout, profile.VerifierTimeout = chatNodeTimeout, chatNodeTimeout
	}
	if g.goal.ModelClass == economyRoute {
		profile.ModelID = economyRoute
	}
	return profile
}
