package expr

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

func fixture() (*Env, *Scope) {
	env := &Env{Inputs: map[string]*Type{}, Item: &Type{}, Previous: &Type{}, Self: "risk"}
	scope := &Scope{
		Inputs: map[string]*Value{}, RunID: "run:1", StartedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Item: NewValue([]byte(`{"n":1}`)), Index: 3, Iteration: 1,
		Steps: map[string]Step{
			"risk":       {NewValue([]byte(`{"level":"high"}`)), ontology.Completed},
			"fetch-data": {NewValue([]byte(`"{\"a\": [1]}"`)), ontology.Completed},
			"gone":       {nil, ontology.Skipped},
		},
	}
	for name, input := range map[string][2]string{
		"n": {`{"type":"integer"}`, `7`}, "price": {`{"type":"number"}`, `2.5`}, "dry-run": {`{"type":"boolean"}`, `true`},
		"big": {`{}`, `9007199254740993`}, "huge": {`{}`, `123456789012345678901234567890`}, "text": {`{"type":"string"}`, `"{{ inputs.n }} <b>"`},
		"rows": {`{"type":"array","items":{"properties":{"title":{"type":"string"},"id":{"type":"number"}}}}`, `[{"title":"b","id":1.50},{"title":"a","id":2}]`},
		"m":    {`{}`, `{"e":1,"d":2,"c":3,"b":4,"a":5}`},
	} {
		env.Inputs[name], scope.Inputs[name] = SchemaType([]byte(input[0])), NewValue([]byte(input[1]))
	}
	steps := map[string]*Type{"risk": SchemaType([]byte(`{"properties":{"level":{"enum":["low","high"]}}}`)), "fetch-data": {Kinds: Text}, "gone": nil}
	env.Step = func(id string) (*Type, error) { return pick("step", id, steps) }
	return env, scope
}

func TestValues(t *testing.T) {
	env, scope := fixture()
	for source, want := range map[string]string{
		`inputs.n * inputs.price + 1`:                                                  `18.5`,
		`[inputs.n / 2, 8 / 2, int(inputs.n / 2), inputs.price % 2, -inputs.n]`:        `[3.5,4,3,0.5,-7]`,
		`inputs.n == 7.0 && inputs.price < 3 && 3 > inputs.price && inputs.n in [7.0]`: `true`,
		`inputs.n-1`: `6`,
		`[inputs.big + 1 - 1, inputs.big == 9007199254740992]`:                       `[9007199254740993,false]`,
		`{"id": inputs.huge, "s": string(inputs.huge), "more": inputs.huge > 1}`:     `{"id":123456789012345678901234567890,"more":true,"s":"123456789012345678901234567890"}`,
		`string(inputs.price * 1000000)`:                                             `"2500000"`,
		`inputs.rows.filter(r, r.id < 2)`:                                            `[{"title":"b","id":1.50}]`,
		`inputs.rows.map(r, r.title).sort().join(", ").upperAscii()`:                 `"A, B"`,
		`inputs.rows.sortBy(r, r.title)[0].id`:                                       `2`,
		`inputs.rows + [1] == inputs.rows + [1.0]`:                                   `true`,
		`inputs.rows.transformList(i, r, i + r.id)`:                                  `[1.5,3]`,
		`inputs.m.map(k, k) + {"z": 1, "y": 2, "x": 3}.map(k, k)`:                    `["a","b","c","d","e","x","y","z"]`,
		`inputs.m.transformList(k, v, v)`:                                            `[5,4,3,2,1]`,
		`fromJSON(steps.fetch-data.output).a[0]`:                                     `1`,
		`steps["fetch-data"].status + " steps.x-y"`:                                  `"completed steps.x-y"`,
		`steps.fetch-data.status`:                                                    `"completed"`,
		`{{ inputs.dry-run }}`:                                                       `true`,
		`!inputs.dry-run`:                                                            `false`,
		`steps.gone.output.?level.orValue("none")`:                                   `"none"`,
		`steps.gone.output == null && !has(steps.gone.output.x) && previous == null`: `true`,
		`[output.level, item.n, index, iteration, run.id]`:                           `["high",1,3,1,"run:1"]`,
		`run.started_at - duration("24h")`:                                           `"2030-01-01T03:04:05Z"`,
		`[math.greatest(1, 2.5), lists.range(2), type(1) == int, toJSON(item), "a-b".replace("-", "").indexOf("b"), [1, 1].distinct()]`: `[2.5,[0,1],true,"{\"n\":1}",1,[1]]`,
		`lists.range(10000).filter(i, i % 2 == 0).map(i, {"n": i}).size()`:                                                              `5000`,
	} {
		e, err := Compile(source, env)
		require.NoError(t, err)
		got, err := e.JSON(scope)
		assert.NoError(t, err)
		assert.Equal(t, want, string(got), source)
	}
}

