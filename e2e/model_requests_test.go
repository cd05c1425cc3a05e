package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// lookups is a script that fetches n different results of a size, one a turn.
func lookups(n, size int) []rig.Turn {
	return []rig.Turn{{Calls: rig.Calling("lookup", fmt.Sprintf(`{"key":"$n","bytes":%d}`, size)).Calls, Repeat: n}}
}

// extends reports whether a request begins with the bytes of another, up to the end of that one's messages.
func (x *chatExchange) extends(earlier *chatExchange) bool {
	messages := earlier.body.Get("messages")
	return strings.HasPrefix(x.body.Raw, earlier.body.Raw[:messages.Index+len(messages.Raw)-1])
}

func TestWhatModelRequestsHold(t *testing.T) {
	const schema = "output: {type: object, required: [n], properties: {n: {type: integer}}}"
	prepare := func(h *home) *home {
		h = h.with("OPENAI_API_KEY=from-the-environment")
		h.ok("ingest", strings.TrimSuffix(h.write("counting/SKILL.md", "---\nname: counting\ndescription: Counts.\n---\nCount on your fingers."), "/SKILL.md"))
		return h
	}
	runModelFaults(t, prepare, map[string]modelFault{
		"one system message, first": {
			step:  "skill: counting, tools: [$SERVER/echo], " + schema,
			turns: []rig.Turn{rig.Calling("echo", "{}"), {Text: "seven"}, {Text: `{"n":7}`}},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, `{"n":7}`)
				for _, x := range r.asked() {
					assert.Len(t, x.messages("system"), 1)
					assert.Regexp(t, `(?s)fingers.*"integer"`, x.body.Get("messages.0.content").Str)
				}
			},
		},
		"no tools, no tool fields": {
			route: "extra_body: {tool_choice: auto, parallel_tool_calls: true}", step: "max_turns: 1",
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				assert.Equal(t, "[]", r.asked()[0].body.Get("[tools,tool_choice,parallel_tool_calls]").Raw)
			},
		},
		"a response format never hides the tools": { // under one, the rig calls no tool
			step:  "tools: [$SERVER/note], " + schema,
			turns: []rig.Turn{rig.Calling("note", "{}"), {Text: "It is seven."}, {Text: `{"n":7}`}},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, `{"n":7}`)
				assert.Equal(t, []string{"note {}"}, r.executed())
				assert.Equal(t, "json_schema", r.asked()[2].body.Get("response_format.type").Str)
			},
		},
		"a server without response formats": {
			step: schema, turns: []rig.Turn{{Text: "```json\n{\"n\": 7}\n```"}},
			serve: func(x *chatExchange) {
				if x.body.Get("response_format").Exists() {
					x.refuse(http.StatusBadRequest, "unknown field")
				}
			},
			check: func(t *testing.T, r *faultRun) { r.completed(t, `{"n":7}`) },
		},
		"turns share their prefix": {
			step: "tools: [$SERVER/note, $SERVER/lookup, $SERVER/echo]", turns: lookups(5, 3000),
			check: func(t *testing.T, r *faultRun) {
				asked := r.asked()
				require.Len(t, asked, 6)
				assert.True(t, slices.IsSorted(r.rig.Log().Model[0].Tools))
				for _, x := range asked[1:] {
					assert.True(t, x.extends(asked[x.n-1]), "request %d", x.n)
				}
			},
		},
		"extra fields, the route's key, reasoning and usage": {
			route: "api_key: own-key, extra_body: {seed: 9007199254740993, chat_template_kwargs: {enable_thinking: true}}",
			turns: []rig.Turn{{Reasoning: "first look", Calls: rig.Calling("echo", "{}").Calls}, {Reasoning: "now answer", Text: "done"}},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				var tokens int64
				for _, x := range r.asked() {
					assert.Equal(t, "Bearer own-key", x.request.Header.Get("Authorization"))
					assert.Equal(t, `[9007199254740993,true]`, x.body.Get("[seed,chat_template_kwargs.enable_thinking]").Raw)
					tokens += int64(len(x.body.Raw)/4 + 1) // as the rig counts
				}
				assert.Equal(t, tokens, r.Usage.InputTokens)
				assert.Positive(t, r.Usage.OutputTokens)
				assert.Equal(t, "first look", r.asked()[1].messages("assistant")[0].Get("reasoning").Str)
				assert.Contains(t, r.home.ok("transcript", string(r.RunID)), "now answer")
			},
		},
		"a route without a key sends none": {
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				assert.Empty(t, r.asked()[0].request.Header.Values("Authorization"))
			},
		},
	})
}

