package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/ontology"
)

// Plan is all that a run needs, as admit seals it in the journal. Nothing that
// changes in the catalog afterwards reaches the run. What it points to is shared, and must not be modified.
type Plan struct {
	Resolution ontology.Resolution `json:"resolution"`
	Mode       ontology.Mode       `json:"mode"`
	Shape      *ontology.RunShape  `json:"shape,omitempty"`
	Lesson     *Lesson             `json:"lesson,omitempty"`
	Root       *Flow               `json:"root"`
	// Flows holds every sub-workflow, at any depth, by name.
	Flows  map[string]*Flow          `json:"flows,omitempty"`
	Skills map[string]*catalog.Skill `json:"skills,omitempty"`
	// Dispatch is set when the plan was made from one.
	Dispatch *Dispatch `json:"dispatch,omitempty"`
}

// Flow is a definition with its steps bound.
type Flow struct {
	Digest     string               `json:"digest"`
	Definition *ontology.Definition `json:"definition"`
	// Bindings has an entry for each step id.
	Bindings map[string]Binding `json:"bindings"`
}

// Binding is what a step's names stood for at admit.
type Binding struct {
	// Bounds are the step's, else its template's, else the definition's defaults, else built in.
	// An agent's Model and MaxTurns are always set. A gate has only its own Timeout.
	ontology.Bounds
	// Skills are keys of Plan.Skills. Their bodies make the system prompt.
	Skills       []string `json:"skills,omitempty"`
	Role         string   `json:"role,omitempty"`
	Instructions string   `json:"instructions,omitempty"`
	// Tools holds "server/tool" and "server/*", sorted. RequiredTools holds "server/tool".
	Tools         []string `json:"tools,omitempty"`
	RequiredTools []string `json:"required_tools,omitempty"`
	// Tool is a tool step's "server/tool".
	Tool string `json:"tool,omitempty"`
	// Closed says to add no built-in tools.
	Closed          bool                       `json:"closed,omitempty"`
	ReasoningEffort string                     `json:"reasoning_effort,omitempty"`
	Extra           map[string]json.RawMessage `json:"extra,omitempty"`
	Node            Node                       `json:"node,omitzero"`
}

// Program is a compiled definition. It is safe for concurrent use.
type Program struct {
	// Steps are in file order. Index finds one by its id.
	Steps []*Step
	Index map[string]int
	// Output is nil when the run's output is that of its last steps.
	Output      *expr.Template
	OutputReads []string
	HookKey     *expr.Expr

	inputs map[string]input
}

// Step is a compiled step. Each part is nil if its key is absent.
type Step struct {
	Source               *ontology.Step
	Task, Args, Inputs   *expr.Template
	When, ForEach, Until *expr.Expr
	Output               *document.Schema
	// Reads holds the ids of the other steps that its expressions read.
	Reads []string
	// Shown holds its direct dependencies in declared order, except those whose output its task or for_each reads.
	Shown []string
}

type input struct {
	*schema
	// fallback is the default, or nil for a required input.
	fallback json.RawMessage
}

// programs holds each compilation under its digest, so that concurrent runs share one.
var programs = sync.OnceValue(func() *lru.Cache[string, func() (*Program, error)] {
	cache, _ := lru.New[string, func() (*Program, error)](256) // fails only for a size below 1
	return cache
})

// Program compiles the flow's definition, or finds it compiled. A fault is a failure with CodeInvalidDefinition.
func (f *Flow) Program() (*Program, error) {
	if compiled, ok := programs().Get(f.Digest); ok {
		return compiled()
	}
	def := f.Definition
	compiled := sync.OnceValues(func() (*Program, error) {
		r := &report{}
		program := compile(r, def, nil)
		if err := ontology.Refusal(ontology.CodeInvalidDefinition, r.faults); err != nil {
			return nil, err
		}
		return program, nil
	})
	if f.Digest != "" {
		if earlier, raced, _ := programs().PeekOrAdd(f.Digest, compiled); raced {
			return earlier()
		}
	}
	return compiled()
}

// Inputs checks a run's inputs and returns them with defaults filled in. The
// failure lists every fault, under CodeInvalidInput or, for a value too large, CodeLimit.
func (p *Program) Inputs(given map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	names := slices.Sorted(maps.Keys(given))
	problems := p.checkNames(names)
	filled := make(map[string]json.RawMessage, len(p.inputs))
	for name, in := range p.inputs {
		filled[name] = in.fallback
	}
	for _, name := range names {
		value := given[name]
		if len(value) > ontology.MaxValueBytes {
			return nil, ontology.Failf(ontology.CodeLimit, "input %q is larger than the limit of %d MiB", name, ontology.MaxValueBytes>>20)
		}
		if in, known := p.inputs[name]; known && (in.fallback == nil || string(value) != string(in.fallback)) {
			if err := in.compiled.Validate(value); err != nil {
				problems = append(problems, ontology.Fault{Message: fmt.Sprintf("input %q: %v", name, err)})
			}
			filled[name] = value
		}
	}
	if problems != nil {
		return nil, ontology.Refusal(ontology.CodeInvalidInput, problems)
	}
	return filled, nil
}

// checkNames finds the unknown inputs among the sorted names, and the required ones that are not there.
func (p *Program) checkNames(given []string) []ontology.Fault {
	var problems []ontology.Fault
	declared := slices.Sorted(maps.Keys(p.inputs))
	for _, name := range given {
		if _, known := p.inputs[name]; !known && len(problems) < maxFaults {
			problems = append(problems, ontology.Fault{Message: fmt.Sprintf("unknown input %q%s", name, document.Suggest(name, declared))})
		}
	}
	for _, name := range declared {
		if _, found := slices.BinarySearch(given, name); !found && p.inputs[name].fallback == nil {
			problems = append(problems, ontology.Fault{Message: fmt.Sprintf("input %q is required", name)})
		}
	}
	return problems
}
