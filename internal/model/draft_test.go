package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

// picky answers 400 with whatever objection returns, and "ok" when that is empty.
func picky(t *testing.T, objection func(body gjson.Result) string) *fake {
	return newFake(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
		if message := objection(body); strings.HasPrefix(message, "{") {
			http.Error(w, message, http.StatusBadRequest)
		} else if message != "" {
			refuse(w, http.StatusBadRequest, message)
		} else {
			_, _ = io.WriteString(w, saying("ok"))
		}
	})
}

func addTurn(c *Conversation, results ...Message) {
	turn := Message{Role: RoleAssistant}
	for i := range results {
		results[i].Role, results[i].CallID = RoleTool, fmt.Sprintf("c%d", len(c.entries)+i)
		turn.Calls = append(turn.Calls, Call{results[i].CallID, "rig__lookup", "{}"})
	}
	c.Append(turn)
	for _, result := range results {
		c.Append(result)
	}
}

func mustChat(t *testing.T, r *Router, q Request) {
	t.Helper()
	reply, err := r.Chat(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, "ok", reply.Content)
}

func TestFieldsAndHeaders(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, r *http.Request, _ gjson.Result) {
		assert.Equal(t, "background_ingestion", r.Header.Get("x-resource-priority"))
		assert.Equal(t, "t", r.Header.Get("x-team"))
		assert.Equal(t, "api-version=1", r.URL.RawQuery)
		assert.NotContains(t, r.Header, "Idempotency-Key")
		_, _ = io.WriteString(w, saying("ok"))
	})
	route := config.Route{BaseURL: f.url + "?api-version=1", Model: "m", Headers: map[string]string{"X-Team": "t"}}
	require.NoError(t, json.Unmarshal([]byte(`{"temperature":0.2,"tool_choice":"auto","stream_options":null}`), &route.ExtraBody))
	q := asking("x", lookup)
	q.Priority, q.ReasoningEffort = o.PriorityBackground, "low"
	q.Extra = map[string]json.RawMessage{"temperature": []byte("1"), "top_p": []byte("0.5")}
	mustChat(t, router(t, route), q)
	route.SendPriority, q.Format = true, []byte(`{"type":"object"}`)
	mustChat(t, router(t, route), q)

	const fields = `[temperature,top_p,reasoning_effort,stream_options,tool_choice,tools.#,priority,response_format.json_schema.schema]`
	assert.Equal(t, `[0.2,0.5,"low","auto",1]`, f.seen()[0].Get(fields).Raw)
	assert.Equal(t, `[0.2,0.5,"low",3,{"type":"object"}]`, f.seen()[1].Get(fields).Raw)
}

func TestRefusedFieldsAreLeftOut(t *testing.T) {
	f := picky(t, func(body gjson.Result) string {
		for _, path := range []string{"stream_options", "priority", "messages.2.reasoning_content"} {
			if body.Get(path).Exists() {
				return "Unrecognized request argument: " + path
			}
		}
		return ""
	})
	route := f.route()
	route.SendPriority = true
	r, q := router(t, route), asking("x", lookup)
	q.Conversation.Append(Message{Role: RoleAssistant, Reasoning: "hm", Calls: []Call{{"a", "f", "{}"}}})
	mustChat(t, r, q)
	require.Len(t, f.seen(), 4)
	mustChat(t, r, q)
	require.Len(t, f.seen(), 5, "the route remembers")
}

func TestARefusedTemperatureIsLeftOutUnlessTheRouteSetsIt(t *testing.T) {
	f := picky(t, func(body gjson.Result) string {
		if body.Get("temperature").Exists() {
			return "Unsupported value: 'temperature'"
		}
		return ""
	})
	route, q := f.route(), asking("x", nil)
	q.Extra = map[string]json.RawMessage{"temperature": []byte("0.2")}
	mustChat(t, router(t, route), q)
	route.ExtraBody = q.Extra
	_, err := router(t, route).Chat(t.Context(), q)
	assert.ErrorContains(t, err, "temperature")
}

