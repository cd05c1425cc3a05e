package ontology

import "slices"

// Waves gives each step's wave, from 0: one more than that of its latest
// dependency. Steps in a cycle, with an unknown dependency or downstream of
// either are unresolved, and share one last wave.
func Waves(steps []Step) (waves, unresolved []int) {
	index := make(map[string]int, len(steps))
	for i, step := range steps {
		index[step.ID] = i
	}
	unmet := make([]int, len(steps))
	dependents := make([][]int, len(steps))
	var ready []int
	for i, step := range steps {
		unmet[i] = len(step.DependsOn)
		for _, id := range step.DependsOn {
			if need, ok := index[id]; ok {
				dependents[need] = append(dependents[need], i)
			}
		}
		if unmet[i] == 0 {
			ready = append(ready, i)
		}
	}
	waves = make([]int, len(steps))
	final := 0
	for ; len(ready) > 0; ready = ready[1:] {
		done := ready[0]
		final = max(final, waves[done]+1)
		for _, i := range dependents[done] {
			waves[i] = max(waves[i], waves[done]+1)
			if unmet[i]--; unmet[i] == 0 {
				ready = append(ready, i)
			}
		}
	}
	for i := range steps {
		if unmet[i] > 0 {
			waves[i] = final
			unresolved = append(unresolved, i)
		}
	}
	return waves, unresolved
}

// InWaveOrder lists the indexes of steps by their waves, and within a wave as they were written.
func InWaveOrder(waves []int) []int {
	order := make([]int, len(waves))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return waves[a] - waves[b] })
	return order
}
