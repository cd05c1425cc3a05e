package model

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	o "github.com/tidemark-run/tidemark/ontology"
)

var leaks = []string{
	"<tool_call>\n{\"name\": \"rig__lookup\", \"arguments\": {}}\n</tool_call>",
	`Let me look. <tool_call>{"name": "loo`,
	`I will use <tool_call>{"name": "lookup"}</tool_call> and wait.`,
	`I will look it up <tool_call>{"na`,
	`<tool_call>{"name": "rig__lookup", "arguments": {"text": "a ` + "`b`" + ` c.`,
	"Let me check. <tool_call>",
	"One moment\n<tool_ca",
	"<tool_call>\n<function=rig__lookup>\n<parameter=key>\nk\n</parameter>\n</function>\n</tool_call>",
	"<function=rig__lookup>{\"key\":\"k\"}</function>",
	"<tool_call>rig__lookup\n<arg_key>key</arg_key><arg_value>k</arg_value></tool_call>",
	"{\"name\": \"other\", \"arguments\": {}}\n</tool_call>",
	`[TOOL_CALLS][{"name":"rig__lookup","arguments":{}}]`,
	`[TOOL_CALLS]rig__lookup[ARGS]{"key":"k"}`,
	`<|python_tag|>{"name": "made_up", "parameters": {}}`,
	"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>rig__lookup\n```json\n{}\n```<｜tool▁call▁end｜>",
	"<|tool_calls_section_begin|><|tool_call_begin|>functions.rig__lookup:0<|tool_call_argument_begin|>{}",
	"<|start|>assistant<|channel|>commentary to=functions.rig__lookup <|constrain|>json<|message|>{}",
	"<function_calls>\n<invoke name=\"rig__lookup\">",
	`{"name": "rig__lookup", "parameters": {"key": "k"}}`,
	`{"arguments": {"key": "k"}, "name": "rig__lookup"}`,
	"I will look.\n{\n  \"name\": \"rig__lookup\",\n  \"arguments\": {}\n}",
	"```json\n{\"name\": \"rig__lookup\", \"arguments\": {}}\n```",
	"```xml\n<tool_call>{\"name\": \"rig__lookup\"}</tool_call>\n```",
	`[rig__lookup(key="k")]`,
	"<think>I need it.\n<tool_call>{\"name\":\"rig__lookup\"}</tool_call></think>",
}

var discussions = []string{
	"Qwen wraps calls in <tool_call> tags, and Mistral uses [TOOL_CALLS] instead.",
	"<tool_call> is the tag that Hermes models use.",
	"The tag is <tool_call>",
	"Mistral uses [TOOL_CALLS] instead",
	"It uses <tool_call> and </tool_call>",
	"Calls sit between <tool_call></tool_call> tags, as for rig__lookup.",
	"Write `<tool_call>{\"name\": \"rig__lookup\"}</tool_call>`",
	"For example:\n```\n<tool_call>\n{\"name\": \"rig__lookup\", \"arguments\": {}}\n</tool_call>\n```\n",
	`A call looks like <tool_call>{"name": "f", "arguments": {}}</tool_call> in that format.`,
	"```json\n{\"name\": \"f\", \"arguments\": {}}\n```",
	`{"name": "rig__lookup", "calls": 3}`,
	`{"format": "<tool_call>{\"name\": \"rig__lookup\"}</tool_call>"}`,
	"lookup() returned nothing",
	"Reasoning ends at </think> in those models, and starts at <think>.",
	"The list has\nto=fun",
}

func replyTo(t *testing.T, body string, q Request) Reply {
	t.Helper()
	reply, err := router(t, replying(t, http.StatusOK, body).route()).Chat(t.Context(), q)
	require.NoError(t, err)
	return reply
}

func TestLeakedCalls(t *testing.T) {
	for _, text := range leaks {
		reply := replyTo(t, saying(text), asking("x", lookup))
		assert.Equal(t, o.CodeLeakedCall, reply.Defect, text)
		assert.Contains(t, reply.Advice, "--tool-call-parser", text)
		assert.NotEqual(t, o.CodeLeakedCall, replyTo(t, saying(text), asking("x", nil)).Defect, text)
	}
	assert.Contains(t, replyTo(t, saying("[TOOL_CALLS][{"), asking("x", lookup)).Advice, "--tool-call-parser mistral")
}

