package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// executes checks that the run made exactly these calls, in order, and then finished.
func executes(calls ...string) func(*testing.T, *faultRun) {
	return func(t *testing.T, r *faultRun) {
		r.completed(t, "done")
		assert.Equal(t, calls, r.executed())
	}
}

// givesUp checks that the run asked again, but not for ever, and called nothing.
func givesUp(code ontology.Code, words ...string) func(*testing.T, *faultRun) {
	return func(t *testing.T, r *faultRun) {
		r.failed(t, code, words...)
		assert.Len(t, r.asked(), 3)
		assert.Empty(t, r.executed())
	}
}

func alwaysReplies(finish string, deltas ...string) func(*chatExchange) {
	return func(x *chatExchange) { x.reply(finish, deltas...) }
}

func firstCalls(deltas ...string) func(*chatExchange) {
	return onFirstRequest(alwaysReplies("tool_calls", deltas...))
}

func TestMalformedToolCalls(t *testing.T) {
	const a, b = `{"text":"a"}`, `{"text":"b"}`
	refusedCall := func(name, arguments, told string) modelFault {
		return modelFault{
			turns: []rig.Turn{{Calls: []rig.Call{{Name: name, RawArgs: &arguments}}}, rig.Calling("note", a)},
			check: func(t *testing.T, r *faultRun) {
				executes("note "+a)(t, r) // the rig refuses a history whose arguments are not JSON
				assert.Contains(t, r.results()[0], told)
			},
		}
	}
	withID := func(id, arguments string) rig.Call {
		return rig.Call{Name: "echo", ID: &id, Args: json.RawMessage(arguments)}
	}
	runModelFaults(t, nil, map[string]modelFault{
		"arguments that are not JSON":        refusedCall("note", `{"q":"a "b""}`, "not valid JSON"),
		"arguments in Python":                refusedCall("note", `{'text': 'a'}`, "not valid JSON"),
		"arguments that are no object":       refusedCall("note", `["a"]`, "not a JSON object"),
		"arguments against the schema":       refusedCall("note", `{"text":7}`, "text"),
		"a tool that the model made up":      refusedCall("rm -rf", `{}`, "no tool named"),
		"arguments absent":                   {serve: firstCalls(`{"tool_calls":[{"index":0,"id":"x","function":{"name":"$note"}}]}`), check: executes("note {}")},
		"arguments empty":                    {serve: firstCalls(callDelta(`"index":0,"id":"x"`, "$note", "")), check: executes("note {}")},
		"arguments as an object":             {serve: firstCalls(`{"tool_calls":[{"id":"x","function":{"name":"$note","arguments":` + a + `}}]}`), check: executes("note " + a)},
		"calls under the finish reason stop": {turns: []rig.Turn{{Calls: rig.Calling("note", a).Calls, Finish: "stop"}}, check: executes("note " + a)},
		"two calls at index 0": {
			serve: firstCalls(callDelta(`"index":0,"id":"x"`, "$note", a), callDelta(`"index":0,"id":"y"`, "$note", b)),
			check: executes("note "+a, "note "+b),
		},
		"two calls with no index or id": {
			serve: firstCalls(callDelta("", "$note", a), callDelta("", "$note", b)),
			check: executes("note "+a, "note "+b),
		},
		"indexes from 1, interleaved, the id first only": {
			serve: firstCalls(callDelta(`"index":1,"id":"x"`, "$note", a[:5]), callDelta(`"index":2,"id":"y"`, "$note", b[:9]),
				callDelta(`"index":1`, "", a[5:]), callDelta(`"index":2`, "", b[9:])),
			check: executes("note "+a, "note "+b),
		},
		"ids that repeat or are missing": {
			turns: []rig.Turn{{Calls: []rig.Call{withID("read:0", `{"n":1}`)}}, {Calls: []rig.Call{withID("read:0", `{"n":2}`), withID("", `{"n":3}`)}}},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				assert.ElementsMatch(t, []string{`echo {"n":1}`, `echo {"n":2}`, `echo {"n":3}`}, r.executed())
				last, asked := r.asked()[2], map[string]string{}
				for _, call := range last.body.Get("messages.#.tool_calls|@flatten").Array() {
					asked[call.Get("id").Str] = call.Get("function.arguments").Str
				}
				require.Len(t, asked, 3)
				for _, result := range last.messages("tool") {
					assert.Equal(t, asked[result.Get("tool_call_id").Str], result.Get("content").Str)
				}
				assert.Len(t, cliJSON[provenance.Trace](r.home, "trace", string(r.RunID)).ToolCalls, 3)
			},
		},
	})
}

