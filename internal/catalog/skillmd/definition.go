package skillmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// maxIDLength leaves room for a suffix that tells two ids apart.
const maxIDLength = ontology.MaxIDBytes - 5

// Definition returns a workflow document as a definition, step for step. Its
// tasks are literal: no text of the file becomes an expression.
func (d *Document) Definition() *ontology.Definition {
	name := d.Name
	if ontology.CheckName(name) != nil {
		name = ontology.SkillSlug(name)
	}
	def := &ontology.Definition{Name: name, Description: d.Description, Tags: d.Tags, Realizes: d.Realizes}
	ids := stepIDs(d.Steps)
	for i, source := range d.Steps {
		step := ontology.Step{ID: ids[i], Title: source.Title, Literal: true, Task: cmp.Or(source.Task, source.Title, source.Target)}
		for _, need := range source.Needs {
			step.DependsOn = append(step.DependsOn, ids[need])
		}
		if source.Gate {
			step.Kind = ontology.KindGate
		} else {
			bind(&step, source)
		}
		def.Steps = append(def.Steps, step)
	}
	routeRejections(d.Steps, def.Steps)
	return def
}

// bind gives an agent step its role and tools. An mcp_tool step is an agent
// too, because the file holds no arguments: the model must make the call.
func bind(step *ontology.Step, source Step) {
	tools := slices.Clone(source.Tools)
	if source.TargetFrom == FromTool && len(tools) > 0 {
		tool, action, _ := strings.Cut(tools[0], ".")
		tools[0], step.RequiredTools = tool, toolNames([]string{tool})
		if action != "" {
			step.Task += fmt.Sprintf("\n\nCall %s with the action %s.", tool, action)
		}
	} else {
		step.Role = source.Target
	}
	step.Tools = toolNames(tools)
}

// stepIDs names each step after its title or, where that makes no distinct ASCII id, its number.
func stepIDs(steps []Step) []string {
	ids := make([]string, len(steps))
	uses := map[string]int{}
	for i, step := range steps {
		ids[i] = ontology.Slug(step.Title)
		uses[ids[i]]++
	}
	taken := map[string]bool{}
	for i, id := range ids {
		if uses[id] > 1 || len(id) > maxIDLength || !grammar().identifier.MatchString(id) || taken[id] {
			id = fmt.Sprintf("step_%d", steps[i].Number)
		}
		for base, n := id, 2; taken[id]; n++ {
			id = fmt.Sprintf("%s_%d", base, n)
		}
		ids[i], taken[id] = id, true
	}
	return ids
}

// routeRejections makes a gate's rejection skip everything downstream but its
// OnReject step, which in turn runs only then.
func routeRejections(sources []Step, steps []ontology.Step) {
	gatesOf := rejectionGates(sources)
	if len(gatesOf) == 0 {
		return
	}
	for i := range steps {
		for _, gate := range gatesOf[i] {
			steps[gate].OnFailure = ontology.Continue
			if !slices.Contains(steps[i].DependsOn, steps[gate].ID) {
				steps[i].DependsOn = append(steps[i].DependsOn, steps[gate].ID)
			}
		}
	}
	waves, _ := ontology.Waves(steps)

	is := func(status ontology.Status, of []int) []string {
		terms := make([]string, len(of))
		for i, step := range of {
			terms[i] = fmt.Sprintf("steps[%q].status == %q", steps[step].ID, status)
		}
		return terms
	}
	for _, i := range ontology.InWaveOrder(waves) {
		if len(gatesOf[i]) > 0 {
			steps[i].When = strings.Join(is(ontology.Rejected, gatesOf[i]), " || ")
			continue
		}
		// A step that declares only steps of a rejection's branch belongs to that branch.
		inBranch := !sources[i].Implied && !slices.ContainsFunc(sources[i].Needs, func(need int) bool { return len(gatesOf[need]) == 0 })
		var guards, gates []int
		for _, need := range sources[i].Needs {
			gates = append(gates, gatesOf[need]...)
			if len(gatesOf[need]) > 0 && !inBranch {
				guards = append(guards, gatesOf[need]...)
			} else if steps[need].When != "" || steps[need].OnFailure != "" {
				guards = append(guards, need)
			}
		}
		if inBranch {
			gatesOf[i] = distinct(gates)
		}
		steps[i].When = strings.Join(is(ontology.Completed, distinct(guards)), " && ")
	}
}

// rejectionGates maps each step that runs on a rejection to the gates that lead to it.
func rejectionGates(steps []Step) map[int][]int {
	gatesOf := map[int][]int{}
	for i, step := range steps {
		if step.rejectsTo > 0 {
			gatesOf[step.rejectsTo] = distinct(append(gatesOf[step.rejectsTo], i))
		}
		for _, need := range step.Needs {
			if step.condition == "on_reject" && steps[need].Gate {
				gatesOf[i] = distinct(append(gatesOf[i], need))
			}
		}
	}
	return gatesOf
}

func distinct(indexes []int) []int {
	slices.Sort(indexes)
	return slices.Compact(indexes)
}
