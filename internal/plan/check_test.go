package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

const releaseNotes = `
name: release-notes
inputs:
  repo: {type: string, default: .}
steps:
  - id: history
    task: Summarise the last 20 commits in {{ inputs.repo }}.
    tools: [git/git_log, git/git_show]
  - id: risk
    task: How risky is {{ steps.history.output }}?
    depends_on: [history]
    output: {type: object, required: [level], properties: {level: {enum: [low, high]}}}
  - id: signoff
    kind: gate
    task: Publish a high-risk release?
    depends_on: [risk]
    when: steps.risk.output.level == "high"
  - id: publish
    task: Write the notes. The sign-off was {{ steps.signoff.status }}.
    tools: [files/write_file]
    depends_on: [signoff, history]
output: steps.publish.output
`

var testConfig = &config.Config{
	Models: map[string]config.Route{"default": {}}, Servers: map[string]config.Server{"git": {}, "files": {}},
}

func TestProgramKnowsWhatEachStepReadsAndIsShown(t *testing.T) {
	doc, faults := Check("f", []byte(releaseNotes), testConfig)
	require.Empty(t, faults)
	program, err := (&Flow{Definition: doc.Definition}).Program()
	require.NoError(t, err)
	var got []string
	for _, step := range program.Steps {
		got = append(got, fmt.Sprint(step.Reads, step.Shown))
	}
	assert.Equal(t, []string{"[] []", "[history] []", "[risk] [risk]", "[signoff] [signoff history]"}, got)
	assert.Equal(t, []string{"publish"}, program.OutputReads)
}

// Each line that ends in "# !! text" must have one fault that holds the text, and no other line any.
func TestCheckReportsEveryFaultOnItsLine(t *testing.T) {
	for _, source := range []string{`
name: two words # !! name "two words" must be
inputs:
  a: string # !! must be a JSON Schema
  b: {type: integer, default: x} # !! input "b": default: got string
  c: {type: string, defalt: x} # !! warning: input "c": "defalt" is no JSON Schema keyword and has no effect (did you mean "default"?)
  d: {required: true} # !! required unless it has a default
on_unresolved: wave # !! must be refuse or final_wave
defaults: {max_turns: -1} # !! must not be negative
steps:
  - id: first
    task: "{{ inputs.cc }}" # !! unknown input "cc" (did you mean "c"?)
    tool_s: [] # !! unknown key "tool_s" (did you mean "tools"?)
    model: defalt # !! unknown model route "defalt" (did you mean "default"?)
    tools:
      - git/*
      - file/read # !! unknown MCP server "file" (did you mean "files"?)
      - git/git_* # !! is not a tool
    required_tools: [files/write] # !! not among the step's tools
  - id: second
    task: "{{ steps.first.output }}" # !! step "first" is not an ancestor of "second"
    when: inputs.b # !! is a number, but a boolean is needed
    concurrency: 2 # !! concurrency needs for_each
  - id: third
    depends_on: [frist] # !! unknown step "frist" (did you mean "first"?)
    tool: git/log
    task: x # !! task is for an agent step or a gate
    args:
      deep: [1, "{{ item }}"] # !! item exists only
  - {id: x, task: x, depends_on: [y]} # !! dependency cycle: x -> y -> x
  - {id: y, task: "{{ steps.x.output }}", depends_on: [x]}
  - {id: gate, kind: gate, approvers: [finance]} # !! "finance" is nobody
  - {id: loop, task: "{{ previous }}", until: output.done, max_iterations: 2} # !! text has no field "done"
  - {id: each, task: "{{ item }}", for_each: inputs.c} # !! is text, but a list is needed
  - {id: a.b, task: x} # !! step id "a.b" must be
  - {id: last, task: x}
  - {id: last, task: x} # !! two steps have the id "last"
output: steps.each.output.size # !! a list has no field "size"
`, `
name: warnings
on_unresolved: final_wave
steps:
  - {id: a, task: x, when: "true", output: {properties: {n: {}}}}
  - {id: b, task: x, depends_on: a} # !! warning: step "b": if "a" is skipped, this step still runs
  - {id: c, task: "{{ steps.a.output.n }}", depends_on: [a, b]} # !! fails on its null output
  - {id: join, task: x, depends_on: [a, b]}
  - {id: late, task: "{{ steps.a.status }}", depends_on: [gone]} # !! warning: step "late" depends on unknown step "gone"
  - id: cut
    task: Close issue #12 # !! warning: task ends at the #
`, `
name: hooked
inputs: {n: {}}
hook: {key: inputs.event.id} # !! input "n" needs a default
steps: [{id: a, task: x}]
`, `
kind: agent
name: helper
tools: [gti/log] # !! (did you mean "git"?)
`} {
		doc, faults := Check("f", []byte(source), testConfig)
		assert.Equal(t, strings.Contains(source, "name: warnings"), doc != nil)
		for i, line := range strings.Split(source, "\n") {
			var here []string
			for _, fault := range faults {
				if fault.Line == i+1 {
					here = append(here, fault.String())
				}
			}
			if _, want, faulty := strings.Cut(line, "# !! "); !faulty {
				assert.Empty(t, here, line)
			} else if assert.Len(t, here, 1, line) {
				assert.Contains(t, here[0], want)
			}
		}
	}
}

// dense makes every step depend on all those before it.
func dense(steps int) []byte {
	source, earlier := []byte("name: dense\ninputs: {x: {default: 1}}\nsteps:\n- {id: s0, task: go}\n"), "s0"
	for i := 1; i < steps; i++ {
		source = fmt.Appendf(source, "- {id: s%d, task: '{{ inputs.x }} {{ steps.s0.output }}', when: 'inputs.x < %[1]d', depends_on: [%s]}\n", i, earlier)
		earlier += fmt.Sprintf(",s%d", i)
	}
	return source
}

func TestStepLimit(t *testing.T) {
	doc, faults := Check("f", dense(ontology.MaxSteps), nil)
	require.Empty(t, faults)
	doc.Definition.Steps = append(doc.Definition.Steps, ontology.Step{ID: "one-more", Task: "go"})
	assert.Equal(t, "[1001 steps are more than the limit of 1000]", fmt.Sprint(Validate(doc.Definition, nil)))
}

func BenchmarkCheckDense(b *testing.B) {
	source := dense(ontology.MaxSteps)
	doc, _ := Check("f", source, nil)
	b.Run("file", func(b *testing.B) {
		for b.Loop() {
			Check("f", source, nil)
		}
	})
	b.Run("compile", func(b *testing.B) {
		for b.Loop() {
			Validate(doc.Definition, nil)
		}
	})
}

func FuzzCheck(f *testing.F) {
	f.Add(releaseNotes)
	f.Fuzz(func(t *testing.T, source string) {
		if doc, faults := Check("f", []byte(source), testConfig); doc == nil {
			require.NotEmpty(t, faults)
		} else if doc.Definition != nil {
			_, err := (&Flow{Definition: doc.Definition}).Program()
			require.NoError(t, err)
		}
	})
}
