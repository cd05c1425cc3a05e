package offline

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// Each request kills its attempt once: nothing that the attempt still holds reaches the journal.
func TestACrashAtEveryTurnInsideLoopsItemsAndSubWorkflows(t *testing.T) {
	t.Parallel()
	file := write(t, `steps:
  - {id: outer, for_each: "[0, 1]", concurrency: 1, workflow: inner, until: iteration == 2, budget: {tokens: 12}}`, `
tools: {db/read: {read_only: true}, db/pay: {result: paid}}
model: {outer/work: [{call: db/read, tokens: 1}, {call: db/pay, tokens: 1}, {say: done, tokens: 1}]}
decisions: {outer/work: [decision: approved], "outer[1]/work": [{decision: approved, after: 1h}]}
tests:
  - name: nothing is done twice
    expect: {output: [done, done], asked: {outer/work: 4}, calls: [{tool: db/pay, times: 4}, {tool: db/read, times: 4}]}`,
		"name: inner\nsteps: [{id: work, task: Pay., tools: [db/*]}]")
	var mu sync.Mutex
	requests := map[string]int{}
	s := playWith(t, file, func(s *stage) {
		s.watch(func(ctx context.Context, request model.Request) error {
			mu.Lock()
			defer mu.Unlock()
			turn := fmt.Sprint(request.Place, " ", request.Turn)
			if requests[turn]++; requests[turn] > 1 {
				return nil
			}
			_, err := s.Journal.Begin(ctx, s.run, "outer", 0)
			assert.NoError(t, err)
			return journal.ErrStale
		})
	})
	assert.Len(t, requests, 12)
	for turn, times := range requests {
		assert.Equal(t, 2, times, "only the turn in flight is asked again: %s", turn)
	}
	trace, err := s.Trace(t.Context(), ontology.Home(), s.run)
	require.NoError(t, err)
	assert.Len(t, trace.ToolCalls, 8)
}

func TestABatchApprovalSurvivesTheJournalsSpellingOfItsArguments(t *testing.T) {
	t.Parallel()
	playWith(t, write(t, `inputs: {rows: {type: array}}
steps: [{id: save, for_each: inputs.rows, tool: db/save, args: {row: "{{ item }}", text: "is {{ item }}"}}]`, `
tools: {db/save: {}}
decisions: {save: [decision: approved]}
tests: [{name: it asks once, expect: {asked: {save: 1}, calls: [tool: db/save]}}]`), func(s *stage) {
		s.script.Inputs["rows"] = json.RawMessage("[ {\"z\" : [1, 2.0],\n \"a\": \"<\u2028\\u00e9>\"} ]")
	})
}

func TestSteeringReachesTheNextTurnOfEachAgent(t *testing.T) {
	t.Parallel()
	s := playWith(t, write(t, `steps:
  - {id: each, for_each: "[0, 1]", concurrency: 1, task: Work., tools: [db/read]}
  - {id: last, task: Sum up., depends_on: [each]}`, `
tools: {db/read: {read_only: true}}
model: {each: [call: db/read, say: done], last: [say: too soon, say: in French]}
tests:
  - name: even an answer that is already on its way
    expect: {output: in French, prompts: {"each[0]": [Be brief], "each[1]": [Be brief], last: [Use French]}}`), func(s *stage) {
		s.watch(func(ctx context.Context, request model.Request) error {
			if text := map[string]string{"each[0]": "Be brief", "last": "Use French"}[request.Place]; text != "" && request.Turn == 0 {
				return s.Steer(ctx, ontology.Home(), s.run, text)
			}
			return nil
		})
	})
	assert.Equal(t, 1, strings.Count(s.seen.shown["each[0]"], "Be brief"))
}

func TestConcurrencyBoundsTheItemsUnderWay(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var now, most int
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	playWith(t, write(t, `steps: [{id: each, for_each: lists.range(20), concurrency: 3, task: Work.}]`,
		"\nmodel: {each: [say: done]}\ntests: [name: three at once]"), func(s *stage) {
		s.watch(func(context.Context, model.Request) error {
			mu.Lock()
			now++
			if most = max(most, now); now == 3 {
				fill()
			}
			mu.Unlock()
			<-full
			mu.Lock()
			defer mu.Unlock()
			now--
			return nil
		})
	})
	assert.Equal(t, 3, most)
}

// randomDAG is a definition of tool steps in shuffled order, with the status that each must end in.
type randomDAG struct {
	steps  []ontology.Step
	status map[string]ontology.Status
	cases  []map[string]any
	asks   map[string][]decision
}

