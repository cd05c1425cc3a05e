package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/provenance"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestRights(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	for name, definition := range map[string]string{
		"private": `{name: private, description: Look up done work, steps: [{id: look, tool: rig/lookup, args: {key: private}}]}`,
		"wrapper": `{name: acl-wrapper, hook: {}, steps: [{id: inner, workflow: private}]}`,
		"broken":  `{name: acl-broken, steps: [{id: break, tool: rig/broken}]}`,
		"pay": `{name: acl-pay, steps: [{id: ask, kind: gate, task: Pay, approvers: ["user:lead"]},
			{id: pay, tool: rig/charge, args: {order: rights, amount: 5}, depends_on: [ask]}]}`,
	} {
		tm.write("more/"+name+".yaml", definition)
	}
	tm.ok("ingest", "more")
	for name, test := range map[string]func(*testing.T, team){
		"the catalog shows only what the caller may run": catalogIsFiltered,
		"nothing adds rights":                            nothingAddsRights,
		"only approvers decide, and the trace says who":  onlyApproversDecide,
		"a bare Temporal client yields to the ACL":       temporalClientYields,
		"an MCP client learns where to log in":           mcpNamesItsIssuer,
	} {
		t.Run(name, func(t *testing.T) { test(t, team{tm.in(t), tm.issuer}) })
	}
}

func catalogIsFiltered(t *testing.T, tm team) {
	names := func(h *home, args ...string) (names []string) {
		for _, entry := range cliJSON[[]catalog.Entry](h, args...) {
			names = append(names, entry.Name)
		}
		return names
	}
	member := tm.as(nil)
	assert.ElementsMatch(t, []string{"acl-done", "private"}, names(tm.home, "search", "done"))
	assert.Equal(t, []string{"acl-done"}, names(member, "search", "done"))
	assert.Equal(t, []string{"acl-broken", "acl-done", "acl-hook", "acl-pay", "acl-wait", "acl-wrapper"}, names(member, "list"))
	assert.Empty(t, names(tm.as(jwt.MapClaims{"groups": []string{"toolless"}}), "list", "tools"))
	assert.Equal(t, o.CodeDenied, member.refused("show", "private").Code)
	assert.Equal(t, o.CodeDenied, member.refused("show", "absent").Code, "a refusal does not tell what is stored")
}

func nothingAddsRights(t *testing.T, tm team) {
	member := tm.as(nil)
	assert.Contains(t, member.refused("run", "acl-wrapper", "-i", "event={}").Message, "may not run private")
	status, reply := tm.rest(http.MethodPost, "/api/hooks/acl-wrapper", `{}`, "Authorization", "Bearer "+tm.token(nil))
	assert.Equal(t, http.StatusForbidden, status, reply)
	assert.Contains(t, tm.as(jwt.MapClaims{"groups": []string{"toolless"}}).refused("run", "acl-done").Message, "may not use rig/lookup")

	failed := member.envelope("run", "acl-broken")
	require.Equal(t, o.Failed, failed.Status)
	for _, group := range []string{"guests", "toolless"} {
		demoted := tm.as(jwt.MapClaims{"groups": []string{group}})
		assert.Equal(t, o.CodeDenied, demoted.refused("retry", string(failed.RunID)).Code, group)
	}
	assert.Len(t, tm.calls("broken", ""), 1)
}

func onlyApproversDecide(t *testing.T, tm team) {
	member, lead := tm.as(nil), tm.as(jwt.MapClaims{"sub": "lead", "groups": []string{}})
	treasurer := tm.as(jwt.MapClaims{"sub": "treasurer", "groups": []string{"finance"}})
	run := member.envelope("run", "acl-pay").RunID
	for _, turn := range []struct{ approver, other *home }{{lead, treasurer}, {treasurer, lead}} {
		id := tm.wait(run).ApprovalRequest.ApprovalID
		assert.Contains(t, member.refused("approve", id).Message, "not among this request's approvers")
		assert.Equal(t, o.CodeDenied, turn.other.refused("reject", id).Code)
		assert.Empty(t, cliJSON[[]o.ApprovalRequest](turn.other, "approvals"))
		assert.Len(t, cliJSON[[]o.ApprovalRequest](turn.approver, "approvals"), 1)
		assert.Empty(t, tm.calls("charge", "rights"))
		turn.approver.ok("approve", id)
	}
	require.Equal(t, o.Completed, tm.wait(run).Status)
	assert.Len(t, tm.calls("charge", "rights"), 1)
	assert.Contains(t, member.ok("output", string(run), "ask"), "user:lead")

	text := member.ok("--json", "trace", string(run))
	trace := decode[provenance.Trace](t, text)
	require.Len(t, trace.ToolCalls, 1)
	refs := map[string]bool{}
	for _, ref := range []string{trace.TenantRef, trace.ActorRef, trace.CorrelationRef, trace.Steps[0].DecidedBy, trace.ToolCalls[0].DecidedBy} {
		assert.Regexp(t, `^pref_\w+_[0-9a-f]{64}$`, ref)
		refs[ref] = true
	}
	assert.Len(t, refs, 5)
	assert.NotRegexp(t, `member|blue|lead|treasurer`, text)
}

func temporalClientYields(t *testing.T, tm team) {
	run := func(workflow string) error {
		started, err := tm.temporal().ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "tidemark"}, "RunWorkflow", map[string]any{"workflow": workflow})
		require.NoError(t, err)
		return started.Get(t.Context(), nil)
	}
	// The ACL covers the first by name, and the second by its tool.
	for _, covered := range []string{"acl-wait", "private"} {
		var refusal *temporal.ApplicationError
		require.ErrorAs(t, run(covered), &refusal)
		assert.EqualValues(t, o.CodeDenied, refusal.Type())
	}
	tm.define(`{name: uncovered, steps: [{id: greet, task: Say hello}]}`)
	assert.NoError(t, run("uncovered"))
}

func mcpNamesItsIssuer(t *testing.T, tm team) {
	api := tm.engine().API
	refusal, err := http.Post(api+"/mcp", "application/json", nil)
	require.NoError(t, err)
	defer refusal.Body.Close()
	assert.Contains(t, refusal.Header.Get("WWW-Authenticate"), fmt.Sprintf("resource_metadata=%q", api+auth.ResourcePath))
	_, reply := tm.rest(http.MethodGet, auth.ResourcePath, "", "Authorization", "")
	assert.Equal(t, auth.Resource{Resource: api + "/mcp", AuthorizationServers: []string{tm.issuer.Issuer()}, Scopes: []string{"tidemark:run"}},
		decode[auth.Resource](t, reply))
}

func TestListeningBeyondLoopbackTakesTLS(t *testing.T) {
	t.Parallel()
	h := newHome(t, "listen: 0.0.0.0:0")
	assert.Contains(t, h.refused("runs").Message, "set tls, or behind_proxy")

	lender := httptest.NewTLSServer(http.NotFoundHandler()) // of a certificate for 127.0.0.1, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	h.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	h.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	h.configure(`tls: {cert: "${file:$WORK/cert.pem}", key: "${file:$WORK/key.pem}"}`)
	h.engine()
	info, err := os.ReadFile(filepath.Join(h.dir, "engine.json"))
	require.NoError(t, err)
	reply, err := lender.Client().Get(decode[struct{ Listen string }](t, info).Listen + "/api/runs")
	require.NoError(t, err)
	defer reply.Body.Close()
	assert.NotNil(t, reply.TLS)
	assert.Equal(t, http.StatusUnauthorized, reply.StatusCode)
}
