package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// builder writes entries as nodes and edges.
type builder struct {
	graph.Batch
	named map[string]bool
}

func (b *builder) link(from string, relation ontology.Relation, to string, props graph.Props) {
	b.Edges = append(b.Edges, graph.Edge{From: from, Type: relation, To: to, Props: props})
}

func (b *builder) unlink(from string, relations ...ontology.Relation) {
	for _, relation := range relations {
		b.Unlink = append(b.Unlink, graph.Edge{From: from, Type: relation})
	}
}

// refer links to a node that may not be stored yet, and leaves a bare one in its place until it is.
func (b *builder) refer(from string, relation ontology.Relation, label ontology.Label, id, name string) {
	if name == "" || len(id) > graph.MaxID {
		return
	}
	b.stub(label, id, name)
	b.link(from, relation, id, nil)
}

func (b *builder) stub(label ontology.Label, id, name string) {
	if b.named == nil {
		b.named = map[string]bool{}
	}
	if !b.named[id] {
		b.named[id] = true
		b.Create = append(b.Create, graph.Node{ID: id, Label: label, Props: graph.Props{propName: name}})
	}
}

// uses links a step or a template to its route, skills and tools.
func (b *builder) uses(id, route string, skills, tools []string) {
	b.refer(id, ontology.UsesModel, ontology.LabelModel, ontology.ModelNode(route), route)
	for _, skill := range skills {
		b.refer(id, ontology.UsesSkill, ontology.LabelSkill, ontology.SkillNode(skill), skill)
	}
	for _, tool := range tools {
		b.refer(id, ontology.RequiresTool, ontology.LabelResource, ontology.ToolResourceNode(tool), tool)
	}
}

// add writes everything about an item but its own node, which it returns.
func (b *builder) add(item Item, stored *Stored) graph.Node {
	var node graph.Node
	switch {
	case item.Skill != nil:
		node = b.skill(*item.Skill, stored)
	case item.Template != nil:
		node = b.template(item.Template, stored.ID)
	default:
		node = b.workflow(item, stored.ID)
	}
	node.ID, node.Label = stored.ID, stored.Kind.label()
	node.Props[propKind], node.Props[propName] = string(stored.Kind), stored.Name
	node.Props[propDigest], node.Props[propVersion] = stored.Digest, stored.Version
	node.Text.Name = stored.Name
	node.Text.Description = strings.Join(append([]string{node.Props.String(propDescription)}, node.Props.Strings(propTags)...), " ")
	node.Text.Body, _ = ontology.Clip(node.Text.Body, maxIndexedBody)
	return node
}

// maxIndexedBody bounds the characters of a body that search sees.
const maxIndexedBody = 8000

func list(values []string) []string { return append([]string{}, values...) }

func listJSON(values []string) string { return string(ontology.JSON(list(values))) }

func (b *builder) skill(skill Skill, stored *Stored) graph.Node {
	skill.Digest = stored.Digest
	resource := ontology.SkillResourceNode(skill.Name)
	b.Put = append(b.Put, graph.Node{ID: resource, Label: ontology.LabelResource, Props: graph.Props{
		propName: skill.Name, propDescription: skill.Description, "resource_type": ontology.ResourceSkill,
		"system_prompt": skill.Body, "runnable_bound": true, propDigest: skill.Digest, propDocument: string(ontology.JSON(skill)),
	}})
	b.link(stored.ID, ontology.BindsRunnable, resource, nil)
	props := graph.Props{
		propDescription: skill.Description, propTags: list(skill.Tags), propManual: skill.Manual,
		"body": skill.Body, "skill_type": "skill", "instruction_digest": digestOf(skill.Body),
		"source_ref": "skill://" + ontology.SkillSlug(skill.Name), "disabled": false,
	}
	if skill.Server != "" {
		props["mcp_server"], props["provider_ref"] = skill.Server, "provider://"+ontology.SkillSlug(skill.Server)
		b.stub(ontology.LabelServer, ontology.ServerNode(skill.Server), skill.Server)
		b.link(ontology.ServerNode(skill.Server), ontology.Provides, resource, nil)
	}
	for _, tool := range slices.Concat(skill.Tools, skill.AllowedTools) {
		if skill.Server != "" && !strings.Contains(tool, "/") {
			tool = skill.Server + "/" + tool
		}
		b.refer(resource, ontology.UsesTool, ontology.LabelTool, ontology.ToolNode(tool), tool)
	}
	return graph.Node{Props: props, Text: graph.Text{Body: skill.Body}}
}

