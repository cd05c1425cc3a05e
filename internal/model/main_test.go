package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var lookup = []Tool{{Name: "rig__lookup", Schema: json.RawMessage(`{"type":"object","properties":{"key":{"type":"string"}}}`)}}

func serve(t testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func routerOf(t testing.TB, routes map[string]config.Route) *Router {
	r, err := NewRouter(routes)
	require.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

func router(t testing.TB, c config.Route) *Router {
	return routerOf(t, map[string]config.Route{config.DefaultRoute: c})
}

func asking(task string, tools []Tool) Request {
	c := NewConversation("system", tools)
	c.Append(Message{Role: RoleUser, Content: task})
	return Request{Conversation: c}
}

// fake is a model server that lists no models and answers chat requests with a function.
type fake struct {
	url    string
	mu     sync.Mutex
	bodies []gjson.Result
}

func newFake(t testing.TB, answer func(w http.ResponseWriter, r *http.Request, body gjson.Result)) *fake {
	f, mux := &fake{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		if !json.Valid(data) {
			t.Errorf("the request is not JSON: %s", data)
		}
		f.mu.Lock()
		f.bodies = append(f.bodies, gjson.ParseBytes(data))
		f.mu.Unlock()
		answer(w, r, gjson.ParseBytes(data))
	})
	f.url = serve(t, mux)
	return f
}

func (f *fake) route() config.Route { return config.Route{BaseURL: f.url, Model: "m"} }

func (f *fake) seen() []gjson.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.bodies
}

func replying(t testing.TB, status int, body string) *fake {
	return newFake(t, func(w http.ResponseWriter, _ *http.Request, _ gjson.Result) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%s}}`, o.JSON(message))
}

// deltas renders each delta as an event.
func deltas(list ...string) string {
	var out strings.Builder
	for _, d := range list {
		fmt.Fprintf(&out, "data: {\"choices\":[{\"index\":0,\"delta\":%s}]}\n\n", d)
	}
	return out.String()
}

func finish(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\n"
}

const done = "data: [DONE]\n\n"

func saying(text string) string {
	return deltas(`{"content":`+string(o.JSON(text))+`}`) + finish("stop") + done
}

func failure(t *testing.T, err error) *Error {
	t.Helper()
	var e *Error
	require.ErrorAs(t, err, &e)
	return e
}

func TestTurnsShareTheirPrefix(t *testing.T) {
	server := rig.New(rig.Options{Bodies: true})
	r := router(t, config.Route{BaseURL: serve(t, server), ExtraBody: map[string]json.RawMessage{"seed": json.RawMessage("9007199254740993")}})
	call := rig.Calling("lookup", `{"key":9007199254740993}`)
	call.Reasoning = "hm"
	q := asking(rig.Token(call, rig.Turn{Text: "a <b> é"}), append([]Tool{{Name: "zz"}}, lookup...))

	reply, err := r.Chat(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, []Call{{reply.Calls[0].ID, "rig__lookup", `{"key":9007199254740993}`}}, reply.Calls)
	require.Equal(t, "hm", reply.Reasoning)
	q.Conversation.Append(Message{Role: RoleAssistant, Reasoning: "hm", Calls: []Call{{"a", "made up", `{"q":"a "b""}`}}})
	q.Conversation.Append(Message{Role: RoleTool, CallID: "a"})
	q.Conversation.Append(Message{Role: "system", Content: "late"})
	reply, err = r.Chat(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, "a <b> é", reply.Content)

	log := server.Log().Model
	require.Equal(t, int64(len(log[1].Body)/4+1), reply.Usage.InputTokens)
	prefix, _, _ := strings.Cut(string(log[0].Body), `],"seed":9007199254740993`)
	require.True(t, strings.HasPrefix(string(log[1].Body), prefix))
	require.Equal(t, []string{"rig__lookup", "zz"}, log[1].Tools)
	second := gjson.ParseBytes(log[1].Body)
	require.Equal(t, "rig", second.Get("model").Str)
	require.Equal(t, "hm", second.Get("messages.2.reasoning_content").Str)
	require.Equal(t, `{"name":"made_up","arguments":"{}"}`, second.Get("messages.2.tool_calls.0.function").Raw)
	require.Equal(t, `{"type":"object","properties":{}}`, second.Get("tools.1.function.parameters").Raw)
}
