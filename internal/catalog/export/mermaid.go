// Package export writes definitions in other notations: Mermaid, BPMN and SKILL.md.
package export

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/tidemark-run/tidemark/ontology"
)

// The kinds of step.
const (
	AgentStep    = "agent"
	GateStep     = "gate"
	ToolStep     = "tool"
	WorkflowStep = "workflow"
)

// StepKind says which kind a step is.
func StepKind(step *ontology.Step) string {
	switch {
	case step.Kind == ontology.KindGate:
		return GateStep
	case step.Tool != "":
		return ToolStep
	case step.Workflow != "":
		return WorkflowStep
	}
	return AgentStep
}

// Target is the skill, agent, role, tool or workflow that runs a step, or empty.
func Target(step *ontology.Step) string {
	return cmp.Or(step.Skill, step.Agent, step.Role, step.Tool, step.Workflow)
}

var shapes = map[string][2]string{"agent": {"[", "]"}, "gate": {"{{", "}}"}, "tool": {"([", "])"}, "workflow": {"[[", "]]"}}

var colours = map[ontology.Status]string{
	ontology.Completed: "#2e7d32", ontology.Running: "#1565c0", ontology.Waiting: "#ef6c00",
	ontology.Failed: "#c62828", ontology.Rejected: "#c62828",
}

// Mermaid draws a definition as a flowchart. Steps that statuses names, by id,
// show their status. An arrow into a step with a condition is dotted.
func Mermaid(def *ontology.Definition, statuses map[string]ontology.Status) string {
	steps := make([]ontology.StepOutline, len(def.Steps))
	for i, step := range def.Steps {
		steps[i] = ontology.StepOutline{ID: step.ID, Kind: StepKind(&step), DependsOn: step.DependsOn}
	}
	return mermaid(steps, statuses, func(i int) bool { return def.Steps[i].When != "" })
}

// MermaidOutline is Mermaid for a run's outline, which knows of no conditions.
func MermaidOutline(steps []ontology.StepOutline, statuses map[string]ontology.Status) string {
	return mermaid(steps, statuses, func(int) bool { return false })
}

func mermaid(steps []ontology.StepOutline, statuses map[string]ontology.Status, conditional func(step int) bool) string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	// Nodes are numbered, because a step's id may be a Mermaid keyword such as "end".
	index := make(map[string]int, len(steps))
	for i, step := range steps {
		index[step.ID] = i
		label, status := mermaidText(step.ID), statuses[step.ID]
		if status != "" {
			label += "<br>" + mermaidText(string(status))
		}
		shape := shapes[step.Kind]
		fmt.Fprintf(&out, "  s%d%s\"%s\"%s\n", i, shape[0], label, shape[1])
		if colour, ok := colours[status]; ok {
			fmt.Fprintf(&out, "  style s%d stroke:%s,stroke-width:3px\n", i, colour)
		}
	}
	for i, step := range steps {
		arrow := "-->"
		if conditional(i) {
			arrow = "-.->"
		}
		for _, need := range step.DependsOn {
			if from, ok := index[need]; ok {
				fmt.Fprintf(&out, "  s%d %s s%d\n", from, arrow, i)
			}
		}
	}
	return out.String()
}

// mermaidText writes whatever could be syntax or markup as an entity.
func mermaidText(text string) string {
	var out strings.Builder
	for _, c := range text {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(" _-./", c) {
			out.WriteRune(c)
		} else {
			fmt.Fprintf(&out, "#%d;", c)
		}
	}
	return out.String()
}
