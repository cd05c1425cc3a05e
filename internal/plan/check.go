// Package plan turns what people write or ask for into what runs: one compiler
// for definitions, and the planner that binds them to skills, routes and tools.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Document is a checked file. One of its fields is set.
type Document struct {
	Definition *ontology.Definition
	Template   *ontology.Template
}

// Check reads a definition or an agent template and reports all its faults, in
// the order of their lines. The Document is nil if any of them is more than a
// warning. With a nil config, routes and servers are not checked.
func Check(file string, data []byte, cfg *config.Config) (*Document, []ontology.Fault) {
	doc, faults := document.Parse(file, data)
	if doc == nil {
		return nil, faults
	}
	r, checked := &report{doc: doc}, &Document{}
	if doc.Has("kind") && !doc.Has("steps") {
		checked.Template = &ontology.Template{}
		r.faults = doc.Decode(checked.Template)
		checkTemplate(r, checked.Template, cfg)
	} else {
		checked.Definition = &ontology.Definition{}
		r.faults = doc.Decode(checked.Definition)
		dropNulls(checked.Definition)
		compile(r, checked.Definition, cfg)
	}
	r.faults = append(r.faults, doc.CutShort("task", "title", "description")...)
	slices.SortStableFunc(r.faults, func(a, b ontology.Fault) int { return cmp.Compare(a.Line, b.Line) })
	if ontology.Refusal(ontology.CodeInvalidDefinition, r.faults) != nil {
		return nil, r.faults
	}
	return checked, r.faults
}

// Validate is Check for a definition that came from no file. Its faults have no lines.
func Validate(def *ontology.Definition, cfg *config.Config) []ontology.Fault {
	r := &report{}
	compile(r, def, cfg)
	return r.faults
}

// dropNulls makes a key without a value the same as no key.
func dropNulls(def *ontology.Definition) {
	def.Output = unlessNull(def.Output)
	for i := range def.Steps {
		step := &def.Steps[i]
		step.Output, step.Args, step.Inputs = unlessNull(step.Output), unlessNull(step.Args), unlessNull(step.Inputs)
	}
}

func unlessNull(raw []byte) []byte {
	if string(raw) == "null" {
		return nil
	}
	return raw
}

// maxFaults bounds the errors of one document, and apart from them its warnings.
const maxFaults = document.MaxFaults

// report collects faults. Its doc may be nil.
type report struct {
	doc              *document.Doc
	faults           []ontology.Fault
	errors, warnings int
}

// place is a part of a document, with the words that say so at the start of a message.
type place struct {
	*report
	path  []any
	label string
}

func (p place) at(more ...any) place {
	p.path = slices.Concat(p.path, more)
	return p
}

// key is at, for a key that messages should name.
func (p place) key(key string) place {
	p.label += key + ": "
	return p.at(key)
}

func (p place) errorf(format string, args ...any) {
	if p.errors++; p.errors <= maxFaults {
		p.faults = append(p.faults, p.doc.Faultf(p.path, "%s%s", p.label, fmt.Sprintf(format, args...)))
	} else if p.errors == maxFaults+1 {
		p.faults = append(p.faults, p.doc.Faultf(p.path, "%s", document.TooManyFaults))
	}
}

func (p place) warnf(format string, args ...any) {
	if p.warnings++; p.warnings <= maxFaults {
		fault := p.doc.Faultf(p.path, "%s%s", p.label, fmt.Sprintf(format, args...))
		fault.Warning = true
		p.faults = append(p.faults, fault)
	}
}

func (p place) check(err error) {
	if err != nil {
		p.errorf("%v", err)
	}
}

func (p place) oneOf(value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		p.errorf("must be %s, not %q", strings.Join(allowed, " or "), value)
	}
}

func (p place) notNegative(n int64) {
	if n < 0 {
		p.errorf("must not be negative")
	}
}

func checkTemplate(r *report, template *ontology.Template, cfg *config.Config) {
	top := place{report: r}
	if template.Kind != "agent" {
		top.key("kind").errorf("must be agent, for an agent template; a workflow has steps and no kind")
	}
	top.at("name").check(ontology.CheckName(template.Name))
	checkBounds(top, template.Bounds, cfg)
	checkTools(top.key("tools"), template.Tools, cfg)
}

func checkBounds(p place, bounds ontology.Bounds, cfg *config.Config) {
	if bounds == (ontology.Bounds{}) {
		return
	}
	if bounds.Model != "" && cfg != nil {
		p.at("model").check(checkRoute(cfg, bounds.Model))
	}
	p.key("max_turns").notNegative(int64(bounds.MaxTurns))
	p.key("retry").key("attempts").notNegative(int64(bounds.Retry.Attempts))
	p.key("budget").key("tokens").notNegative(bounds.Budget.Tokens)
}

func checkTools(p place, tools []string, cfg *config.Config) {
	for i, tool := range tools {
		p.at(i).check(checkTool(cfg, tool))
	}
}

// checkTool accepts server/tool, server/* and a bare name, which the planner looks for on the servers.
func checkTool(cfg *config.Config, tool string) error {
	server, name, qualified := strings.Cut(tool, "/")
	if server == "" || qualified && name == "" || name != "*" && strings.Contains(name, "*") ||
		strings.Contains(server, "*") || strings.ContainsAny(tool, " ,\t\n") {
		return fmt.Errorf("%q is not a tool: write server/tool or server/*, one to an entry", tool)
	}
	if !qualified || cfg == nil {
		return nil
	}
	return configured("MCP server", "mcpServers", server, cfg.Servers)
}

func checkRoute(cfg *config.Config, route string) error {
	return configured("model route", "models", route, cfg.Models)
}

func configured[T any](noun, section, name string, have map[string]T) error {
	if _, ok := have[name]; ok {
		return nil
	}
	return fmt.Errorf("unknown %s %q%s: the config has no such entry under %s",
		noun, name, document.Suggest(name, slices.Collect(maps.Keys(have))), section)
}
