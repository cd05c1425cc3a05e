package plan

import (
	"math/big"

	"github.com/tidemark-run/tidemark/ontology"
)

// Throttle adds the dependencies by which at most limit of a sound definition's steps run at once:
// it deals the steps, in an order that could run, into limit chains. The run's output stays what it was.
func Throttle(def *ontology.Definition, limit int) {
	skeleton := ontology.NewSkeleton(def)
	if last := skeleton.Last(); def.Output == nil && len(last) > 1 {
		outputs := map[string]string{}
		for _, i := range last {
			outputs[def.Steps[i].ID] = "{{ steps." + def.Steps[i].ID + ".output }}"
		}
		def.Output = ontology.JSON(outputs)
	}
	waves, _ := ontology.Waves(def.Steps)
	order, ancestors := ontology.InWaveOrder(waves), make([]big.Int, len(def.Steps))
	for at, i := range order {
		set := &ancestors[i]
		follow := func(need int) { set.Or(set, &ancestors[need]).SetBit(set, need, 1) }
		for _, need := range skeleton[i].Dependencies() {
			follow(need)
		}
		// An agent is shown each dependency's output, so one that is implied already is left out.
		if at >= limit && set.Bit(order[at-limit]) == 0 {
			follow(order[at-limit])
			def.Steps[i].DependsOn = append(def.Steps[i].DependsOn, def.Steps[order[at-limit]].ID)
		}
	}
}
