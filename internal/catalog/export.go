package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/ontology"
)

// Export is an entry written in some format.
type Export struct {
	Name    string `json:"name"`
	Format  string `json:"format"`
	Content string `json:"content"`
}

// Export writes an entry as json (the default), yaml, skill, bpmn or mermaid. Only
// a workflow has the last two, and a template has only the first two.
func (c *Catalog) Export(ctx context.Context, entry Entry, format string) (Export, error) {
	result := Export{Name: entry.Name, Format: cmp.Or(format, "json")}
	var value any
	var err error
	switch entry.Kind {
	case KindWorkflow:
		value, _, err = c.Workflow(ctx, entry.Name, nil)
	case KindSkill:
		value, err = c.Skill(ctx, entry.Name, nil)
	default:
		value, err = c.Template(ctx, entry.Name, nil)
	}
	if err != nil {
		return result, err
	}
	def, _ := value.(*ontology.Definition)
	skill, _ := value.(*Skill)
	switch format = result.Format; {
	case format == "json":
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(value)
		result.Content = text.String()
	case format == "yaml":
		result.Content, err = export.YAML(ontology.JSON(value))
	case format == "skill" && skill != nil:
		result.Content = export.FrontMatter(export.Key{Name: "name", Value: skill.Name}, export.Key{Name: "description", Value: skill.Description},
			export.Key{Name: "skill_type", Value: "skill"}, export.Key{Name: "tags", Value: skill.Tags}, export.Key{Name: "mcp_server", Value: skill.Server},
			export.Key{Name: "tools", Value: skill.Tools}, export.Key{Name: "allowed-tools", Value: strings.Join(skill.AllowedTools, " ")},
			export.Key{Name: "disable-model-invocation", Value: skill.Manual}) + skill.Body + "\n"
	case format == "skill" && def != nil:
		nodes, err := c.store.Get(ctx, []string{entry.ID}, propSource)
		if result.Content = nodes[entry.ID].Props.String(propSource); result.Content == "" {
			result.Content = export.SkillMD(def)
		}
		return result, err
	case format == "bpmn" && def != nil:
		result.Content, err = export.BPMN(def)
	case format == "mermaid" && def != nil:
		result.Content = export.Mermaid(def, nil)
	default:
		err = ontology.Failf(ontology.CodeInvalid, "cannot export the %s %s as %q: use json or yaml; for a skill also skill; for a workflow also skill, bpmn or mermaid",
			entry.Kind, entry.Name, format)
	}
	return result, err
}