func TestTemplateThatWantsAlternatingRoles(t *testing.T) {
	for _, says := range []string{"Conversation roles must alternate user/assistant/user/assistant/...", "System role not supported"} {
		f := picky(t, func(body gjson.Result) string {
			if body.Get("messages.#.role").Raw != `["user","assistant","user"]` {
				return says
			}
			return ""
		})
		q := asking("task", nil)
		q.Conversation.Append(Message{Role: RoleUser, Content: "more"})
		q.Conversation.Append(Message{Role: RoleAssistant, Content: "a"})
		q.Conversation.Append(Message{Role: RoleUser, Content: "last"})
		mustChat(t, router(t, f.route()), q)
		require.Equal(t, "system\n\ntask\n\nmore", f.seen()[1].Get("messages.0.content").Str)
	}
}

func TestSchemasAreSimplifiedAfterAGrammarError(t *testing.T) {
	const schema = `{"type":"object","required":["z"],"properties":{"z":{"type":["null","string"],"maxLength":100000},` +
		`"pattern":{"type":"object","properties":{"in":{"anyOf":[{"type":"string","pattern":"\\d"},{"const":9007199254740993}]}}}}}`
	for refused, want := range map[string]string{
		"maxLength": `{"type":"object","required":["z"],"properties":{"z":{"type":["null","string"]},` +
			`"pattern":{"type":"object","properties":{"in":{"anyOf":[{"type":"string"},{"const":9007199254740993}]}}}}}`,
		"anyOf": `{"type":"object","required":["z"],"properties":{"z":{"type":"string"},"pattern":{"type":"object"}}}`,
	} {
		f := picky(t, func(body gjson.Result) string {
			if strings.Contains(body.Raw, refused) {
				return "Failed to initialize samplers: failed to parse grammar"
			}
			return ""
		})
		mustChat(t, router(t, f.route()), asking("x", []Tool{{Name: "f", Schema: []byte(schema)}}))
		seen := f.seen()
		assert.Equal(t, schema, seen[0].Get("tools.0.function.parameters").Raw)
		assert.Equal(t, want, seen[len(seen)-1].Get("tools.0.function.parameters").Raw)
	}

	f := picky(t, func(body gjson.Result) string {
		if body.Get("response_format").Exists() {
			return "This response_format type is unavailable"
		}
		return ""
	})
	q := asking("x", nil)
	q.Format = []byte(schema)
	mustChat(t, router(t, f.route()), q)
}

func TestGrammarThatFailsOnlyInTheReply(t *testing.T) {
	f := newFake(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
		if strings.Contains(body.Raw, "maxLength") {
			_, _ = io.WriteString(w, `data: {"error":{"code":500,"message":"Failed to parse input at pos 0: word"}}`+"\n\n")
			return
		}
		_, _ = io.WriteString(w, saying("ok"))
	})
	q := asking("x", nil)
	q.Format = []byte(`{"type":"string","maxLength":100000}`)
	mustChat(t, router(t, f.route()), q)
	require.Equal(t, `{"type":"string"}`, f.seen()[1].Get("response_format.json_schema.schema").Raw)
}

func TestImages(t *testing.T) {
	f := picky(t, func(body gjson.Result) string {
		if body.Get("model").Str == "blind" && strings.Contains(body.Raw, "image_url") {
			return "blind is not a multimodal model"
		}
		return ""
	})
	last := func(model string, vision bool) gjson.Result {
		q := asking("x", lookup)
		addTurn(q.Conversation, Message{Images: []Image{{"image/png", []byte("png")}}}, Message{Content: "text"})
		mustChat(t, router(t, config.Route{BaseURL: f.url, Model: model, Vision: vision}), q)
		return f.seen()[len(f.seen())-1]
	}
	body := last("m", true)
	assert.Equal(t, `["system","user","assistant","tool","tool","user"]`, body.Get("messages.#.role").Raw)
	assert.Equal(t, "data:image/png;base64,cG5n", body.Get("messages.5.content.1.image_url.url").Str)
	for _, body := range []gjson.Result{last("m", false), last("blind", true)} {
		assert.Contains(t, body.Get("messages.3.content").Str, "[Image (image/png, 3 bytes): not shown")
		assert.NotContains(t, body.Raw, "cG5n")
	}
}

