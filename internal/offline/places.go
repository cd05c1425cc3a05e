package offline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// A place is steps joined by "/", each with its item and iteration: "label[3]", "round#2/write".
// A test's key is a place that may leave those out, and then covers them all.
var segment = regexp.MustCompile(`^([^\[#]+)(\[\d+\])?(#\d+)?$`)

// fit says how closely a key names a place: the number of items and iterations that it pins, or -1.
func fit(key, place string) (pinned int) {
	keys, places := strings.Split(key, "/"), strings.Split(place, "/")
	if len(keys) != len(places) {
		return -1
	}
	for i := range keys {
		want, got := segment.FindStringSubmatch(keys[i]), segment.FindStringSubmatch(places[i])
		if want == nil || got == nil || want[1] != got[1] {
			return -1
		}
		for part := 2; part <= 3; part++ {
			if want[part] == "" {
				continue
			} else if want[part] != got[part] {
				return -1
			}
			pinned++
		}
	}
	return pinned
}

// at returns the entry whose key fits a place most closely. Among equals, the first in alphabetical order.
func at[V any](entries map[string]V, place string) V {
	best, closest := "", -1
	for key := range entries {
		if !strings.HasPrefix(place, ontology.StepOf(key)) {
			continue
		}
		if pinned := fit(key, place); pinned > closest || pinned >= 0 && pinned == closest && key < best {
			best, closest = key, pinned
		}
	}
	return entries[best]
}

// checkPlace refuses a key that no run of the workflow can reach.
func (p *project) checkPlace(key string) error {
	def := p.root
	for part := range strings.SplitSeq(key, "/") {
		parts := segment.FindStringSubmatch(part)
		if parts == nil {
			return fmt.Errorf("%q is not a place: write STEP, STEP[ITEM], STEP#ITERATION or STEP/INNER_STEP", key)
		}
		if def == nil {
			return fmt.Errorf("%q: the step before %q runs no workflow that the test includes", key, parts[1])
		}
		step, err := stepOf(def, parts[1])
		switch {
		case err != nil:
			return err
		case parts[2] != "" && step.ForEach == "":
			return fmt.Errorf("%q: step %s has no for_each", key, step.ID)
		case parts[3] != "" && step.Until == "":
			return fmt.Errorf("%q: step %s has no until", key, step.ID)
		}
		def = p.workflows[step.Workflow]
	}
	return nil
}

func stepOf(def *ontology.Definition, id string) (*ontology.Step, error) {
	ids := make([]string, len(def.Steps))
	for i := range def.Steps {
		ids[i] = def.Steps[i].ID
	}
	if i := slices.Index(ids, id); i >= 0 {
		return &def.Steps[i], nil
	}
	return nil, fmt.Errorf("%s has no step %q%s", def.Name, id, document.Suggest(id, ids))
}
