package offline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-run/tidemark/ontology"
)

func TestItemLimit(t *testing.T) {
	check(t, `inputs: {n: {type: integer}}
steps: [{id: save, for_each: lists.range(inputs.n), tool: db/save, args: {n: "{{ item }}"}}]`, `
tools: {db/save: {}}
tests:
  - {name: at it, inputs: {n: 10000}, expect: {status: waiting, prompts: {save: [for 10000 items]}}}
  - {name: one past it, inputs: {n: 10001}, expect: {error: limit_exceeded, message: "10001 items, over the limit of 10000", asked: {save: 0}}}`)
}

func TestExpressionCostLimit(t *testing.T) {
	check(t, `steps: [{id: spin, task: Go., when: "lists.range(9999).all(a, lists.range(9999).all(b, a + b >= 0))"}]`,
		"\ntests: [{name: it ends, expect: {error: expression_failed, message: limit}}]")
}

func TestDepthLimit(t *testing.T) {
	t.Parallel()
	for depth, want := range map[int]string{
		ontology.MaxDepth:     "{output: bottom}",
		ontology.MaxDepth + 1: "{status: refused, error: limit_exceeded, message: deeper than the limit of 8}",
	} {
		levels := []string{fmt.Sprintf("name: w%d\nsteps: [{id: read, tool: db/read}]", depth)}
		for n := 1; n < depth; n++ {
			levels = append(levels, fmt.Sprintf("name: w%d\nsteps: [{id: down, workflow: w%d}]", n, n+1))
		}
		passes(t, write(t, "steps: [{id: down, workflow: w1}]",
			fmt.Sprintf("\ntools: {db/read: {read_only: true, result: bottom}}\ntests: [{name: depth %d, expect: %s}]", depth, want), levels...))
	}
}

func TestInputLimit(t *testing.T) {
	t.Parallel()
	playWith(t, write(t, "inputs: {text: {type: string}}\nsteps: [{id: ask, kind: gate}]",
		"\ntests: [{name: one past it, expect: {status: refused, error: limit_exceeded, message: 16 MiB}}]"), func(s *stage) {
		s.script.Inputs["text"] = ontology.JSON(strings.Repeat("a", ontology.MaxValueBytes-1)) // and two quotes
	})
}

func TestDefinitionLimits(t *testing.T) {
	t.Parallel()
	var steps, bomb strings.Builder
	for i := range ontology.MaxSteps + 1 {
		fmt.Fprintf(&steps, "\n  - {id: s%d, kind: gate}", i)
	}
	bomb.WriteString("tags:\n  - &a0 text")
	for i := range 30 {
		fmt.Fprintf(&bomb, "\n  - &a%d [*a%d, *a%[2]d]", i+1, i)
	}
	for want, definition := range map[string]string{
		"1001 steps are more than the limit of 1000":         "steps:" + steps.String(),
		"the file is larger than the limit of 4 MiB":         "description: " + strings.Repeat("a", ontology.MaxDefinitionBytes),
		"with its aliases expanded, the file is larger than": bomb.String(),
	} {
		_, err := Run(t.Context(), []string{write(t, definition, "\ntests: [name: never run]")}, "")
		assert.ErrorContains(t, err, want)
	}
}