func newRandomDAG(r *rand.Rand) randomDAG {
	d := randomDAG{status: map[string]ontology.Status{}, asks: map[string][]decision{}}
	density := r.Float64() * 0.4
	for i := range 2 + r.IntN(20) {
		id := fmt.Sprint("s", i)
		step, status := ontology.Step{ID: id, Tool: "db/read", Args: ontology.JSON(map[string]string{"id": id})}, ontology.Completed
		switch r.IntN(12) {
		case 0:
			step.When, status = "false", ontology.Skipped
		case 1:
			step.OnFailure = ontology.Continue
			fallthrough
		case 2:
			status, d.cases = ontology.Failed, append(d.cases, map[string]any{"args": step.Args, "error": "no"})
		case 3, 4, 5:
			step.Tool = "db/save"
			d.asks[id] = []decision{{ontology.Decision{Verdict: ontology.VerdictApproved}, ontology.Duration(r.IntN(3)) * 1e9}}
		}
		for _, earlier := range d.steps {
			if r.Float64() >= density {
				continue
			}
			step.DependsOn = append(step.DependsOn, earlier.ID)
			if before := d.status[earlier.ID]; before == ontology.Blocked || before == ontology.Failed && earlier.OnFailure == "" {
				status = ontology.Blocked
			}
		}
		d.steps, d.status[id] = append(d.steps, step), status
	}
	r.Shuffle(len(d.steps), func(i, j int) { d.steps[i], d.steps[j] = d.steps[j], d.steps[i] })
	return d
}

// failed says whether some failure is not tolerated.
func (d randomDAG) failed() bool {
	return slices.ContainsFunc(d.steps, func(s ontology.Step) bool { return d.status[s.ID] == ontology.Failed && s.OnFailure == "" })
}

func TestRandomDAGsRunEachStepOnceAndAfterItsDependencies(t *testing.T) {
	t.Parallel()
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d, nested := newRandomDAG(rand.New(rand.NewPCG(seed, 0))), seed%2 == 1
			want := map[string]any{"status": map[bool]ontology.Status{false: ontology.Completed, true: ontology.Failed}[d.failed()]}
			definition, prefix := "steps: "+string(ontology.JSON(d.steps)), ""
			included := "name: inner\n" + definition
			if nested {
				definition, prefix = "steps: [{id: all, workflow: inner}]", "all/"
			} else {
				want["steps"] = d.status
			}
			s := playWith(t, write(t, definition, "\ntests: [{name: random, expect: "+string(ontology.JSON(want))+"}]\ntools: "+
				"{db/save: {}, db/read: {read_only: true, cases: "+string(ontology.JSON(d.cases))+"}}", included), func(s *stage) {
				for id, decisions := range d.asks {
					s.script.Decisions[prefix+id] = decisions
				}
			})
			d.checkOrder(t, s.seen.calls)
		})
	}
}

func (d randomDAG) checkOrder(t *testing.T, calls []toolCall) {
	needs, called := map[string][]string{}, map[string]bool{}
	for _, step := range d.steps {
		needs[step.ID] = step.DependsOn
	}
	var ready func(id string) bool
	ready = func(id string) bool {
		return !slices.ContainsFunc(needs[id], func(need string) bool {
			return !called[need] && (d.status[need] != ontology.Skipped || !ready(need))
		})
	}
	for _, call := range calls {
		id := tree(call.Args).(map[string]any)["id"].(string)
		assert.False(t, called[id], "%s ran twice", id)
		assert.True(t, ready(id), "%s started before one of %v", id, needs[id])
		called[id] = true
	}
	for id, status := range d.status {
		assert.Equal(t, status == ontology.Completed || status == ontology.Failed, called[id], "%s is %s", id, status)
	}
}

func TestARetryOfARunKeepsItsFinishedItemsAndAsksAboutTheRest(t *testing.T) {
	t.Parallel()
	s := playWith(t, write(t, `steps: [{id: pay, for_each: "[0, 1, 2]", tool: db/pay, args: {n: "{{ item }}"}}]`, `
tools: {db/pay: {result: paid, cases: [{args: {n: 1}, times: 1, error: busy}]}}
decisions: {pay: [decision: approved]}
tests: [{name: the second item fails, expect: {error: tool_error, calls: [{tool: db/pay, times: 2}]}}]`), func(*stage) {})
	ctx := t.Context()
	failed, err := s.Journal.Run(ctx, s.run)
	require.NoError(t, err)
	s.parts.Wake = func(context.Context, string, string) {}
	again := executor.New(s.parts)
	row, err := again.Retry(ctx, ontology.Home(), failed, ontology.RetryRequest{})
	require.NoError(t, err)

	report, err := again.Step(ctx, ontology.StepInput{Run: row.ID, Step: "pay"}, nil)
	require.NoError(t, err)
	require.Equal(t, ontology.Waiting, report.Status)
	request, err := s.Journal.Request(ctx, report.Request.ApprovalID)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"index": 1, "arguments": {"n": 1}}, {"index": 2, "arguments": {"n": 2}}]`, string(ontology.JSON(request.Items)))
	_, err = again.Decide(ctx, ontology.Home(), request, ontology.Decision{Verdict: ontology.VerdictApproved}, "")
	require.NoError(t, err)
	_, err = again.Step(ctx, ontology.StepInput{Run: row.ID, Step: "pay"}, nil)
	require.NoError(t, err)

	outcome, err := s.Journal.Outcome(ctx, row.ID, "pay")
	require.NoError(t, err)
	assert.JSONEq(t, `["paid", "paid", "paid"]`, string(outcome.Output))
	assert.Len(t, s.seen.calls, 4)
}