func TestDiscussedMarkupIsAnAnswer(t *testing.T) {
	for _, text := range discussions {
		reply := replyTo(t, saying(text), asking("x", lookup))
		assert.Empty(t, reply.Defect, text)
		assert.Equal(t, text, reply.Content)
	}
}

func TestDefects(t *testing.T) {
	const atCap = `data: {"usage":{"prompt_tokens":5,"completion_tokens":16}}` + "\n\n"
	thinking := func(text string) string { return deltas(`{"reasoning":` + string(o.JSON(text)) + `}`) }
	for name, c := range map[string]struct {
		body string
		want o.Code
	}{
		"length":                 {deltas(`{"content":"half"}`) + finish("length"), o.CodeTruncated},
		"open arguments":         {deltas(piece(i0, "rig__lookup", `{"path":"/rep`)) + finish("tool_calls"), o.CodeTruncated},
		"closed at the cap":      {deltas(piece(i0, "rig__lookup", `{"path":"/rep"}`)) + finish("tool_calls") + atCap, o.CodeTruncated},
		"bad arguments":          {deltas(piece(i0, "rig__lookup", `{"q":"a "b""}`)) + finish("tool_calls"), ""},
		"call under stop":        {deltas(piece(i0, "rig__lookup", k1)) + finish("stop"), ""},
		"only reasoning":         {thinking("hm") + saying(" \n"), o.CodeNoAnswer},
		"unclosed thinking":      {saying("<think>hm"), o.CodeNoAnswer},
		"call in reasoning":      {thinking(leaks[0]) + saying("Let me look."), o.CodeLeakedCall},
		"call drafted and left":  {thinking(leaks[0]+"\nNo, I know it.") + saying("4"), ""},
		"calls promised, absent": {finish("tool_calls"), o.CodeLeakedCall},
	} {
		q := asking("x", lookup)
		q.Extra = map[string]json.RawMessage{"max_tokens": json.RawMessage("16")}
		reply := replyTo(t, c.body, q)
		assert.Equal(t, c.want, reply.Defect, name)
		assert.False(t, c.want != "" && len(reply.Calls) > 0, name)
	}
}

func TestServersOwnParseFailureIsADefect(t *testing.T) {
	f := replying(t, 500, `{"error":{"message":"Failed to parse tool call arguments as JSON"}}`)
	reply, err := router(t, f.route()).Chat(t.Context(), asking("x", lookup))
	require.NoError(t, err)
	require.Equal(t, o.CodeLeakedCall, reply.Defect)
}

func TestThinkingLeavesTheContent(t *testing.T) {
	for _, text := range []string{"<think>\nhm\n</think>\n\nanswer", "hm\n</think>\n\nanswer", "[THINK]hm[/THINK]answer"} {
		reply := replyTo(t, saying(text), asking("x", nil))
		assert.Equal(t, [2]string{"hm", "answer"}, [2]string{reply.Reasoning, reply.Content}, text)
	}
}

func TestAbsentUsageIsEstimated(t *testing.T) {
	usage := replyTo(t, saying(strings.Repeat("word ", 100)), asking(strings.Repeat("word ", 1000), nil)).Usage
	assert.InDelta(t, 1300, usage.InputTokens, 400)
	assert.InDelta(t, 130, usage.OutputTokens, 40)
}

func TestFunctionNames(t *testing.T) {
	long := strings.Repeat("x", 70)
	qualified := []string{"git/git_log", "a/b__c", "a__b/c", "a_/b", "a/_b", "a.b/c", "a_b/c", "é/a.b", long + "/log", "a/" + long, "a/" + long + "y"}
	var names []string
	for _, tool := range qualified {
		names = append(names, FunctionName(tool))
	}
	require.Equal(t, "git__git_log", names[0])
	require.True(t, strings.HasSuffix(names[8], "__log"))
	seen := map[string]bool{}
	for _, name := range names {
		require.Regexp(t, `^[A-Za-z0-9_-]{1,64}$`, name)
		require.False(t, seen[name], name)
		seen[name] = true
	}
}
