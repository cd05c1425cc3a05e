package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

const echoWorkflow = `{name: rest-echo, inputs: {n: {type: integer}}, steps: [{id: say, tool: rig/echo, args: {n: "{{ inputs.n }}"}}]}`

func TestRESTKeepsBigIntegersAndDrawsTheRun(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.define(echoWorkflow)
	for path, body := range map[string]string{
		"/api/runs":            `{"workflow": "rest-echo", "inputs": {"n": 9007199254740993}, "wait_seconds": 90}`,
		"/api/graph/workflows": `{"action": "execute", "workflow": "rest-echo", "inputs": {"n": 9007199254740993}, "max_steps": 30}`,
	} {
		status, reply := h.rest(http.MethodPost, path, body, "Content-Type", "application/x-www-form-urlencoded")
		require.Equal(t, http.StatusOK, status, reply)
		envelope := decode[o.Envelope](t, reply)
		assert.Equal(t, `{"n":9007199254740993}`, envelope.Output)
		assert.Contains(t, envelope.Mermaid, "say")
	}
}

func TestRESTRefusesByName(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.define(echoWorkflow)
	for _, c := range []struct {
		route, body string
		status      int
		detail      string
	}{
		{"POST /api/runs", `{"worklfow": "a"}`, 400, `unknown parameter "worklfow" (did you mean "workflow"?)`},
		{"POST /api/runs", `{"workflow": 7}`, 400, "workflow must be a string"},
		{"POST /api/runs", `{"workflow": "a"} {}`, 400, "text follows"},
		{"POST /api/runs", ``, 400, "body is required"},
		{"POST /api/runs", `{"workflow": "rest-echo", "wait_seconds": -1}`, 400, "wait_seconds"},
		{"POST /api/runs", `{"workflow": "rest-echo", "priority": "asap"}`, 400, "asap"},
		{"POST /api/runs", `{"workflow": "rest-ecko"}`, 404, "rest-echo"},
		{"POST /api/runs", `{"workflow": "rest-echo", "inputs": {"n": "one"}}`, 422, "n"},
		{"GET /api/runs?state=failed", ``, 400, "query.state"},
		{"GET /api/runs/run:123", ``, 400, "32 lowercase hex digits"},
		{"GET /api/runs/" + string(o.NewRunID()) + "/events", ``, 404, "run"},
		{"GET /api/runs?workflow=%00", ``, 400, "NUL"},
		{"GET /api/approvals/%ff", ``, 400, "UTF-8"},
		{"POST /api/tokens", `{"name": "odd", "scopes": ["read"], "tenant": "a\u0000"}`, 400, "control character"},
		{"POST /api/tokens", `{"name": "odd", "scopes": ["read"], "groups": ["group:finance"]}`, 400, "write it bare"},
		{"DELETE /api/runs", ``, 405, "GET or POST"},
		{"GET /api/nothing", ``, 404, "/openapi.json"},
		{"POST /api/graph/orchestrate", `{"task": "Hi", "cred_ref": "vault:a"}`, 400, "cred_ref"},
		{"POST /api/graph/workflows", `{"action": "list", "inputs": {"n": 1}}`, 400, "inputs"},
		{"POST /api/graph/workflows", `{"action": "execute", "workflow": "rest-echo", "max_concurrency": 2}`, 400, "max_concurrency"},
		{"POST /api/graph/jobs", `{"action": "approve", "job_id": "` + string(o.NewRunID()) + `"}`, 400, "approve"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		status, reply := h.rest(method, path, c.body)
		problem := decode[struct {
			Status       int
			Code, Detail string
		}](t, reply)
		assert.Equal(t, []int{c.status, c.status}, []int{status, problem.Status}, "%s %s: %s", c.route, c.body, reply)
		assert.Contains(t, problem.Detail, c.detail)
		assert.NotEmpty(t, problem.Code)
	}
}

func TestAnOversizedBodyIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	h := shared(t)
	info := h.engine()
	address := strings.TrimPrefix(info.API, "http://")
	for _, path := range []string{"/api/runs", "/api/catalog", "/api/hooks/a", "/api/tokens", "/mcp", "/login"} {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", path, address, info.Token, 100<<20)
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestEntityTooLarge, reply.StatusCode, path)
		conn.Close()
	}

	unsized, err := http.NewRequest(http.MethodPost, info.API+"/api/tokens", io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1))))
	require.NoError(t, err)
	unsized.Header.Set("Authorization", "Bearer "+info.Token)
	reply, err := http.DefaultClient.Do(unsized)
	require.NoError(t, err)
	reply.Body.Close()
	assert.Equal(t, http.StatusRequestEntityTooLarge, reply.StatusCode)
}

