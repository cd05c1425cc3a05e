package plan

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Lesson is what a run's outcome will be held against.
type Lesson struct {
	Recipe Recipe `json:"recipe"`
	// Keys are the reward keys of the choices that were made for the run.
	Keys []string `json:"keys,omitempty"`
}

// A success earns 1, less up to slowPenalty as its time nears slowRun.
const (
	slowPenalty = 0.3
	slowRun     = 30 * time.Second
)

// ownFaults are the failures that another shape, reasoning or sampling might have avoided.
var ownFaults = []ontology.Code{
	ontology.CodeTruncated, ontology.CodeLeakedCall, ontology.CodeNoAnswer, ontology.CodeLoop, ontology.CodeTurnLimit,
	ontology.CodeTimeout, ontology.CodeOutputInvalid, ontology.CodeRequiredTool,
}

// Learn keeps the recipe of a run that succeeded and evicts that of any other. It
// feeds the run's choices to the outcome router, and returns their rewards for the graph.
func (p *Planner) Learn(plan *Plan, status ontology.Status, code ontology.Code, took time.Duration) map[string]float64 {
	lesson := plan.Lesson
	if lesson == nil || status == ontology.Cancelled {
		return nil
	}
	if recipe := lesson.Recipe; status == ontology.Completed && recipe.Signature != "" {
		recipe.Origin = strings.TrimPrefix(recipe.Origin, "cache:")
		p.recipes.Add(recipe.Signature, recipe)
	} else {
		p.recipes.Remove(recipe.Signature)
	}
	if status == ontology.Failed && !slices.Contains(ownFaults, code) {
		return nil
	}
	rewards := make(map[string]float64, len(lesson.Keys))
	for _, key := range lesson.Keys {
		rewards[key] = status.Reward() * (1 - slowPenalty*min(took.Seconds()/slowRun.Seconds(), 1))
	}
	p.Outcomes.observe(rewards)
	return rewards
}

// adapts reports whether outcomes may change how the goal is run. A greeting stays
// as cheap as it is, and a run in graph mode by request stays repeatable.
func (g *gateway) adapts() bool {
	return !g.signals.smallTalk && g.goal.ExecutionMode != string(ontology.ModeGraph)
}

func (g *gateway) choose(lesson *Lesson, d *dimension, pool, pick string) string {
	if !g.adapts() {
		return pick
	}
	chosen := g.Outcomes.choose(d, pool, pick)
	lesson.Keys = append(lesson.Keys, d.key(pool, chosen))
	return chosen
}

// reshape lets outcomes overrule the cascade, where no skill, workflow or tool has already settled the shape.
func (g *gateway) reshape(lesson *Lesson) Recipe {
	recipe := lesson.Recipe
	if recipe.Target.Source != sourceDefault || len(recipe.Servers)+len(recipe.Tools)+len(g.goal.AllowedTools)+len(g.goal.RequiredTools) > 0 {
		return recipe
	}
	if shape := g.choose(lesson, &byShape, g.signals.class(), recipe.Shape); shape != recipe.Shape {
		recipe.Shape, recipe.Origin = shape, "policy:"+shape
	}
	return recipe
}

var temperatures = map[string]json.RawMessage{samplingPrecise: json.RawMessage("0.2"), samplingVaried: json.RawMessage("0.9")}

// manner chooses a run's reasoning and sampling, and returns them as request fields, which a route's extra_body overrides.
func (g *gateway) manner(lesson *Lesson, shape *ontology.RunShape) map[string]json.RawMessage {
	pool, pick := shape.Class+":"+shape.Shape, reasoningOff
	if shape.Profile.EnableReasoning {
		pick = reasoningOn
	}
	shape.Profile.EnableReasoning = g.goal.ReasoningEffort != "" || g.choose(lesson, &byReasoning, pool, pick) == reasoningOn
	shape.Sampling = g.choose(lesson, &bySampling, pool, samplingRoute)
	fields := map[string]json.RawMessage{}
	if shape.Profile.EnableReasoning {
		fields["reasoning_effort"] = json.RawMessage(`"medium"`)
	}
	if temperature, set := temperatures[shape.Sampling]; set {
		fields["temperature"] = temperature
	}
	return fields
}
