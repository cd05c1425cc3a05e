package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Key is one line of front matter. An empty value leaves it out.
type Key struct {
	Name  string
	Value any
}

// FrontMatter writes keys between --- lines. Values are JSON, which YAML reads too.
func FrontMatter(keys ...Key) string {
	var out strings.Builder
	out.WriteString("---\n")
	for _, key := range keys {
		if value := string(ontology.JSON(key.Value)); !slices.Contains([]string{`""`, "null", "[]", "false"}, value) {
			fmt.Fprintf(&out, "%s: %s\n", key.Name, value)
		}
	}
	return out.String() + "---\n\n"
}

// SkillMD writes a definition as a workflow skill. The format has no
// expressions, schemas or bounds; a last section names the keys that were lost.
func SkillMD(def *ontology.Definition) string {
	var out strings.Builder
	out.WriteString(FrontMatter(Key{"name", def.Name}, Key{"description", cmp.Or(def.Description, def.Name)},
		Key{"skill_type", "workflow"}, Key{"tags", def.Tags}, Key{"realizes", def.Realizes}))
	out.WriteString("## Steps\n")
	numbers := make(map[string]int, len(def.Steps))
	for i, step := range def.Steps {
		numbers[step.ID] = i + 1
	}
	lost := lostKeys("The workflow", def, "name", "description", "tags", "realizes", "steps")
	for i := range def.Steps {
		step := &def.Steps[i]
		writeStep(&out, step, numbers)
		lost += lostKeys(fmt.Sprintf("Step %d", i+1), step, "id", "title", "kind", "task", "literal", "depends_on", "skill", "role", "tool", "tools")
	}
	if lost != "" {
		out.WriteString("\n## Not carried over\n\nSKILL.md cannot express these keys of the definition, and leaves {{ }} as text.\n\n" + lost)
	}
	return out.String()
}

func writeStep(out *strings.Builder, step *ontology.Step, numbers map[string]int) {
	var needs []string
	for _, id := range step.DependsOn {
		if number, ok := numbers[id]; ok {
			needs = append(needs, fmt.Sprintf("Step %d", number))
		}
	}
	fmt.Fprintf(out, "\n### Step %d: %s [depends_on: %s]", numbers[step.ID], step.ID, cmp.Or(strings.Join(needs, ", "), "none"))
	if skill := cmp.Or(step.Skill, step.Role); skill != "" {
		fmt.Fprintf(out, " [skill: %s]", strings.Join(strings.Fields(strings.NewReplacer("[", " ", "]", " ").Replace(skill)), " "))
	}
	if step.Tool != "" {
		fmt.Fprintf(out, " [mcp_tool: %s]", step.Tool)
	}
	out.WriteString("\n")
	if step.Kind == ontology.KindGate {
		out.WriteString("**Kind**: gate\n")
	}
	if len(step.Tools) > 0 {
		fmt.Fprintf(out, "**Tools**: `%s`\n", strings.Join(step.Tools, ", "))
	}
	task := strings.TrimSpace(step.Task)
	if strings.ContainsAny(task, "#*`~<") || strings.Contains(strings.ToLower(task), "depends") {
		// Inside a quotation, nothing can be taken for a heading or a field.
		task = "> " + strings.NewReplacer("\r\n", "\n> ", "\r", "\n> ", "\n", "\n> ").Replace(task)
	}
	if task != "" {
		fmt.Fprintf(out, "\n%s\n", task)
	}
}

// lostKeys is a list item that names the value's keys other than those kept, or empty if there are none.
func lostKeys(subject string, value any, kept ...string) string {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(ontology.JSON(value), &keys) // a struct encodes as an object
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool { return slices.Contains(kept, key) })
	if len(lost) == 0 {
		return ""
	}
	return fmt.Sprintf("- %s: `%s`\n", subject, strings.Join(lost, "`, `"))
}