func TestContextWindow(t *testing.T) {
	const window = 8192
	overflows := func(x *chatExchange) bool { return len(x.body.Raw)/4+int(x.body.Get("max_tokens").Int()) > window }
	refusing := func(message string) func(*chatExchange) {
		return func(x *chatExchange) {
			if overflows(x) {
				x.refuse(http.StatusBadRequest, message)
			}
		}
	}
	vLLM := refusing("This model's maximum context length is 8192 tokens. However, you requested more.")
	fits := func(refusals bool) func(*testing.T, *faultRun) {
		return func(t *testing.T, r *faultRun) {
			r.completed(t, "done")
			asked, seen, broken := r.asked(), map[string]bool{}, 0
			for _, x := range asked {
				assert.False(t, seen[x.body.Raw], "request %d was sent before", x.n)
				seen[x.body.Raw] = true
				assert.Equal(t, x.body.Get("messages.#.tool_calls.0.id").Raw, x.body.Get("messages.#.tool_call_id").Raw, "calls and results pair up")
				if x.n > 0 && !x.extends(asked[x.n-1]) {
					broken++
				}
			}
			assert.Equal(t, refusals, slices.ContainsFunc(asked, overflows))
			assert.Less(t, broken, 10, "results give way in batches, so that most prefixes hold")
			assert.Len(t, r.executed(), 20)
			assert.Regexp(t, `removed to fit.*read_result with {"call_id":"call00000"`, r.results()[0])
			assert.Len(t, r.results()[19], 2000)
		}
	}
	readOn := regexp.MustCompile(`\n\n\[Cut at .* call read_result with (\{.*\})\.\]$`)
	var long strings.Builder
	for i := range 9000 {
		fmt.Fprintf(&long, "é%d ", i)
	}
	large := string(ontology.JSON(map[string]string{"text": long.String()}))

	runModelFaults(t, nil, map[string]modelFault{
		"from the config":                   {route: "context_window: 8192", turns: lookups(20, 2000), serve: vLLM, check: fits(false)},
		"from the server's list":            {listing: `{"data":[{"id":"rig","max_model_len":8192}]}`, turns: lookups(20, 2000), serve: vLLM, check: fits(false)},
		"from a refusal":                    {route: "extra_body: {max_tokens: 2000}", turns: lookups(20, 2000), serve: vLLM, check: fits(true)},
		"from a refusal that names no size": {turns: lookups(20, 2000), serve: refusing("prompt is too long"), check: fits(true)},
		"max_tokens alone is too large": {
			route: "extra_body: {max_tokens: 9000}", serve: vLLM,
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				assert.Len(t, r.asked(), 2)
			},
		},
		"nothing can give way": {
			serve: func(x *chatExchange) {
				x.refuse(http.StatusBadRequest, "This model's maximum context length is 256 tokens.")
			},
			check: func(t *testing.T, r *faultRun) {
				r.failed(t, ontology.CodeContextOverflow, "256")
				assert.Len(t, r.asked(), 1)
			},
		},
		"a large result is read page by page": {
			serve: func(x *chatExchange) {
				if x.turn == 0 {
					x.reply("tool_calls", callDelta(`"index":0`, "$echo", large))
				} else if next := readOn.FindStringSubmatch(x.results()[x.turn-1]); next != nil {
					x.reply("tool_calls", callDelta(`"index":0`, "read_result", next[1]))
				}
			},
			check: func(t *testing.T, r *faultRun) {
				r.completed(t, "done")
				pages := r.results()
				require.Greater(t, len(pages), 1)
				for i := range pages {
					pages[i] = readOn.ReplaceAllString(pages[i], "")
				}
				assert.True(t, strings.Join(pages, "") == large, "the pages are the result")
				assert.Len(t, r.executed(), 1)
				assert.True(t, r.asked()[len(pages)].extends(r.asked()[0]), "paging keeps the prefix")
			},
		},
	})
}
