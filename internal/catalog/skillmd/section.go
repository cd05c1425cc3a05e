package skillmd

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"

	"github.com/tidemark-run/tidemark/ontology"
)

// section is the part of a body under one step heading.
type section struct {
	step   Step
	values map[string][]string // by the slug of a tag or, after "**", of a field
	task   strings.Builder
	from   int // where the text that is not yet in task starts
}

func newSection(number, title string, line, from int) *section {
	s := &section{values: map[string][]string{}, from: from}
	s.step.Number, _ = strconv.Atoi(number) // the pattern admits six digits at most
	s.step.Line = line
	for _, tag := range grammar().tag.FindAllStringSubmatch(title, -1) {
		key := ontology.Slug(tag[1])
		s.values[key] = append(s.values[key], tag[2])
	}
	s.step.Title = strings.Trim(strings.Join(strings.Fields(grammar().tag.ReplaceAllString(title, " ")), " "), "*` ")
	return s
}

// readFields takes the field lines out of a block's prose. A nil section, outside any step, has none.
func (s *section) readFields(block ast.Node, source []byte) {
	if s == nil {
		return
	}
	_ = ast.Walk(block, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		if !entering || node.Kind() != ast.KindParagraph && node.Kind() != ast.KindTextBlock {
			return ast.WalkContinue, nil
		}
		for _, segment := range node.Lines().Sliced(0, node.Lines().Len()) {
			match := grammar().field.FindStringSubmatch(strings.TrimSpace(string(segment.Value(source))))
			if match == nil {
				continue
			}
			key := "**" + strings.ReplaceAll(ontology.Slug(match[1]+match[2]), "_", "")
			s.values[key] = append(s.values[key], match[3])
			start, end := lineAround(source, segment.Start)
			s.task.Write(source[s.from:max(s.from, start)])
			s.from = end
		}
		return ast.WalkSkipChildren, nil
	})
}

// name returns the first value under key: what its backticks hold, if it has any.
func (s *section) name(key string) string {
	if len(s.values[key]) == 0 {
		return ""
	}
	if parts := strings.Split(s.values[key][0], "`"); len(parts) > 2 {
		return strings.TrimSpace(parts[1])
	}
	return strings.TrimSpace(s.values[key][0])
}

func (s *section) list(keys ...string) []string {
	var all []string
	for _, key := range keys {
		all = append(all, commaList(strings.Join(s.values[key], ","))...)
	}
	return all
}

// tools returns the names in the step's Tools lines: those in backticks, if there are any.
func (s *section) tools() []string {
	var names []string
	for _, value := range s.values["**tools"] {
		parts := strings.Split(value, "`")
		for i, part := range parts {
			if i%2 == 1 || len(parts) == 1 && !isNone(part) {
				names = append(names, commaList(part)...)
			}
		}
	}
	return names
}

func isNone(text string) bool { return ontology.Slug(text) == "none" }

// finish makes the step of a section that ends where source does.
func (r *reader) finish(s *section, source []byte) Step {
	step := s.step
	s.task.Write(source[min(s.from, len(source)):])
	step.Task = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(s.task.String()), "\n---"))
	step.Tools = append(s.list("mcp_tool"), s.tools()...)
	step.declared = s.list("depends_on", "**dependson")
	step.onReject, step.condition = s.name("**onreject"), ontology.Slug(s.name("**condition"))
	switch kind := strings.ToLower(s.name("**kind")); kind {
	case "gate", "approval":
		step.Gate = true
	case "", "task":
	default:
		r.refuse(step.Line, "step %d has the kind %q: use task, gate or approval", step.Number, kind)
	}
	identifier := grammar().identifier.FindString(step.Title)
	for _, candidate := range []struct {
		name string
		from Source
	}{
		{s.name("skill"), FromSkillTag},
		{s.name("**skill"), FromSkillField},
		{s.name("mcp_tool"), FromTool},
		{identifier, FromTitle},
		{s.name("**agent"), FromAgentField},
		{cmp.Or(ontology.SkillSlug(step.Title), "step-"+strconv.Itoa(step.Number)), FromTitle},
	} {
		if candidate.name != "" {
			step.Target, step.TargetFrom = candidate.name, candidate.from
			break
		}
	}
	return step
}
