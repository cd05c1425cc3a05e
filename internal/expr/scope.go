package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Scope holds the values that an expression may read. Evaluation never changes it.
type Scope struct {
	Inputs map[string]*Value
	// Steps need hold only the steps that are read. Any other is pending, with a null output.
	Steps     map[string]Step
	RunID     string
	StartedAt time.Time
	Item      *Value
	Index     int
	Previous  *Value
	// Iteration counts from 1.
	Iteration int
}

// Step is what expressions see of a step.
type Step struct {
	Output *Value
	Status ontology.Status
}

// Env says, when an expression is compiled, what its Scope will hold.
type Env struct {
	Inputs map[string]*Type
	// Step gives the type of a step's output, or the reason why it may not be read.
	Step func(id string) (*Type, error)
	// Item is nil outside for_each. Previous is nil outside a step with until.
	Item, Previous *Type
	// Self is set in until alone, where "output" is that step's latest output.
	Self string
	// Warn, if set, hears of what is doubtful but allowed.
	Warn func(message string)
}

var runType = Record(map[string]*Type{"id": {Kinds: Text}, "started_at": {Kinds: Time}})

// stepsType marks the variable "steps", whose fields the checker asks Env.Step about.
var stepsType = &Type{Kinds: Object}

var statusType = &Type{Kinds: Text, Enum: []string{
	string(ontology.Completed), string(ontology.Failed), string(ontology.Skipped), string(ontology.Rejected),
	string(ontology.Blocked), string(ontology.Cancelled), string(ontology.Pending), string(ontology.Running), string(ontology.Waiting),
}}

func (env *Env) variable(name string) (*Type, error) {
	switch name {
	case "inputs":
		return &Type{Kinds: Object, Fields: env.Inputs, Closed: true, noun: "input"}, nil
	case "steps":
		return stepsType, nil
	case "run":
		return runType, nil
	case "item", "index":
		if env.Item == nil {
			return nil, fmt.Errorf("%s exists only in the task, args, inputs and until of a step with for_each", name)
		}
		return pick("name", name, map[string]*Type{"item": env.Item, "index": {Kinds: Number}})
	case "previous", "iteration":
		if env.Previous == nil {
			return nil, fmt.Errorf("%s exists only in the task, args, inputs and until of a step with until", name)
		}
		return pick("name", name, map[string]*Type{"previous": env.Previous, "iteration": {Kinds: Number}})
	case "output":
		if env.Self == "" {
			return nil, errors.New("output exists only in until: elsewhere write steps.ID.output")
		}
		return env.Previous, nil
	}
	if _, isInput := env.Inputs[name]; isInput {
		return nil, fmt.Errorf("unknown name %q (did you mean %q?)", name, "inputs."+name)
	}
	return nil, unknown("name", name, []string{"inputs", "steps", "run", "item", "index", "previous", "iteration", "output"})
}

func pick(noun, name string, known map[string]*Type) (*Type, error) {
	if t, ok := known[name]; ok {
		return t, nil
	}
	return nil, unknown(noun, name, slices.Collect(maps.Keys(known)))
}

func unknown(noun, name string, known []string) error {
	return fmt.Errorf("unknown %s %q%s", noun, name, document.Suggest(name, known))
}

// lookup finds the JSON value at which a plain path starts, and the fields left to select.
func (s *Scope) lookup(e *Expr) (value *Value, rest []string, ok bool) {
	switch path := e.path; {
	case len(path) >= 3 && path[0] == "steps" && path[2] == "output":
		return s.Steps[path[1]].Output, path[3:], true
	case len(path) >= 2 && path[0] == "inputs":
		return s.Inputs[path[1]], path[2:], true
	case len(path) >= 1:
		value, ok = s.variable(e, path[0]).(*Value)
		return value, path[1:], ok
	}
	return nil, nil, false
}

func (s *Scope) variable(e *Expr, name string) any {
	switch name {
	case "inputs":
		return s.Inputs
	case "steps":
		return stepsValue{s, e.Reads}
	case "run":
		return map[string]any{"id": s.RunID, "started_at": s.StartedAt.UTC()}
	case "item":
		return s.Item
	case "index":
		return s.Index
	case "previous":
		return s.Previous
	case "iteration":
		return s.Iteration
	case "output":
		return s.Steps[e.self].Output
	}
	return nil
}

// stepsValue is the variable "steps", narrowed to those that one expression reads.
type stepsValue struct {
	scope *Scope
	reads []Read
}

func (v stepsValue) fields() map[string]any {
	fields := make(map[string]any, len(v.reads))
	for _, read := range v.reads {
		step := v.scope.Steps[read.Step]
		if step.Status == "" {
			step.Status = ontology.Pending
		}
		fields[read.Step] = map[string]any{"output": step.Output, "status": string(step.Status)}
	}
	return fields
}