func TestAChannelCarriesEventsAndSteering(t *testing.T) {
	t.Parallel()
	h := shared(t)
	task := "Note this " + rig.Token(rig.Calling("note", `{"text": "channel"}`), rig.Turn{EchoPrompt: true})
	_, reply := h.rest(http.MethodPost, "/api/graph/orchestrate", fmt.Sprintf(`{"task": %q, "allowed_tools": "rig/note", "open_channel": true}`, task))
	opened := decode[o.Envelope](t, reply)
	require.Equal(t, o.Waiting, opened.Status, reply)
	status, reply := h.rest(http.MethodPost, "/api/graph/jobs", fmt.Sprintf(`{"action": "steer", "job_id": %q, "text": "Answer in Welsh"}`, opened.ChannelID))
	require.Equal(t, http.StatusOK, status, reply)

	var seen []*o.Envelope
	require.NoError(t, h.api().Watch(t.Context(), o.RunID(opened.ChannelID), func(envelope *o.Envelope) bool {
		if seen = append(seen, envelope); len(seen) == 1 {
			h.ok("approve", envelope.ApprovalRequest.ApprovalID)
		}
		return true
	}))
	assert.Equal(t, o.Waiting, seen[0].Status)
	assert.Contains(t, seen[len(seen)-1].Output, "Answer in Welsh", "%s", o.JSON(seen[len(seen)-1].Error))
}

func TestABrowserLogsInWithALinkUntilItsTokenIsRemoved(t *testing.T) {
	t.Parallel()
	h := shared(t)
	token := cliJSON[map[string]any](h, "token", "add", "browser", "--scopes", "read")["token"].(string)
	assert.NotContains(t, h.ok("token", "list", "--json"), token)
	_, reply := h.rest(http.MethodPost, "/api/login-links", `{"next": "/api/whoami"}`, "Authorization", "Bearer "+token)
	link, base := decode[struct{ URL string }](t, reply).URL, h.engine().API
	browser := &http.Client{}
	browser.Jar, _ = cookiejar.New(nil) // it has no error to return
	visit := func(method, target string, form url.Values, site string) (int, string) {
		request, err := http.NewRequest(method, target, strings.NewReader(form.Encode()))
		require.NoError(t, err)
		request.Header = http.Header{"Accept": {"text/html"}, "Sec-Fetch-Site": {site}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := browser.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(page)
	}
	sees := func(status int, text, method, target string, form url.Values, site string) {
		t.Helper()
		got, page := visit(method, target, form, site)
		assert.Equal(t, status, got, page)
		assert.Contains(t, page, text)
	}

	sees(401, "Log in to Tidemark", "GET", base+"/", nil, "none")
	sees(200, "token:browser", "GET", link, nil, "none")
	sees(401, "already used", "GET", link, nil, "none")
	sees(403, "admin", "GET", base+"/temporal/", nil, "none")
	sees(200, "/login?code=", "POST", base+"/api/login-links", nil, "same-origin")
	sees(403, "cross-origin", "POST", base+"/api/login-links", nil, "same-site")
	sees(200, "Log in to Tidemark", "POST", base+"/logout", nil, "same-origin")
	sees(401, "no credential", "GET", base+"/api/whoami", nil, "none")
	sees(401, "not known", "POST", base+"/login", url.Values{"token": {"wrong"}}, "same-origin")
	sees(200, "token:browser", "POST", base+"/login", url.Values{"token": {token}, "next": {"/api/whoami"}}, "same-origin")
	h.ok("token", "remove", "browser")
	sees(401, "not known", "GET", base+"/api/whoami", nil, "none")
}

func TestSchemathesisFindsNoServerError(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	h := newHome(t, "")
	h.define(echoWorkflow)
	run := h.envelope("run", "rest-echo", "-i", "n=1", "--capture").RunID
	info := h.engine()
	// Half of the requests about a run or a name get one that exists.
	settings := h.write("schemathesis.toml", fmt.Sprintf(`
[dictionaries.runs]
values = [%q]
[dictionaries.names]
values = ["rest-echo"]
[parameters]
"path.id" = { dictionary = "runs", probability = 0.5 }
"path.name" = { dictionary = "names", probability = 0.5 }`, run))
	fuzzer := exec.Command("schemathesis", "--config-file", settings, "run", info.API+"/openapi.json",
		"--header", "Authorization: Bearer "+info.Token, "--checks", "not_a_server_error,content_type_conformance,response_schema_conformance",
		"--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1", "--no-shrink",
		"--suppress-health-check", "all", "--warnings", "off", "--request-timeout", "60", "--no-color")
	fuzzer.Dir = h.work
	report, err := fuzzer.CombinedOutput()
	require.NoError(t, err, "%s", report)
	assert.Regexp(t, `\d{3,} generated`, string(report))
}
