package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/ontology"
)

// Detail is everything about one entry.
type Detail struct {
	Entry
	// Steps are a workflow's, in file order. The list is empty for other kinds.
	Steps      []StepDetail         `json:"steps"`
	Mermaid    string               `json:"mermaid"`
	Definition *ontology.Definition `json:"definition,omitempty"`
	Template   *ontology.Template   `json:"template,omitempty"`
	// Body, Server and Files are a skill's; Tools are a skill's or an agent's.
	Body   string   `json:"body,omitempty"`
	Server string   `json:"server,omitempty"`
	Tools  []string `json:"tools,omitempty"`
	Files  []string `json:"files,omitempty"`
}

// StepDetail is one step of a workflow.
type StepDetail struct {
	ontology.StepOutline
	Title string `json:"title,omitempty"`
	// Target is the skill, agent, role, tool or workflow that runs the step.
	Target string   `json:"target,omitempty"`
	Tools  []string `json:"tools,omitempty"`
}

// Show returns the whole of an entry.
func (c *Catalog) Show(ctx context.Context, entry Entry) (*Detail, error) {
	detail := &Detail{Entry: entry, Steps: []StepDetail{}}
	var err error
	switch entry.Kind {
	case KindWorkflow:
		if detail.Definition, _, err = c.Workflow(ctx, entry.Name, nil); err != nil {
			return nil, err
		}
		waves, _ := ontology.Waves(detail.Definition.Steps)
		for i, step := range detail.Definition.Steps {
			outline := ontology.StepOutline{ID: step.ID, Kind: export.StepKind(&step), DependsOn: append([]string{}, step.DependsOn...), Wave: waves[i]}
			detail.Steps = append(detail.Steps, StepDetail{StepOutline: outline, Title: step.Title, Target: export.Target(&step), Tools: step.Tools})
		}
		detail.Mermaid = export.Mermaid(detail.Definition, nil)
		return detail, nil
	case KindSkill:
		skill, err := c.Skill(ctx, entry.Name, nil)
		if err != nil {
			return nil, err
		}
		detail.Body, detail.Server, detail.Files = skill.Body, skill.Server, slices.Sorted(maps.Keys(skill.Files))
		detail.Tools = slices.Concat(skill.Tools, skill.AllowedTools)
	default:
		if detail.Template, err = c.Template(ctx, entry.Name, nil); err != nil {
			return nil, err
		}
		detail.Tools = detail.Template.Tools
	}
	detail.Mermaid = export.Mermaid(&ontology.Definition{Steps: []ontology.Step{{ID: entry.Name}}}, nil)
	return detail, nil
}
