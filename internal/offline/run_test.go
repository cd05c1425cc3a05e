package offline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	passes(t, "../../examples")
}

const small = `steps:
  - {id: think, task: Think., tools: [db/read]}
  - {id: save, tool: db/save, args: {n: 1.50, tags: [a]}, depends_on: [think]}`

func TestEveryKindOfExpectationCanFail(t *testing.T) {
	t.Parallel()
	results, err := Run(t.Context(), []string{write(t, small, `
tools: {db/save: {result: {id: 7, ok: true}}}
model: {think: [say: hm]}
decisions: {save: [decision: approved]}
tests:
  - name: wrong
    expect:
      status: failed
      degraded: true
      output: {id: 8}
      steps: {think: skipped}
      outputs: {think: ha}
      prompts: {think: [Ponder]}
      asked: {save: 0}
      calls: [{tool: db/save, args: {tags: []}}]
  - name: right
    expect: {output: {id: 7.0}, calls: [{tool: db/save, args: {n: 1.5}}]}
  - name: off the script
    model: {think: [call: db/read]}
    decisions: {think: [decision: approved]}
    expect: {status: failed, message: another}
  - name: a decision of the wrong kind
    decisions: {save: [decision: again]}
    expect: {status: waiting}`)}, "")
	require.NoError(t, err)
	var faults []string
	for _, result := range results {
		assert.Equal(t, result.Name == "right", result.OK, result.Name)
		for _, fault := range result.Faults {
			faults = append(faults, fmt.Sprintf("%d: %s", fault.Line, fault.Message))
		}
	}
	want := []string{
		`8: expected failed, but the run is completed`,
		`9: expected degraded to be true`,
		`10: expected the output {"id":8}, not {"id":7,"ok":true}`,
		`11: expected think to be skipped, not completed`,
		`12: expected think to give "ha", not "hm"`,
		`13: expected think to be shown "Ponder", but it was shown "`,
		`14: expected save to ask for 0 decisions, not 1`,
		`15: expected 1 calls of db/save {"tags":[]}, not 0; it was called with [{`,
		"18: `model` has no reply 2 for think",
		"18: db/read was called, and `tools` does not say what it returns",
		`21: expected an error that holds "another", but the run is failed at think`,
		`22: the decision for save does not fit`,
	}
	require.Len(t, faults, len(want), strings.Join(faults, "\n"))
	for i := range want {
		assert.Contains(t, faults[i], want[i])
	}
}

func TestATestThatNamesNothingIsRefused(t *testing.T) {
	t.Parallel()
	for tests, want := range map[string]string{
		"tests: []":                      "there are no tests",
		"tests: [{name: a, expcet: {}}]": `flow.test.yaml:2: unknown key "expcet" (did you mean "expect"?)`,
		"tests: [{name: a, expect: {asked: {sav: 0}}}]":                   `flow.test.yaml:2: flow has no step "sav" (did you mean "save"?)`,
		"tests: [{name: a, expect: {steps: {sav: skipped}}}]":             `flow has no step "sav"`,
		"tests: [{name: a, expect: {calls: [{tool: db/sav, times: 0}]}}]": `(did you mean "db/save"?)`,
		"tests: [{name: a, expect: {status: done}}]":                      `status is "done"`,
		"tests: [{name: a, model: {think#2: [say: a]}}]":                  "step think has no until",
		"tests: [{name: a, model: {think/inner: [say: a]}}]":              "runs no workflow",
		"tests: [{name: a, model: {think: [tokens: 1]}}]":                 "a reply has either",
		"tests: [{name: a, decisions: {save: [decision: yes]}}]":          `decision is "yes"`,
		"tests: [{name: a, tools: {save: {}}}]":                           "write server/tool",
		"tests: [{name: a, tools: {db/save: {result: '{{ no }}'}}}]":      `"no"`,
		"policy: [{tools: db/save, tier: sometimes}]\ntests: [name: a]":   "policy[0].tier must be one of",
		"config: absent.yaml\ntests: [name: a]":                           "absent.yaml",
	} {
		_, err := Run(t.Context(), []string{write(t, small, "\n"+tests)}, "")
		assert.ErrorContains(t, err, want, tests)
	}
}

func TestTestsAreFoundByDefinitionOrFolderAndChosenByName(t *testing.T) {
	t.Parallel()
	file := write(t, "steps: [{id: ask, kind: gate}]", "\ntests: [{name: first, expect: {status: waiting}}, name: second]")
	dir := filepath.Dir(file)
	results, err := Run(t.Context(), []string{filepath.Join(dir, "flow.yaml"), dir}, "fir")
	require.NoError(t, err)
	require.Len(t, results, 2)
	for _, result := range results {
		assert.Equal(t, []any{file, "first", true}, []any{result.File, result.Name, result.OK})
	}
	_, err = Run(t.Context(), []string{file}, "third")
	assert.ErrorContains(t, err, `no test has "third"`)

	require.NoError(t, os.Remove(file))
	_, err = Run(t.Context(), []string{filepath.Join(dir, "flow.yaml")}, "")
	assert.ErrorContains(t, err, "has no tests: write them in "+file)
	_, err = Run(t.Context(), []string{dir}, "")
	assert.ErrorContains(t, err, "holds no test")
}

func TestAnExpectationNeverHoldsForWantOfACheck(t *testing.T) {
	t.Parallel()
	const flow = "inputs: {n: {type: integer}}\nsteps: [{id: think, task: Think., tools: [db/*]}]"
	_, err := Run(t.Context(), []string{write(t, flow, "\ntests: [{name: a, expect: {calls: [{tool: db/*, times: 0}]}}]")}, "")
	assert.ErrorContains(t, err, `"db/*" is not a tool`)

	results, err := Run(t.Context(), []string{write(t, flow, `
tools: {db/save: {}}
tests:
  - {name: right, expect: {status: refused, calls: [{tool: db/save, times: 0}], asked: {think: 0}}}
  - {name: wrong, expect: {status: refused, calls: [tool: db/save], steps: {think: completed}, output: done}}`)}, "")
	require.NoError(t, err)
	assert.Empty(t, results[0].Faults)
	assert.Len(t, results[1].Faults, 3)
}