func (b *builder) template(template *ontology.Template, id string) graph.Node {
	b.uses(id, template.Model, append([]string{template.Prompt}, template.Skills...), template.Tools)
	return graph.Node{Text: graph.Text{Body: template.Role}, Props: graph.Props{
		propDescription: template.Description, propDocument: string(ontology.JSON(template)),
		"role": template.Role, "system_prompt_id": template.Prompt, "toolset_ids": list(template.Tools),
		"model_preference": template.Model, "max_retries": max(template.Retry.Attempts-1, 0),
	}}
}

func (b *builder) workflow(item Item, id string) graph.Node {
	def := item.Workflow
	props := graph.Props{
		propDescription: def.Description, propTags: list(def.Tags), "tags_json": listJSON(def.Tags),
		propSteps: len(def.Steps), propDocument: string(ontology.JSON(def)), "source": "definition", "on_unresolved": def.OnUnresolved,
	}
	if source := item.Source; source != nil {
		props["source"], props["source_ref"] = "skill_md", "skill://"+ontology.SkillSlug(def.Name)
		props["domain"], props[propSource], props[propManual] = source.Domain, source.Text, source.Manual
	}
	b.refer(id, ontology.Realizes, ontology.LabelProcess, ontology.ProcessNode(def.Realizes), def.Realizes)

	numbers := stepNumbers(item)
	nodes := make(map[string]string, len(def.Steps))
	waves, _ := ontology.Waves(def.Steps)
	widths := map[int]int{}
	for i, step := range def.Steps {
		nodes[step.ID] = ontology.StepNode(id, numbers[i])
		widths[waves[i]]++
	}
	var text strings.Builder
	for i := range def.Steps {
		step := &def.Steps[i]
		node := ontology.StepNode(id, numbers[i])
		b.step(def, step, node, numbers[i], widths[waves[i]] > 1)
		b.link(id, ontology.HasStep, node, graph.Props{"step_order": numbers[i]})
		for _, need := range step.DependsOn {
			condition := "on_success"
			if strings.Contains(step.When, `steps["`+need+`"].status == "rejected"`) {
				condition = "on_reject"
			}
			if from, ok := nodes[need]; ok {
				b.link(from, ontology.TransitionTo, node, graph.Props{"condition": condition})
			}
		}
		text.WriteString(cmp.Or(step.Title, step.ID) + "\n" + step.Task + "\n")
	}
	return graph.Node{Props: props, Text: graph.Text{Body: text.String()}}
}

// stepNumbers keeps a SKILL.md's numbering if it tells the steps apart, and otherwise counts from 0.
func stepNumbers(item Item) []int {
	positions := make([]int, len(item.Workflow.Steps))
	var written []int
	for i := range positions {
		positions[i] = i
		if item.Source != nil {
			written = append(written, item.Source.Steps[i].Number)
		}
	}
	if len(slices.Compact(slices.Sorted(slices.Values(written)))) == len(positions) {
		return written
	}
	return positions
}

func (b *builder) step(def *ontology.Definition, step *ontology.Step, id string, number int, parallel bool) {
	tools := step.Tools
	if step.Tool != "" {
		tools = []string{step.Tool}
	}
	skill := cmp.Or(step.Skill, step.Role)
	b.Put = append(b.Put, graph.Node{ID: id, Label: ontology.LabelStep, Props: graph.Props{
		"step_id": step.ID, "node_id": step.ID, "step_order": number, "component": cmp.Or(step.Title, step.ID),
		"skill_name": skill, "refined_subtask": step.Task, "kind": export.StepKind(step), "condition": step.When,
		"depends_on_json": listJSON(step.DependsOn), "tools_json": listJSON(tools), "is_parallel": parallel,
		"timeout": cmp.Or(step.Timeout, def.Defaults.Timeout).Std().Seconds(),
	}})
	b.uses(id, cmp.Or(step.Model, def.Defaults.Model), []string{skill}, tools)
}
