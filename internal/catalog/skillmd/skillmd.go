// Package skillmd reads SKILL.md files: plain Agent Skills, and workflow skills
// whose "### Step" headings make a DAG. It does no I/O.
package skillmd

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Kind says what a SKILL.md describes.
type Kind string

// The values of skill_type. A graph is neither a skill nor a workflow.
const (
	KindSkill    Kind = "skill"
	KindWorkflow Kind = "workflow"
	KindGraph    Kind = "graph"
)

// Document is one parsed SKILL.md.
type Document struct {
	Kind        Kind
	Name        string
	Description string
	Domain      string
	Tags        []string
	// Text is the whole file, with \n for its line ends and without a terminal's colour codes.
	// Body is the Markdown after the front matter.
	Text, Body string
	// Tools must resolve for the skill to run. AllowedTools, which are often
	// another client's built-ins, serve only where they do.
	Tools, AllowedTools []string
	// Server is the name in the skill's provider:// identity.
	Server   string
	Realizes string
	// Manual keeps the skill out of the gateway's choice: it runs only by name.
	Manual bool
	// Steps are a workflow's, in file order.
	Steps []Step
}

// reader holds what one Parse has found so far.
type reader struct {
	file   string
	faults []ontology.Fault
}

func (r *reader) refuse(line int, format string, args ...any) {
	r.faults = append(r.faults, ontology.Fault{File: r.file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (r *reader) warn(line int, format string, args ...any) {
	r.refuse(line, format, args...)
	r.faults[len(r.faults)-1].Warning = true
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads a SKILL.md. File names it in faults. Folder is the slash-separated
// path of its folder, whose last two elements give the default name and kind.
// The document is never nil, but is unusable if any fault is not a warning.
func Parse(file, folder, text string) (*Document, []ontology.Fault) {
	r := &reader{file: file}
	if len(text) > ontology.MaxDefinitionBytes {
		r.refuse(0, "the file is larger than the limit of %d MiB", ontology.MaxDefinitionBytes>>20)
		return &Document{Kind: KindSkill}, r.faults
	}
	text = newlines.Replace(strings.TrimPrefix(text, "\ufeff"))
	if strings.Contains(text, "\x1b") {
		text = grammar().colour.ReplaceAllLiteralString(text, "")
	}
	front, body, bodyLine := r.split(text)
	doc := &Document{
		Kind:         r.kind(front, folder),
		Name:         cmp.Or(front.text("name"), path.Base(folder)),
		Description:  strings.Join(strings.Fields(front.text("description")+" "+front.text("when_to_use")), " "),
		Domain:       front.text("domain"),
		Tags:         slices.Concat(front.list("tags"), front.list("keywords")),
		Text:         text,
		Body:         strings.TrimSpace(body),
		Tools:        toolNames(front.list("tools")),
		AllowedTools: toolNames(front.list("allowed_tools")),
		Server:       strings.TrimPrefix(cmp.Or(front.text("provider_ref"), front.text("mcp_server"), provider(front)), "provider://"),
		Realizes:     front.text("realizes"),
		Manual:       slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(front.text("disable_model_invocation"))),
	}
	if ontology.Refusal(ontology.CodeInvalidDefinition, r.faults) != nil || doc.Kind == KindGraph {
		return doc, r.faults
	}
	if ontology.SkillSlug(doc.Name) == "" || len(doc.Name) > ontology.MaxNameBytes {
		r.refuse(1, "the front matter needs a name with a letter or digit, of at most %d bytes", ontology.MaxNameBytes)
	}
	if doc.Description == "" {
		doc.Description = firstParagraph(body)
		r.warn(1, "the front matter has no description, so search has little to go on")
	}
	if doc.Kind == KindWorkflow {
		doc.Steps = r.steps(body, bodyLine)
		r.link(doc.Steps, front.section("team_config").text("execution_mode"))
	} else if doc.Body == "" {
		r.refuse(bodyLine, "the skill has no instructions after its front matter")
	}
	return doc, r.faults
}

// provider returns the provider key if it holds an identity, and not, say, a vendor's name.
func provider(front fields) string {
	if name := front.text("provider"); strings.HasPrefix(name, "provider://") {
		return name
	}
	return ""
}

func (r *reader) kind(front fields, folder string) Kind {
	switch kind := Kind(strings.ToLower(front.text("skill_type"))); kind {
	case KindSkill, KindWorkflow, KindGraph:
		return kind
	case "":
	default:
		r.warn(1, "skill_type %q is not skill, workflow or graph, and is ignored", kind)
	}
	if strings.HasSuffix(path.Dir(folder), "-workflows") {
		return KindWorkflow
	}
	return KindSkill
}
