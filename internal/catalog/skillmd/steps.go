package skillmd

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/tidemark-run/tidemark/ontology"
)

// Step is one "### Step N: title" section.
type Step struct {
	Number, Line int
	Title        string
	// Task is the section's text, without the lines that bind the step.
	Task string
	// Target is the skill, role or tool that runs the step, and TargetFrom where it was named.
	Target     string
	TargetFrom Source
	Tools      []string
	Gate       bool
	// Needs holds indexes into Document.Steps. Implied is set when the file declares none.
	Needs   []int
	Implied bool

	declared  []string // dependencies as written
	onReject  string
	condition string
	rejectsTo int // the index of the step that onReject names, or 0
}

// Source is the part of a step that names its target.
type Source string

// The sources, in order of precedence.
const (
	FromSkillTag   Source = "skill_tag"
	FromSkillField Source = "skill_field"
	FromTool       Source = "mcp_tool"
	FromTitle      Source = "title"
	FromAgentField Source = "agent_field"
)

type syntax struct {
	// blocks parses no inline markup, which steps do not need, and no underlined
	// headings: a --- under a step's last line is meant as a rule.
	blocks                                    parser.Parser
	heading, nearMiss, tag, field, identifier *regexp.Regexp
	// colour is what a terminal's text is coloured with. lookalike is a line that was meant as a step's heading.
	colour, lookalike *regexp.Regexp
}

var grammar = sync.OnceValue(func() *syntax {
	return &syntax{
		blocks: parser.NewParser(parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewHTMLBlockParser(), 900),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		)),
		heading:    regexp.MustCompile(`(?i)^\**step[\s\p{Zs}]*(\d{1,6})\**(?:[\s\p{Zs}]*[:：–—)]|[\s\p{Zs}]+-|\.(?:\s|$)|$)(.*)$`),
		nearMiss:   regexp.MustCompile(`(?i)^\W*step[\s\p{Zs}]*\d`),
		tag:        regexp.MustCompile(`(?i)\[\s*(skill|mcp[_ -]tool|depends[_ -]on)\s*:([^\[\]]*)\]`),
		field:      regexp.MustCompile(`(?i)^(?:\*\*(agent|skill|tools|kind|condition|on[_ ]?reject|depends[_ ]on)(?:\*\*\s*:|:\*\*)|(depends[_ ]on):)(.*)$`),
		identifier: regexp.MustCompile(`^[a-z][a-z0-9_-]*$`),
		colour:     regexp.MustCompile(`\x1b(?:\[[0-9;:]*[mK]|\(B)`),
		lookalike:  regexp.MustCompile(`(?i)^[\pC\pZ]*(?:\x1b[^#]*)?###[\pC\pZ]*\**step[\pC\pZ]*\d`),
	}
})

// maxNesting bounds a line's list markers and indentation, on which Markdown parsing is quadratic.
const maxNesting = 400

// blocks parses a body's block structure. It returns nil if the nesting is past the limit.
func blocks(source []byte) ast.Node {
	for line := range bytes.Lines(source) {
		if rest := bytes.TrimLeft(line, " \t-+*.)0123456789"); bytes.Count(line[:len(line)-len(rest)], []byte(" "))+
			4*bytes.Count(line[:len(line)-len(rest)], []byte("\t")) > maxNesting {
			return nil
		}
	}
	return grammar().blocks.Parse(text.NewReader(source))
}

func firstParagraph(body string) string {
	source := []byte(body)
	if root := blocks(source); root != nil {
		for node := root.FirstChild(); node != nil; node = node.NextSibling() {
			if node.Kind() == ast.KindParagraph {
				first, _ := ontology.Clip(strings.Join(strings.Fields(string(node.Lines().Value(source))), " "), 1024)
				return first
			}
		}
	}
	return ""
}

func (r *reader) steps(body string, line int) []Step {
	// Text pasted from a page has no-break spaces, after which Markdown sees no heading.
	source := []byte(strings.ReplaceAll(body, "\u00a0", " "))
	root := blocks(source)
	if root == nil {
		r.refuse(line, "a line is indented or nested by more than the limit of %d columns", maxNesting)
		return nil
	}
	var steps []Step
	var open *section
	counted := 0
	lineAt := func(offset int) int { // offsets come in order
		line, counted = line+bytes.Count(source[counted:offset], []byte("\n")), offset
		return line
	}
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		heading, ok := node.(*ast.Heading)
		if !ok || heading.Lines().Len() == 0 {
			open.readFields(node, source)
			for offset, why := range hiddenHeadings(node, source) {
				r.warn(lineAt(offset), "this line is not read as a step%s", why)
			}
			continue
		}
		segment := heading.Lines().At(0)
		line := lineAt(segment.Start)
		title := string(segment.Value(source))
		match := grammar().heading.FindStringSubmatch(title)
		if heading.Level > 3 && open != nil {
			continue
		}
		start, end := lineAround(source, segment.Start)
		if open != nil {
			steps, open = append(steps, r.finish(open, source[:start])), nil
		}
		switch {
		case heading.Level == 3 && match != nil && len(steps) == ontology.MaxSteps:
			r.refuse(line, "the workflow has more than the limit of %d steps", ontology.MaxSteps)
			return nil
		case heading.Level == 3 && match != nil:
			open = newSection(match[1], match[2], line, end)
		case grammar().nearMiss.MatchString(title):
			r.warn(line, "this heading is not read as a step: write it as \"### Step N: title\"")
		}
	}
	if open != nil {
		steps = append(steps, r.finish(open, source))
	}
	if len(steps) == 0 {
		r.refuse(1, "the workflow has no \"### Step N: title\" heading; if it is a plain skill, set skill_type: skill")
	}
	return steps
}

// lineAround returns the bounds of the line that holds offset, with its newline.
func lineAround(source []byte, offset int) (start, end int) {
	start = bytes.LastIndexByte(source[:offset], '\n') + 1
	if length := bytes.IndexByte(source[offset:], '\n'); length >= 0 {
		return start, offset + length + 1
	}
	return start, len(source)
}
