package skillmd

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// stepIndex finds steps by the ways in which a file may spell them.
type stepIndex struct{ byNumber, byTitle map[string][]int }

func newStepIndex(steps []Step) stepIndex {
	index := stepIndex{map[string][]int{}, map[string][]int{}}
	for i, step := range steps {
		number, title := strconv.Itoa(step.Number), ontology.Slug(step.Title)
		index.byNumber[number] = append(index.byNumber[number], i)
		index.byTitle[title] = append(index.byTitle[title], i)
	}
	return index
}

// find returns the one step that a reference matches.
func (x stepIndex) find(reference string) (int, bool) {
	slug := ontology.Slug(reference)
	matches := x.byTitle[slug]
	if number, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(slug, "step"), "_")); err == nil {
		matches = x.byNumber[strconv.Itoa(number)]
	}
	if len(matches) != 1 {
		return 0, false
	}
	return matches[0], true
}

// link resolves what each step waits for. Mode is team_config.execution_mode.
func (r *reader) link(steps []Step, mode string) {
	index := newStepIndex(steps)
	chained := strings.EqualFold(mode, "sequential") ||
		!strings.EqualFold(mode, "parallel") && !slices.ContainsFunc(steps, func(step Step) bool { return len(step.declared) > 0 })
	for i := range steps {
		step := &steps[i]
		if len(step.declared) == 0 && chained && i > 0 {
			step.Needs, step.Implied = []int{i - 1}, true
		}
		for _, reference := range step.declared {
			if need, ok := index.find(reference); ok {
				step.Needs = append(step.Needs, need)
			} else if !isNone(reference) {
				r.refuse(step.Line, "step %d depends on %q, which matches no single step", step.Number, reference)
			}
		}
		step.Needs = distinct(step.Needs)
		r.linkRejection(step, i, index)
	}
}

func (r *reader) linkRejection(step *Step, at int, index stepIndex) {
	if step.condition != "" && step.condition != "on_success" && step.condition != "on_reject" {
		r.warn(step.Line, "step %d has a Condition that is not on_success or on_reject, and is ignored", step.Number)
	}
	if step.onReject == "" || isNone(step.onReject) {
		return
	}
	switch target, ok := index.find(step.onReject); {
	case !ok:
		r.refuse(step.Line, "OnReject of step %d names %q, which matches no single step", step.Number, step.onReject)
	case !step.Gate:
		r.warn(step.Line, "step %d is not a gate, so its OnReject is ignored", step.Number)
	case target <= at:
		r.warn(step.Line, "OnReject of step %d leads back, and a workflow cannot loop: a rejection will fail the run", step.Number)
	default:
		step.rejectsTo = target
	}
}