func TestUnusableReplies(t *testing.T) {
	const markup = `<tool_call>\n{\"name\": \"$note\", \"arguments\": {}}\n</tool_call>`
	whole := callDelta(`"index":0,"id":"x"`, "$note", `{"text":"partial"}`)
	real := []rig.Turn{rig.Calling("note", `{"text":"real"}`)}
	repeating := func(keys ...string) func(*chatExchange) {
		return func(x *chatExchange) {
			x.reply("tool_calls", callDelta(`"index":0`, "$lookup", `{"key":"`+keys[x.turn%len(keys)]+`"}`))
		}
	}
	stopsLoop := func(t *testing.T, r *faultRun) {
		r.failed(t, ontology.CodeLoop)
		assert.LessOrEqual(t, len(r.executed()), 12)
		assert.Contains(t, r.results()[4], "same result")
	}
	runModelFaults(t, nil, map[string]modelFault{
		"arguments cut short": {
			serve: alwaysReplies("tool_calls", callDelta(`"index":0`, "$note", `{"text":"/rep`)),
			check: givesUp(ontology.CodeTruncated, "max_tokens"),
		},
		"arguments closed by the server at the token cap": {
			route: "extra_body: {max_tokens: 16}",
			serve: func(x *chatExchange) {
				x.send(`data: {"choices":[],"usage":{"prompt_tokens":400,"completion_tokens":16}}` + "\n\n")
				x.reply("tool_calls", whole)
			},
			check: givesUp(ontology.CodeTruncated),
		},
		"text cut short":      {serve: alwaysReplies("length", `{"content":"The answer is"}`), check: givesUp(ontology.CodeTruncated)},
		"markup in content":   {serve: alwaysReplies("stop", `{"content":"`+markup+`"}`), check: givesUp(ontology.CodeLeakedCall, "--tool-call-parser hermes")},
		"markup cut short":    {serve: alwaysReplies("stop", `{"content":"On it.\n`+markup[:28]+`"}`), check: givesUp(ontology.CodeLeakedCall, "parser")},
		"markup in reasoning": {serve: alwaysReplies("stop", `{"reasoning":"`+markup+`"}`), check: givesUp(ontology.CodeLeakedCall, "parser")},
		"markup once": {
			serve: onFirstRequest(alwaysReplies("stop", `{"content":"`+markup+`"}`)), turns: append([]rig.Turn{{}}, real...),
			check: executes(`note {"text":"real"}`),
		},
		"only reasoning":     {serve: alwaysReplies("stop", `{"content":null,"reasoning_content":"hm"}`), check: givesUp(ontology.CodeNoAnswer, "reasoning")},
		"only a think block": {serve: alwaysReplies("stop", `{"content":"<think>hm</think>\n"}`), check: givesUp(ontology.CodeNoAnswer)},
		"a stream that just ends": {
			serve: onFirstRequest(func(x *chatExchange) { x.deltas(whole) }), turns: real, check: executes(`note {"text":"real"}`),
		},
		"a transient error in the stream": {
			serve: onFirstRequest(func(x *chatExchange) {
				x.deltas(whole)
				x.send(`data: {"error":{"message":"engine died","code":500}}` + "\n\ndata: [DONE]\n\n")
			}),
			turns: real, check: executes(`note {"text":"real"}`),
		},
		"a lasting error in the stream": {
			serve: func(x *chatExchange) {
				x.deltas(whole)
				x.send(`data: {"error":{"message":"bad sampler","code":400}}` + "\n\n")
			},
			check: func(t *testing.T, r *faultRun) {
				r.failed(t, ontology.CodeModelRefused, "bad sampler")
				assert.Len(t, r.asked(), 1)
				assert.Empty(t, r.executed())
			},
		},
		"one call for ever":  {serve: repeating("a"), check: stopsLoop},
		"two calls for ever": {serve: repeating("a", "b"), check: stopsLoop},
		"new calls for ever": {
			step: "tools: [$SERVER/lookup], max_turns: 5", turns: []rig.Turn{{Calls: rig.Calling("lookup", `{"key":"$n"}`).Calls, Repeat: 99}},
			check: func(t *testing.T, r *faultRun) {
				r.failed(t, ontology.CodeTurnLimit, "max_turns")
				assert.Len(t, r.asked(), 5)
			},
		},
		"one call between new ones is no loop": {
			serve: func(x *chatExchange) {
				if x.turn < 24 {
					repeating("same", string(rune('a'+x.turn)))(x)
				}
			},
			check: func(t *testing.T, r *faultRun) { r.completed(t, "done") },
		},
	})
}