func TestCheckNamesTheMistake(t *testing.T) {
	env, _ := fixture()
	for source, want := range map[string]string{
		`inputs.prise`:                                    `unknown input "prise" (did you mean "price"?)`,
		`input.n`:                                         `(did you mean "inputs"?)`,
		`price`:                                           `(did you mean "inputs.price"?)`,
		`steps.fetch-dta.output == ""`:                    `unknown step "fetch-dta" (did you mean "fetch-data"?)`,
		`steps.risk.outputs`:                              `(did you mean "output"?)`,
		`steps.risk.output.levl`:                          `unknown field "levl" (did you mean "level"?)`,
		`steps.risk.output.level == "hgih"`:               `never "hgih" (did you mean "high"?)`,
		`steps.risk.status in ["faild"]`:                  `(did you mean "failed"?)`,
		`steps.risk.output.level > 3`:                     `> cannot take (text, a number)`,
		`inputs.n == "7"`:                                 `a number is never equal to text`,
		`steps.fetch-data.output.a`:                       `text has no field "a"`,
		`inputs.rows.filter(r, r.id > 1).map(r, r.titel)`: `(did you mean "title"?)`,
		`inputs.n.map(x, x)`:                              `a number has no items`,
		`inputs.text.startWith("a")`:                      `(did you mean "startsWith"?)`,
		`inputs.text.matches("(")`:                        `missing closing )`,
		`steps[inputs.text].output`:                       `name the step`,
		`inputs.n > 1 and true`:                           `write &&`,
		``:                                                `empty`,
	} {
		_, err := Compile(source, env)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestUnclosedBracesAreASyntaxError(t *testing.T) {
	env, _ := fixture()
	for _, source := range []string{"{{", "{{x", "{{}", "{{ x"} {
		_, err := Compile(source, env)
		assert.ErrorContains(t, err, "syntax error", source)
	}
}

func TestEvaluationFails(t *testing.T) {
	env, scope := fixture()
	scope.Inputs["text"] = NewValue(ontology.JSON(strings.Repeat("a", 1<<20)))
	for source, want := range map[string]string{
		`steps.gone.output.level`:                                `steps.gone.output is null, with no field "level"`,
		`inputs.price / 0`:                                       `division by zero`,
		`inputs.huge + 1`:                                        `overflow`,
		`inputs.big * inputs.big`:                                `overflow`,
		`fromJSON("{")`:                                          `not JSON`,
		`inputs.text.replace("a", inputs.text)`:                  `limit`,
		`lists.range(9000).map(i, inputs.text)`:                  `limit`,
		`lists.range(9000).all(i, lists.range(9000).size() > 0)`: `limit`,
		`[[1]]` + strings.Repeat(`.map(x, [x, x])`, 40):          `limit`,
	} {
		e, err := Compile(source, env)
		require.NoError(t, err)
		_, err = e.JSON(scope)
		assert.ErrorContains(t, err, want, source)
		assert.Equal(t, ontology.CodeExpression, ontology.CodeOf(err))
	}
}

func TestTemplates(t *testing.T) {
	env, scope := fixture()
	report := func(path []any, err error) { t.Error(path, err) }
	text := CompileText(`{{inputs.text}}, {{ {"a": {"b": "}}"}}.a }}{{ previous }} {{ "{{" }} {{ steps.risk.status }}`, env, report)
	got, err := text.Text(scope)
	require.NoError(t, err)
	assert.Equal(t, `{{ inputs.n }} <b>, {"b":"}}"} {{ completed`, got)
	assert.Equal(t, []Read{{Step: "risk"}}, text.Reads)

	tree := CompileJSON([]byte(`{"z": "{{ inputs.big }}","{{k}}":[1.0, "n={{ inputs.n }}", "{{ steps.risk.output }}"]}`), env, report)
	raw, err := tree.JSON(scope)
	require.NoError(t, err)
	assert.Equal(t, `{"z": 9007199254740993,"{{k}}":[1.0, "n=7", {"level":"high"}]}`, string(raw))
	assert.Equal(t, []Read{{Step: "risk", Output: true}}, tree.Reads)

	var faults []string
	CompileJSON([]byte(`{"a":[0,"{{ x }} {{ y"]}`), env, func(path []any, err error) { faults = append(faults, fmt.Sprint(path, err)[:20]) })
	assert.Equal(t, []string{"[a 1] `x`: unknown n", "[a 1] a {{ has no }}"}, faults)
}

func TestRule(t *testing.T) {
	rule, err := CompileRule(`workflow == "refund" && args.amount <= 20 && "ops" in principal.groups && "run" in principal.scopes`)
	require.NoError(t, err)
	p := ontology.Principal{Groups: []string{"ops"}, Scopes: []ontology.Scope{ontology.ScopeRun}}
	for args, want := range map[string]bool{`{"amount":20}`: true, `{"amount":19.99}`: true, `{"amount":20.01}`: false, `{"amount":1e30}`: false} {
		got, err := rule.Match(json.RawMessage(args), "refund", "pay", p)
		require.NoError(t, err)
		assert.Equal(t, want, got, args)
	}
	for _, args := range []string{`{}`, `{"amount":"5"}`, `{"amount":null}`} {
		_, err = rule.Match(json.RawMessage(args), "refund", "pay", p)
		assert.Error(t, err, args)
	}
	for _, source := range []string{`arg.amount < 1`, `workflow`, `steps.a.output`} {
		_, err = CompileRule(source)
		assert.Error(t, err, source)
	}
}

func FuzzCompileText(f *testing.F) {
	f.Add(`a {{ steps.fetch-data.output + r'\' }} {{ inputs.rows.map(r, {"a": r.id / 2}) }}`)
	env, scope := fixture()
	f.Fuzz(func(t *testing.T, source string) {
		sound := true
		template := CompileText(source, env, func([]any, error) { sound = false })
		if !sound {
			return
		}
		if value, err := template.JSON(scope); err == nil {
			require.True(t, json.Valid(value))
		}
	})
}