func TestOldResultsGiveWay(t *testing.T) {
	f := picky(t, func(gjson.Result) string { return "" })
	route := f.route()
	route.ContextWindow = 8192
	r, q := router(t, route), asking("the task", lookup)
	for range 30 {
		addTurn(q.Conversation, Message{Content: strings.Repeat("x", 1500)})
		mustChat(t, r, q)
	}
	moves, previous := 0, ""
	for turn, body := range f.seen() {
		require.Less(t, len(body.Raw)/4, 8192)
		require.Equal(t, int64(4+2*turn), body.Get("messages.#").Int())
		require.Len(t, body.Get("messages|@reverse|0.content").Str, 1500)
		messages := strings.TrimSuffix(body.Get("messages").Raw, "]")
		if !strings.HasPrefix(messages, previous) {
			moves++
		}
		previous = messages
	}
	require.Contains(t, previous, fmt.Sprintf(removedResult, ""))
	require.Contains(t, previous, "the task")
	require.LessOrEqual(t, moves, 7, "the prefix holds still between removals")

	addTurn(q.Conversation, Message{Content: strings.Repeat("é", 100_000) + "the end"}, Message{Content: "small"})
	mustChat(t, r, q)
	body := f.seen()[30]
	require.Less(t, len(body.Raw)/4, 8192)
	require.Regexp(t, `^é+\n\[\d+ bytes were cut here.*\né+the end$`, body.Get("messages|@reverse|1.content").Str)
	require.Equal(t, "small", body.Get("messages|@reverse|0.content").Str)
}

func TestOverflowIsNeverResent(t *testing.T) {
	for _, c := range []struct {
		says  string // %d is the prompt's tokens
		names bool
	}{
		{"This model's maximum context length is 8192 tokens. However, you requested 99999 tokens (%d in the messages, 7000 in the completion).", true},
		{"This model's maximum context length is 8192 tokens. However, your request has %d input tokens.", true},
		{"The decoder prompt (length %d) is longer than the maximum model length of 8192.", true},
		{"max_tokens=%d cannot be greater than max_model_len=max_total_tokens=8192.", true},
		{`{"error":{"message":"too long","type":"exceed_context_size_error","n_prompt_tokens":%d,"n_ctx":8192}}`, true},
		{"request %d: context_length_exceeded", false},
	} {
		t.Run(c.says, func(t *testing.T) {
			f := picky(t, func(body gjson.Result) string {
				if tokens := len(body.Raw) / 2; tokens+int(body.Get("max_tokens").Int()) > 8192 {
					return fmt.Sprintf(c.says, tokens)
				}
				return ""
			})
			route := f.route()
			route.ExtraBody = map[string]json.RawMessage{"max_tokens": []byte("8192")}
			mustChat(t, router(t, route), asking("small", nil))

			q := asking("long", lookup)
			for range 10 {
				addTurn(q.Conversation, Message{Content: strings.Repeat("x", 3000)})
			}
			mustChat(t, router(t, route), q)

			_, err := router(t, route).Chat(t.Context(), asking(strings.Repeat("x", 20_000), nil))
			require.Equal(t, o.CodeContextOverflow, o.CodeOf(err))
			require.False(t, failure(t, err).Transient)
			require.Equal(t, c.names, strings.Contains(err.Error(), "window of 8192 tokens"), err)

			sent := map[string]bool{}
			for _, body := range f.seen() {
				require.False(t, sent[body.Raw])
				sent[body.Raw] = true
			}
		})
	}
}
