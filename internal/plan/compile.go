package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/ontology"
)

// compiler holds what the checks of one definition share.
type compiler struct {
	top     place
	def     *ontology.Definition
	cfg     *config.Config
	program *Program
	ids     []string
	// ancestors holds, for each step, a bit for each step that settles before it starts.
	ancestors []big.Int
	// results is the type of what each step gives once, for one item.
	results    []*expr.Type
	inputTypes map[string]*expr.Type
	schemas    map[string]*schema
	// warnedOfRoute keeps a missing default route to one warning.
	warnedOfRoute bool
}

// compile returns a program that is sound only if no error was reported.
func compile(r *report, def *ontology.Definition, cfg *config.Config) *Program {
	c := compiler{top: place{report: r}, def: def, cfg: cfg, schemas: map[string]*schema{}, inputTypes: map[string]*expr.Type{}}
	c.program = &Program{Index: make(map[string]int, len(def.Steps)), inputs: map[string]input{}}
	c.shape()
	if len(def.Steps) > ontology.MaxSteps {
		return nil
	}
	c.top.key("on_unresolved").oneOf(def.OnUnresolved, "refuse", ontology.FinalWave)
	c.top.key("budget").key("tokens").notNegative(def.Budget.Tokens)
	checkBounds(c.top.key("defaults"), def.Defaults, cfg)
	c.inputs()
	c.ancestry()
	for i := range def.Steps {
		c.declare(i)
	}
	for i := 0; i < len(def.Steps) && r.errors <= maxFaults; i++ {
		c.keys(i)
		c.expressions(i)
	}
	c.output()
	c.hook()
	return c.program
}

func (c *compiler) shape() {
	for i, step := range c.def.Steps {
		c.ids, c.program.Index[step.ID] = append(c.ids, step.ID), i
	}
	for _, v := range c.def.Violations() {
		if p := c.top.at(v.Path...); v.Tolerated {
			p.warnf("%s%s: it runs in the final wave", v.Message, c.suggest(v.Missing))
		} else {
			p.errorf("%s%s", v.Message, c.suggest(v.Missing))
		}
	}
}

// suggest stops looking once faults are no longer listed.
func (c *compiler) suggest(id string) string {
	if c.top.errors > maxFaults || c.top.warnings > maxFaults {
		return ""
	}
	return document.Suggest(id, c.ids)
}

func (c *compiler) ancestry() {
	steps := c.def.Steps
	waves, unresolved := ontology.Waves(steps)
	order := ontology.InWaveOrder(waves)
	c.ancestors = make([]big.Int, len(steps))
	var resolved big.Int
	for _, i := range order[:len(order)-len(unresolved)] {
		set := &c.ancestors[i]
		for _, id := range steps[i].DependsOn {
			need := c.program.Index[id]
			set.Or(set, &c.ancestors[need]).SetBit(set, need, 1)
		}
		resolved.SetBit(&resolved, i, 1)
	}
	for _, i := range unresolved {
		if c.ancestors[i].Set(&resolved); c.def.OnUnresolved != ontology.FinalWave {
			// The cycle or unknown step is the fault. What follows from it is noise.
			c.ancestors[i].SetInt64(-1)
		}
	}
}

func (c *compiler) inputs() {
	for _, name := range slices.Sorted(maps.Keys(c.def.Inputs)) {
		p := c.top.at("inputs", name)
		p.label = fmt.Sprintf("input %q: ", name)
		if name == "" || strings.Contains(name, "=") {
			p.errorf("a name must not be empty or hold =")
		}
		s := c.schema(p, c.def.Inputs[name])
		in := input{schema: s, fallback: s.keywords["default"]}
		// A null default makes an input optional, whatever its type.
		if unlessNull(in.fallback) != nil && s.compiled != nil {
			p.key("default").check(s.compiled.Validate(in.fallback))
		}
		c.program.inputs[name], c.inputTypes[name] = in, s.shape
	}
	if _, declared := c.inputTypes[hookInput]; c.def.Hook != nil && !declared {
		s := c.schema(c.top, nil)
		c.program.inputs[hookInput], c.inputTypes[hookInput] = input{schema: s}, s.shape
	}
}

// env is what an expression at p may read. Its reader is the index of its step, or -1 after all steps.
func (c *compiler) env(p place, reader int) *expr.Env {
	return &expr.Env{
		Inputs: c.inputTypes,
		Warn:   func(message string) { p.warnf("%s", message) },
		Step: func(id string) (*expr.Type, error) {
			i, exists := c.program.Index[id]
			switch {
			case !exists:
				return nil, fmt.Errorf("unknown step %q%s", id, c.suggest(id))
			case i == reader:
				return nil, errors.New("a step can read itself only in until; its last result is previous")
			case reader >= 0 && c.ancestors[reader].Bit(i) == 0:
				return nil, fmt.Errorf("step %q is not an ancestor of %q, so it may not have run yet: add it to depends_on", id, c.ids[reader])
			case c.def.Steps[i].ForEach != "":
				return &expr.Type{Kinds: expr.List, Items: c.results[i]}, nil
			}
			return c.results[i], nil
		},
	}
}

// expression returns nil for an empty source, and after a fault.
func (p place) expression(source string, env *expr.Env, want expr.Kinds) *expr.Expr {
	if source == "" {
		return nil
	}
	e, err := expr.Compile(source, env)
	if err == nil {
		err = e.Expect(want)
	}
	if p.check(err); err != nil {
		return nil
	}
	return e
}

// inside reports the faults of a template at p.
func (p place) inside(path []any, err error) { p.at(path...).check(err) }

func (c *compiler) output() {
	if c.def.Output == nil {
		return
	}
	p := c.top.key("output")
	var source string
	if json.Unmarshal(c.def.Output, &source) != nil || source == "" || strings.Contains(source, "{{") {
		c.program.Output = expr.CompileJSON(c.def.Output, c.env(p, -1), p.inside)
	} else if e := p.expression(source, c.env(p, -1), expr.Any); e != nil {
		c.program.Output = e.Template()
	}
	if c.program.Output != nil {
		c.program.OutputReads = stepsOf(c.program.Output.Reads, "")
	}
}

// hookInput is the input that holds a webhook's body.
const hookInput = "event"

func (c *compiler) hook() {
	if c.def.Hook == nil {
		return
	}
	p := c.top.key("hook")
	for _, name := range slices.Sorted(maps.Keys(c.program.inputs)) {
		if name != hookInput && c.program.inputs[name].fallback == nil {
			p.errorf("a webhook gives only the input %s, so input %q needs a default", hookInput, name)
		}
	}
	env := c.env(p, -1)
	env.Step = func(string) (*expr.Type, error) { return nil, errors.New("no step has run when the key is made") }
	c.program.HookKey = p.key("key").expression(c.def.Hook.Key, env, expr.Any)
}

// stepsOf returns the ids in reads, once each and sorted, without except.
func stepsOf(reads []expr.Read, except string) []string {
	var ids []string
	for _, read := range reads {
		if read.Step != except {
			ids = append(ids, read.Step)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
