package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

func mcpServersConfig(servers map[string]config.Server) string {
	return "mcpServers: " + string(ontology.JSON(servers)) + "\n"
}

// callsTool runs a workflow of one tool step.
func (h *home) callsTool(tool, args string) *ontology.Envelope {
	h.t.Helper()
	return h.run(fmt.Sprintf("name: direct\nsteps: [{id: only, tool: %s, args: %s}]", tool, args))
}

// plays runs one agent step on a script, and returns the last request that the model got, too. keys are the step's, as flow YAML.
func (h *home) plays(keys string, turns ...rig.Turn) (*ontology.Envelope, gjson.Result) {
	h.t.Helper()
	token := rig.Token(turns...)
	run := h.run(fmt.Sprintf("name: agent\nsteps: [{id: only, task: '%s', %s}]", token, keys))
	for _, request := range slices.Backward(h.rig.Log().Model) {
		if request.Token == token {
			return run, gjson.ParseBytes(request.Body)
		}
	}
	require.FailNow(h.t, "the model was not asked", "%+v", run.Error)
	return nil, gjson.Result{}
}

func TestMisbehavingMCPServers(t *testing.T) {
	t.Parallel()
	hosts := map[string]*toolstest.Host{}
	servers := map[string]config.Server{}
	for _, name := range []string{"restarts", "silent", "one", "two", "plain", "guarded", "down", "changes"} {
		hosts[name] = toolstest.NewHost(t)
		servers[name] = hosts[name].Settings()
	}
	child := toolstest.NewLedger(t)
	servers["child"], servers["guarded"] = child.Stdio(), hosts["guarded"].Protect()
	servers["silent"] = config.Server{URL: servers["silent"].URL, Timeout: ontology.Duration(time.Second)}
	servers["sse"] = config.Server{URL: hosts["plain"].URL + "/sse", Type: "sse"}
	strict := &faultRun{rig: rig.New(rig.Options{}), fault: modelFault{serve: func(x *chatExchange) {
		if tools := x.body.Get("tools").Raw; strings.Contains(tools, "maxLength") || strings.Contains(tools, "pattern") {
			x.refuse(http.StatusBadRequest, "Failed to initialize samplers: failed to parse grammar")
		}
	}}}
	strictServer := httptest.NewServer(strict)
	t.Cleanup(strictServer.Close)
	home := newHome(t, mcpServersConfig(servers)+`
models:
  default: {base_url: $RIG/v1}
  sighted: {base_url: $RIG/v1, vision: true}
  strict: {base_url: `+strictServer.URL+`/v1}
policy:
  - {tools: two/search, tier: forbidden}
  - {tools: [restarts/*, silent/*, child/*, guarded/*, down/*, changes/change], tier: auto}`)

	t.Run("a forgotten session", func(t *testing.T) {
		h, host := home.in(t), hosts["restarts"]
		require.Nil(t, h.callsTool("restarts/write", "{n: 1}").Error)
		host.Restart()
		assert.Equal(t, `{"n":2}`, h.callsTool("restarts/write", "{n: 2}").Output)
		assert.Equal(t, []string{`{"n":1}`, `{"n":2}`}, host.Events("write"))
		assert.Equal(t, 2, host.Count("initialize"))
	})

	t.Run("a write with no answer is unknown", func(t *testing.T) {
		for tool, ledger := range map[string]toolstest.Ledger{"child/die": child, "silent/hang": hosts["silent"].Ledger} {
			run := home.in(t).callsTool(tool, "{}")
			require.Equal(t, ontology.Waiting, run.Status)
			assert.Equal(t, ontology.RequestUnknown, run.ApprovalRequest.Kind)
			assert.LessOrEqual(t, ledger.Count(tool[strings.Index(tool, "/")+1:]), 1)
		}
		assert.Equal(t, 1, child.Count("die"))
	})

	t.Run("a read with no answer is sent again", func(t *testing.T) {
		assert.Equal(t, "survived", home.in(t).callsTool("child/die_once", "{}").Output)
		assert.Equal(t, 2, child.Count("die_once"))
	})

	t.Run("two servers with one tool name", func(t *testing.T) {
		calls := []rig.Call{{Name: "one__search"}, {Name: "two__search"}, {Name: "plain__search"}, {Name: "functions.search"}}
		run, request := home.in(t).plays("tools: [one/search, plain/search]", rig.Turn{Calls: calls})
		require.Nil(t, run.Error)
		results := request.Get(`messages.#(role=="tool")#.content`).Array()
		assert.Equal(t, string(hosts["one"].Ledger), results[0].Str)
		assert.Equal(t, string(hosts["plain"].Ledger), results[2].Str)
		assert.Contains(t, results[1].Str, "no tool named")
		assert.Contains(t, results[3].Str, "no tool named")
		assert.Equal(t, ontology.CodeForbidden, home.in(t).callsTool("two/search", "{}").Error.Code)
		assert.Equal(t, []int{1, 0, 1}, []int{hosts["one"].Count("search"), hosts["two"].Count("search"), hosts["plain"].Count("search")})
	})

	t.Run("a big integer", func(t *testing.T) {
		const args = `{"id":9007199254740993}`
		h := home.in(t)
		run := h.run(`
name: digits
steps:
  - {id: agent, task: '` + rig.Token(rig.Calling("write", args), rig.Turn{Text: args}) + `', tools: [plain/write], output: {type: object}}
  - {id: read, tool: sse/echo, args: {id: "{{ steps.agent.output.id }}"}, depends_on: [agent]}
  - {id: next, tool: plain/echo, args: {id: "{{ steps.read.output.id }}"}, depends_on: [read]}`)
		require.Equal(t, ontology.Waiting, run.Status, run.Error)
		assert.Contains(t, h.ok("approvals"), "9007199254740993")
		assert.Contains(t, h.ok("approvals", "--json"), "9007199254740993")
		h.ok("approve", run.ApprovalRequest.ApprovalID)
		assert.Equal(t, args, h.wait(run.RunID).Output)
		assert.Equal(t, []string{args, args, args}, append(hosts["plain"].Events("write"), hosts["plain"].Events("echo")...))
	})

	t.Run("an image", func(t *testing.T) {
		encoded := base64.StdEncoding.EncodeToString(toolstest.PNG())
		_, request := home.in(t).plays("tools: [plain/image]", rig.Calling("image", "{}"))
		assert.Less(t, len(request.Raw), 4000)
		assert.Regexp(t, "image/png.*not shown", request.Get(`messages.#(role=="tool").content`).Str)
		_, request = home.in(t).plays("tools: [plain/image], model: sighted", rig.Calling("image", "{}"))
		assert.True(t, request.Get("messages.@reverse.0.content.1.image_url.url").Str == "data:image/png;base64,"+encoded)
		assert.Less(t, len(request.Raw)-len(encoded), 4000)
	})

	t.Run("a schema that the model's server cannot compile", func(t *testing.T) {
		token := rig.Token(rig.Calling("file", `{"to":{"code":"bad"}}`), rig.Calling("file", `{"to":{"code":"AB"}}`))
		require.Nil(t, home.in(t).run("name: strict\nsteps: [{id: only, tools: [plain/file], model: strict, task: '"+token+"'}]").Error)
		require.Len(t, strict.asked(), 4, "one refusal, and three turns")
		assert.Equal(t, "string", strict.asked()[3].body.Get("tools.0.function.parameters.properties.to.properties.code.type").Str)
		assert.Contains(t, strict.results()[0], "pattern")
		assert.Equal(t, []string{`{"to":{"code":"AB"}}`}, hosts["plain"].Events("file"))
	})

	t.Run("a stale token", func(t *testing.T) {
		h, host := home.in(t), hosts["guarded"]
		require.Nil(t, h.callsTool("guarded/write", "{}").Error)
		host.Add("expire")
		require.Nil(t, h.callsTool("guarded/write", "{}").Error)
		assert.Equal(t, []int{2, 2}, []int{host.Count("token"), host.Count("write")})
		host.Add("revoke")
		refused := h.callsTool("guarded/write", "{}").Error
		require.NotNil(t, refused)
		assert.Equal(t, ontology.CodeServerRefused, refused.Code)
		assert.Contains(t, refused.Message, "401")
		assert.Equal(t, 2, host.Count("write"))
	})

	t.Run("an outage shows in the status", func(t *testing.T) {
		h, host := home.in(t), hosts["down"]
		var back atomic.Bool
		host.Use(func(w http.ResponseWriter, r *http.Request, _ string, next http.Handler) {
			if back.Load() {
				next.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		var runs []ontology.RunID
		for _, tool := range []string{"echo", "write"} { // the read meets the outage, which spares the write an unknown outcome
			run := h.start("name: down\nsteps: [{id: only, tool: down/" + tool + "}]")
			eventually(t, "the outage shows", func() bool { return h.status(run).Steps[0].Notice == ontology.CodeServerUnavailable })
			runs = append(runs, run)
		}
		back.Store(true)
		for _, run := range runs {
			assert.Equal(t, ontology.Completed, h.wait(run).Status)
		}
		assert.Equal(t, 1, host.Count("write"))
	})

	t.Run("a list of tools that changes", func(t *testing.T) {
		h := home.in(t)
		require.Nil(t, h.callsTool("changes/change", "{}").Error)
		assert.Equal(t, `{"n":1}`, h.callsTool("changes/added", "{n: 1}").Output)
		assert.Equal(t, ontology.Waiting, h.callsTool("changes/echo", "{}").Status, "echo is no longer read-only")
		assert.Zero(t, hosts["changes"].Count("echo"))
	})

	t.Run("a cancelled run", func(t *testing.T) {
		h := home.in(t)
		run := h.start("name: hang\nsteps: [{id: only, tool: child/hang_read}]")
		eventually(t, "the call has arrived", func() bool { return child.Count("hang_read") == 1 })
		h.cli("cancel", string(run))
		eventually(t, "the tool is cancelled", func() bool { return child.Count("cancelled") == 1 })
	})
}

func TestNoStdioServerOutlivesTheEngine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("counts processes through /proc")
	}
	t.Parallel()
	ledger := toolstest.NewLedger(t)
	h := newHome(t, mcpServersConfig(map[string]config.Server{"wrapped": ledger.Wrapped()}))
	h.define("name: echo\nsteps: [{id: only, tool: wrapped/echo}]")
	call := func() {
		run, err := h.api().Start(t.Context(), ontology.RunRequest{Workflow: "echo"})
		require.NoError(t, err)
		eventually(t, "the call is answered", func() bool { return h.status(run.RunID).Status == ontology.Completed })
		eventually(t, "only one server and its helper run", func() bool { return ledger.Alive() == 2 })
	}
	gone := func() { eventually(t, "no server runs", func() bool { return ledger.Alive() == 0 }) }
	for range 20 {
		call()
		starts := ledger.Events("start")
		server := decode[int](t, starts[len(starts)-1])
		require.NoError(t, signalPID(server, syscall.SIGKILL))
		eventually(t, "the server has ended", func() bool { return !alive(server) })
	}
	call()
	h.kill()
	gone()
	call()
	h.ok("stop")
	gone()
	assert.GreaterOrEqual(t, ledger.Count("helper"), 22)
}
