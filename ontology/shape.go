package ontology

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Limits on names, which reach Temporal's history, the graph and URLs.
const (
	MaxNameBytes = 128
	MaxIDBytes   = 64
)

// Violation is a broken shape rule.
type Violation struct {
	// Path holds the keys and indexes that lead to the culprit in the definition.
	Path    []any
	Message string
	// Missing is the step id that was named but does not exist, if that is the fault.
	Missing string
	// Tolerated marks what on_unresolved: final_wave lets pass.
	Tolerated bool
}

// CheckName refuses a name that a workflow or a template cannot have.
func CheckName(name string) error {
	if name == "" {
		return errors.New("name is missing")
	}
	for i, r := range name {
		if !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && (i == 0 || !strings.ContainsRune("_-.", r)) || len(name) > MaxNameBytes {
			return fmt.Errorf("name %q must be up to %d letters, digits, _, - and ., and start with a letter or digit", name, MaxNameBytes)
		}
	}
	return nil
}

// ValidStepID reports whether id is up to MaxIDBytes ASCII letters, digits, _ and -.
func ValidStepID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return id != "" && len(id) <= MaxIDBytes && id[0] != '-' && strings.TrimLeft(id, allowed) == ""
}

// Violations applies the shape rules: a definition has a name and from 1 to
// MaxSteps steps, each step has its own id, and no dependency dangles or lies on a cycle.
func (d *Definition) Violations() []Violation {
	var found []Violation
	add := func(path []any, format string, args ...any) *Violation {
		found = append(found, Violation{Path: path, Message: fmt.Sprintf(format, args...)})
		return &found[len(found)-1]
	}
	if err := CheckName(d.Name); err != nil {
		add([]any{"name"}, "%v", err)
	}
	if len(d.Steps) == 0 {
		add([]any{"steps"}, "a workflow needs at least one step under steps")
	} else if len(d.Steps) > MaxSteps {
		add([]any{"steps", MaxSteps}, "%d steps are more than the limit of %d", len(d.Steps), MaxSteps)
		return found
	}
	index := make(map[string]int, len(d.Steps))
	for i, step := range d.Steps {
		switch _, taken := index[step.ID]; {
		case step.ID == "":
			add([]any{"steps", i}, "step %d has no id", i+1)
		case !ValidStepID(step.ID):
			add([]any{"steps", i, "id"}, "step id %q must be up to %d letters, digits, _ and -", step.ID, MaxIDBytes)
		case taken:
			add([]any{"steps", i, "id"}, "two steps have the id %q", step.ID)
		}
		index[step.ID] = i
	}
	tolerated := d.OnUnresolved == FinalWave
	listedBy := make([]int, len(d.Steps)) // 1 + the last step that depended on each
	for i, step := range d.Steps {
		for j, id := range step.DependsOn {
			if need, ok := index[id]; !ok {
				v := add([]any{"steps", i, "depends_on", j}, "step %q depends on unknown step %q", step.ID, id)
				v.Missing, v.Tolerated = id, tolerated
			} else if listedBy[need] == i+1 {
				add([]any{"steps", i, "depends_on", j}, "step %q lists %q twice in depends_on", step.ID, id)
			} else {
				listedBy[need] = i + 1
			}
		}
	}
	for _, cycle := range cycles(d.Steps, index) {
		add([]any{"steps", index[cycle[0]], "depends_on"}, "dependency cycle: %s", strings.Join(cycle, " -> ")).Tolerated = tolerated
	}
	return found
}

// cycles finds cycles that share no step. Each starts and ends with the same id, and each step depends on the next.
func cycles(steps []Step, index map[string]int) [][]string {
	const unseen, open, done = 0, 1, 2
	state := make([]uint8, len(steps))
	var found [][]string
	var trail []string
	var visit func(i int)
	visit = func(i int) {
		state[i], trail = open, append(trail, steps[i].ID)
		for _, id := range steps[i].DependsOn {
			if need, ok := index[id]; ok && state[need] == unseen {
				visit(need)
			} else if ok && state[need] == open && state[i] == open {
				cycle := append(slices.Clone(trail[slices.Index(trail, id):]), id)
				found = append(found, cycle)
				for _, member := range cycle {
					state[index[member]] = done
				}
			}
		}
		state[i], trail = done, trail[:len(trail)-1]
	}
	for i := range steps {
		if state[i] == unseen {
			visit(i)
		}
	}
	return found
}
