package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// modelFault is one way in which a model server misbehaves, and what a run of one agent step must make of it.
type modelFault struct {
	// route and step are further keys of each, as flow YAML. Unless step is set, it names all of the rig's tools.
	route, step string
	// spare adds a second route to the same server, under /spare, as the first one's fallback.
	spare bool
	// turns is the script that the rig plays.
	turns []rig.Turn
	// listing replaces the rig's list of models.
	listing string
	// serve sees each chat request first. The rig answers those to which it writes nothing.
	serve func(*chatExchange)
	// during runs before the run is awaited.
	during func(*testing.T, *faultRun)
	check  func(*testing.T, *faultRun)
}

// faultRun is a fault's own model and tool server, and the run on them.
type faultRun struct {
	*ontology.Envelope
	home  *home
	fault modelFault
	rig   *rig.Rig

	mu       sync.Mutex
	requests []*chatExchange
}

// chatExchange is one chat request, and the means to answer it.
type chatExchange struct {
	// n numbers the run's requests from 0, and turn counts the replies in this one.
	n, turn int
	at      time.Time
	body    gjson.Result
	request *http.Request

	w        http.ResponseWriter
	answered bool
}

// runModelFaults starts a run for every fault on one engine, and then checks each.
func runModelFaults(t *testing.T, prepare func(*home) *home, faults map[string]modelFault) {
	t.Parallel()
	names := slices.Sorted(maps.Keys(faults))
	runs := make([]*faultRun, len(names))
	var models, servers, policy string
	for i, name := range names {
		fault := faults[name]
		runs[i] = &faultRun{fault: fault, rig: rig.New(rig.Options{})}
		server := httptest.NewServer(runs[i])
		t.Cleanup(server.Close) // after the engine has gone
		if fault.spare {
			models += fmt.Sprintf("  spare%d: {base_url: '%s/spare/v1', api_key: spare-key}\n", i, server.URL)
			fault.route = fmt.Sprintf("fallback: spare%d, %s", i, fault.route)
		}
		models += fmt.Sprintf("  m%d: {base_url: '%s/v1', %s}\n", i, server.URL, fault.route)
		servers += fmt.Sprintf("  s%d: {url: '%s/mcp'}\n", i, server.URL)
		policy += fmt.Sprintf("  - {tools: s%d/*, tier: auto}\n", i)
	}
	h := newHome(t, "models:\n"+models+"mcpServers:\n"+servers+"policy:\n"+policy)
	if prepare != nil {
		h = prepare(h)
	}
	ingest := []string{"ingest"}
	for i, r := range runs {
		keys := strings.ReplaceAll(cmp.Or(r.fault.step, "tools: [$SERVER/*]"), "$SERVER", fmt.Sprint("s", i))
		ingest = append(ingest, h.write(fmt.Sprintf("w%d.yaml", i),
			fmt.Sprintf("name: w%d\nsteps:\n  - {id: only, model: m%d, task: 'Do it. %s', %s}", i, i, rig.Token(r.fault.turns...), keys)))
	}
	h.ok(ingest...)
	for i, r := range runs {
		var err error
		r.Envelope, err = h.api().Start(t.Context(), ontology.RunRequest{Workflow: fmt.Sprint("w", i), Capture: true})
		require.NoError(t, err, names[i])
	}
	for i, r := range runs {
		t.Run(names[i], func(t *testing.T) {
			if r.home = h.in(t); r.fault.during != nil {
				r.fault.during(t, r)
			}
			r.Envelope = r.home.wait(r.RunID)
			r.fault.check(t, r)
		})
	}
}

func (r *faultRun) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	path := strings.TrimPrefix(request.URL.Path, "/spare")
	if path == "/v1/models" && r.fault.listing != "" {
		fmt.Fprint(w, r.fault.listing)
		return
	}
	body, _ := io.ReadAll(request.Body) // the rig refuses half a body
	if path == "/v1/chat/completions" {
		x := &chatExchange{at: time.Now(), body: gjson.ParseBytes(body), request: request, w: w}
		x.turn = len(x.messages("assistant"))
		r.mu.Lock()
		x.n, r.requests = len(r.requests), append(r.requests, x)
		r.mu.Unlock()
		if r.fault.serve != nil {
			r.fault.serve(x)
		}
		if x.answered {
			return
		}
	}
	request = request.Clone(request.Context())
	request.URL.Path, request.Body = path, io.NopCloser(bytes.NewReader(body))
	r.rig.ServeHTTP(w, request)
}

func (r *faultRun) asked() []*chatExchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// results returns the tool results that the last request held.
func (r *faultRun) results() []string {
	asked := r.asked()
	return asked[len(asked)-1].results()
}

// executed lists the calls that reached the tool server, as "TOOL ARGUMENTS".
func (r *faultRun) executed() (calls []string) {
	for _, call := range r.rig.Log().Tools {
		calls = append(calls, call.Name+" "+string(call.Args))
	}
	return calls
}

func (r *faultRun) completed(t *testing.T, output string) {
	t.Helper()
	require.Nil(t, r.Error)
	require.Equal(t, ontology.Completed, r.Status)
	require.Equal(t, output, r.Output)
}

func (r *faultRun) failed(t *testing.T, code ontology.Code, words ...string) {
	t.Helper()
	require.Equal(t, ontology.Failed, r.Status, r.Output)
	require.Equal(t, code, r.Error.Code, r.Error.Message)
	require.Empty(t, r.Output)
	for _, word := range words {
		require.Contains(t, r.Error.Message, word)
	}
}

func (x *chatExchange) messages(role string) []gjson.Result {
	return x.body.Get(`messages.#(role=="` + role + `")#`).Array()
}

func (x *chatExchange) results() (texts []string) {
	for _, message := range x.messages("tool") {
		texts = append(texts, message.Get("content").Str)
	}
	return texts
}

// send writes part of a response. In it, $ and a tool's name stand for the name under which that tool is offered.
func (x *chatExchange) send(text string) {
	for _, name := range x.body.Get("tools.#.function.name").Array() {
		text = strings.ReplaceAll(text, "$"+name.Str[strings.LastIndex(name.Str, "_")+1:], name.Str)
	}
	x.answered = true
	fmt.Fprint(x.w, text)
	x.w.(http.Flusher).Flush()
}

// deltas streams these deltas, and leaves the reply open.
func (x *chatExchange) deltas(deltas ...string) {
	for _, delta := range deltas {
		x.send(`data: {"choices":[{"index":0,"delta":` + delta + "}]}\n\n")
	}
}

// reply streams a whole reply.
func (x *chatExchange) reply(finish string, deltas ...string) {
	x.deltas(deltas...)
	x.send(`data: {"choices":[{"index":0,"delta":{},"finish_reason":"` + finish + "\"}]}\n\ndata: [DONE]\n\n")
}

func (x *chatExchange) refuse(status int, message string) {
	x.w.WriteHeader(status)
	x.send(`{"error":{"message":` + string(ontology.JSON(message)) + `}}`)
}

// callDelta is a delta with one fragment of a tool call. header holds its index and its id, if it has them.
func callDelta(header, name, arguments string) string {
	if header != "" {
		header += ","
	}
	return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%s}}]}`, header, name, ontology.JSON(arguments))
}

// onFirstRequest leaves all later requests to the rig.
func onFirstRequest(serve func(*chatExchange)) func(*chatExchange) {
	return func(x *chatExchange) {
		if x.n == 0 {
			serve(x)
		}
	}
}
