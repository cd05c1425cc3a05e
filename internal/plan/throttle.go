package plan

import (
	"slices"

	"github.com/tidemark-run/tidemark/ontology"
)

// Throttle adds the dependencies by which at most limit of a sound definition's steps run at once:
// it deals the steps, in an order that could run, into limit chains.
func Throttle(def *ontology.Definition, limit int) {
	waves, _ := ontology.Waves(def.Steps)
	order := make([]int, len(def.Steps))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return waves[a] - waves[b] })
	for at := limit; at < len(order); at++ {
		if step, before := &def.Steps[order[at]], def.Steps[order[at-limit]].ID; !slices.Contains(step.DependsOn, before) {
			step.DependsOn = append(step.DependsOn, before)
		}
	}
}
