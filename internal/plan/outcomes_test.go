package plan

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

// world plays goals against the real planner. Any run fails now and then; one of a broken shape nearly always does.
type world struct {
	t      *testing.T
	p      *Planner
	chance *rand.Rand
	// broken is the shape that fails for extraction goals.
	broken string
}

func (w *world) run(verb string) *ontology.RunShape {
	plan := mustAsk(w.t, w.p, fmt.Sprintf("%s item %d", verb, w.chance.IntN(5)), `{}`)
	failureRate, took := 0.03, time.Duration(w.chance.IntN(4000))*time.Millisecond
	if plan.Shape.Class == "extraction" && plan.Shape.Shape == w.broken {
		failureRate = 0.97
	}
	if plan.Shape.Shape == ontology.ShapeFull {
		took *= 3
	}
	if w.chance.Float64() < failureRate {
		w.p.Learn(plan, ontology.Failed, ontology.CodeOutputInvalid, took)
	} else {
		w.p.Learn(plan, ontology.Completed, "", took)
	}
	return plan.Shape
}

// settlesOn counts the extraction goals before three in a row get shape. Goals of another class run between them.
func (w *world) settlesOn(shape string) (runs int) {
	for streak := 0; streak < 3 && runs < 100; runs++ {
		if streak++; w.run("extract").Shape != shape {
			streak = 0
		}
		assert.Equal(w.t, ontology.ShapeLean, w.run("translate").Shape, "a healthy class keeps its shape")
	}
	return runs - 3
}

func TestTheRouterLeavesAFailingShapeAndComesBack(t *testing.T) {
	p, _ := cascadePlanner(t)
	for seed := range uint64(5) {
		p.Outcomes = newOutcomeRouter()
		w := &world{t: t, p: p, chance: rand.New(rand.NewPCG(seed, 1))}
		for range 20 {
			require.Equal(t, ontology.ShapeLean, w.run("extract").Shape)
		}
		var took []int
		for _, phase := range []struct{ broken, better string }{
			{ontology.ShapeLean, ontology.ShapeFull}, {ontology.ShapeFull, ontology.ShapeLean},
			{ontology.ShapeLean, ontology.ShapeFull}, {"", ontology.ShapeLean}, // only a trial can show that lean works again
		} {
			w.broken = phase.broken
			took = append(took, w.settlesOn(phase.better))
			assert.LessOrEqual(t, took[len(took)-1], 20, "seed %d, %+v", seed, phase)
			for range 10 {
				w.run("extract")
			}
		}
		t.Logf("seed %d: moved after %v runs", seed, took)
	}
}

func TestTheRouterFindsTheSamplingThatWorks(t *testing.T) {
	p, _ := cascadePlanner(t)
	precise := 0
	for run := range 60 {
		plan := mustAsk(t, p, "go", `{"skill_name": "proofread"}`)
		if string(plan.Root.Bindings[GoalStep].Extra["temperature"]) != "0.2" {
			p.Learn(plan, ontology.Failed, ontology.CodeLoop, time.Second)
			continue
		}
		if p.Learn(plan, ontology.Completed, "", time.Second); run >= 20 {
			precise++
		}
	}
	assert.GreaterOrEqual(t, precise, 36)
}

func TestOnlyARunsOwnFaultsAreHeldAgainstItsChoices(t *testing.T) {
	p, _ := cascadePlanner(t)
	plan := mustAsk(t, p, "extract it", `{}`)
	assert.Empty(t, p.Learn(plan, ontology.Cancelled, ontology.CodeCancelled, 0))
	assert.Empty(t, p.Learn(plan, ontology.Failed, ontology.CodeModelRefused, 0))
	assert.Equal(t, map[string]float64{"shape:extraction:lean": 0.85, "reasoning:extraction:lean:off": 0.85, "sampling:extraction:lean:route": 0.85},
		p.Learn(plan, ontology.Completed, "", 15*time.Second))
}

func TestStoredRewardsOverruleTheCascadeButNotForAGreeting(t *testing.T) {
	p, _ := cascadePlanner(t)
	require.NoError(t, p.Outcomes.Recall(t.Context(), func(_ context.Context, keys ...string) (map[string]float64, error) {
		require.Contains(t, keys, "shape:default:lean")
		return map[string]float64{"shape:default:lean": 0.1}, nil
	}))
	plan := mustAsk(t, p, "capital of Peru", `{}`)
	assert.Equal(t, []any{ontology.ModeGraph, "policy:full"}, []any{plan.Mode, plan.Shape.Origin})
	for range 40 {
		plan = mustAsk(t, p, "hello", `{}`)
		require.Equal(t, ontology.ModeDirect, plan.Mode)
		require.Empty(t, plan.Root.Bindings[GoalStep].Extra)
	}
}
