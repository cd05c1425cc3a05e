package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/console"
	o "github.com/tidemark-run/tidemark/ontology"
)

// accessRow says who may use a route. The permitted caller is in a group to which
// the ACL grants everything about the workflows acl-*, and owns the row's run.
type accessRow struct {
	// route is as in /openapi.json, or an MCP tool and its action.
	route string
	// id fills the path's parameter, and defaults to $RUN. $RUN and $APPROVAL may stand in id, query, body and lists.
	id, query, body string
	// scopes are those of which the credential needs one. None lets in any verified caller.
	scopes []o.Scope
	// granted says that the route needs an acl entry. A row with a run always does.
	granted bool
	// run is the state of the run that the row is about, which no other tenant may see.
	run o.Status
	// lists is what the permitted caller's reply holds. Others may get a reply without it in place of a refusal.
	lists string
	// answer is the permitted caller's status, where that is not 2xx: a refusal that only someone who was let in can get.
	answer int
}

var (
	running          = []o.Scope{o.ScopeRun}
	reading          = []o.Scope{o.ScopeRead}
	approving        = []o.Scope{o.ScopeApprove}
	administering    = []o.Scope{o.ScopeAdmin}
	runningOrReading = []o.Scope{o.ScopeRun, o.ScopeRead}
	anyScope         = []o.Scope{o.ScopeRun, o.ScopeRead, o.ScopeApprove}
)

// team is a home that trusts an issuer.
type team struct {
	*home
	issuer *mockoidc.MockOIDC
}

func newTeam(t *testing.T) team {
	issuer, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { _ = issuer.Shutdown() })
	h := newHome(t, fmt.Sprintf(`
oidc: {issuer: %q, audience: tidemark, admins: ["group:root"]}
policy: [{tools: rig/charge, tier: approval_required, approvers: ["group:finance"]}]
acl:
  - {who: ["group:team", "token:team"], run: "acl-*, dynamic", tools: "rig/*", read: "acl-*", decide: "acl-*"}
  - {who: "group:toolless", run: "acl-*"}`, issuer.Issuer()))
	h.write("acl/done.yaml", "{name: acl-done, steps: [{id: look, tool: rig/lookup, args: {key: k}}]}")
	h.write("acl/wait.yaml", "{name: acl-wait, steps: [{id: ask, kind: gate, task: Go on}]}")
	h.write("acl/hook.yaml", "{name: acl-hook, hook: {}, steps: [{id: ask, kind: gate, task: Go on}]}")
	h.ok("ingest", "acl")
	return team{h, issuer}
}

// token signs a token for a member of the team, with changes to its claims.
func (tm team) token(changes jwt.MapClaims) string {
	claims := jwt.MapClaims{
		"iss": tm.issuer.Issuer(), "aud": "tidemark", "exp": time.Now().Add(time.Hour).Unix(),
		"sub": "member", "groups": []string{"team"}, "tenant": "blue",
	}
	maps.Copy(claims, changes)
	token, err := tm.issuer.Keypair.SignJWT(claims)
	require.NoError(tm.t, err)
	return token
}

// as returns the home for commands that a member gives, with changes to their claims.
func (tm team) as(changes jwt.MapClaims) *home { return tm.with("TIDEMARK_TOKEN=" + tm.token(changes)) }

// runIn makes a member's run that is in a state.
func (tm team) runIn(state o.Status) *o.Envelope {
	member, workflow := apiclient.New(tm.engine().API, tm.token(nil)), "acl-wait"
	if state == o.Completed {
		workflow = "acl-done"
	}
	var envelope o.Envelope
	require.NoError(tm.t, member.Post(tm.t.Context(), "/runs", map[string]any{"workflow": workflow, "capture": true, "wait_seconds": 90}, &envelope))
	if state == o.Cancelled {
		require.NoError(tm.t, member.Post(tm.t.Context(), apiclient.Path("runs", envelope.RunID, "cancel"), nil, &envelope))
	}
	require.Equal(tm.t, state, envelope.Status, envelope.Error)
	return &envelope
}

const missingRow = `nothing says who may use %[1]s. Add a row to accessRows in e2e/access_rows_test.go, such as:
	{route: %[1]q, scopes: running, granted: true, body: "{}"},
scopes: running, reading, approving, administering, runningOrReading or anyScope.
granted: the caller also needs an acl entry. The permitted caller has one for the workflows acl-done, acl-wait and acl-hook.
run: o.Waiting, o.Completed or o.Cancelled, if the route is about a run, which $RUN then names. id fills the path's parameter.
The permitted caller's request must get 2xx, or the status in answer. Rows run in order, so one may use what an earlier one made.`

func TestAccess(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	expired := strings.TrimSpace(tm.ok("token", "add", "old", "--scopes", "admin", "--expires", "1ns"))
	var covered []string
	for _, row := range accessRows {
		doors := []string{row.route}
		if tool, _, _ := strings.Cut(row.route, " "); strings.HasPrefix(tool, "graph_") {
			doors = append(doors, "POST /api/graph/"+strings.TrimPrefix(tool, "graph_"))
		}
		covered = append(covered, doors...)
		for _, door := range doors {
			t.Run(door, func(t *testing.T) { row.try(team{tm.in(t), tm.issuer}, door, expired) })
		}
	}
	for _, route := range offeredRoutes(tm.home) {
		if !slices.Contains(covered, route) {
			t.Errorf(missingRow, route)
		}
	}
	for _, probe := range []string{"/healthz", "/readyz"} {
		status, _ := tm.rest(http.MethodGet, probe, "", "Authorization", "")
		assert.Equal(t, http.StatusOK, status, probe)
	}
}

// offeredRoutes asks the engine for its routes and for the actions of its tools, and adds the console's.
func offeredRoutes(h *home) (routes []string) {
	_, description := h.rest(http.MethodGet, "/openapi.json", "")
	for path, methods := range decode[struct{ Paths map[string]map[string]any }](h.t, description).Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	_, listing := h.rest(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`)
	type tool struct {
		Name        string
		InputSchema struct {
			Properties struct{ Action struct{ Enum []string } }
		}
	}
	tools := decode[struct{ Result struct{ Tools []tool } }](h.t, listing).Result.Tools
	require.True(h.t, len(routes) > 0 && len(tools) > 0)
	for _, tool := range tools {
		if tool.InputSchema.Properties.Action.Enum == nil {
			routes = append(routes, tool.Name)
		}
		for _, action := range tool.InputSchema.Properties.Action.Enum {
			routes = append(routes, tool.Name+" "+action)
		}
	}
	return append(routes, console.Routes()...)
}

// try sends the row's request as each kind of caller. The permitted one comes last, because it may change things.
func (row accessRow) try(tm team, door, expired string) {
	fill := strings.NewReplacer()
	if row.run != "" {
		envelope := tm.runIn(row.run)
		fill = strings.NewReplacer("$RUN", string(envelope.RunID), "$APPROVAL", cmp.Or(envelope.ApprovalRequest, &o.ApprovalRequest{}).ApprovalID)
	}
	send := func(token string, headers ...string) (int, string) {
		if token != "" {
			token = "Bearer " + token
		}
		headers = append(headers, "Authorization", token)
		method, path, _ := strings.Cut(door, " ")
		if strings.HasPrefix(door, "graph_") {
			return callTool(tm.home, method, fill.Replace(row.body), headers...)
		}
		if !strings.HasPrefix(path, "/api/") {
			headers = append(headers, "Content-Type", "application/x-www-form-urlencoded")
		}
		path = strings.NewReplacer("{$}", "", "{kind}", "workflow").Replace(path)
		path = regexp.MustCompile(`\{\w+\}`).ReplaceAllLiteralString(path, fill.Replace(cmp.Or(row.id, "$RUN")))
		return tm.rest(method, path+"?"+fill.Replace(row.query), fill.Replace(row.body), headers...)
	}
	refused := func(caller string, want []int, token string, headers ...string) {
		status, body := send(token, headers...)
		if row.lists != "" && headers == nil && want[0] != http.StatusUnauthorized && status == http.StatusOK {
			assert.NotContains(tm.t, body, fill.Replace(row.lists), caller)
			return
		}
		assert.Contains(tm.t, want, status, "%s: %s", caller, body)
	}

	permitted := jwt.MapClaims{}
	if slices.Equal(row.scopes, administering) {
		permitted["groups"] = []string{"root"}
		refused("no admin", []int{403}, tm.token(nil))
	}
	with := func(claim string, value any) string {
		changes := maps.Clone(permitted)
		changes[claim] = value
		return tm.token(changes)
	}
	refused("none", []int{401}, "")
	refused("expired", []int{401}, with("exp", time.Now().Add(-time.Minute).Unix()))
	refused("expired named token", []int{401}, expired)
	refused("wrong audience", []int{401}, with("aud", "another-service"))
	refused("foreign Origin", []int{403}, tm.token(permitted), "Origin", "https://other.example")
	refused("foreign Host", []int{403}, tm.token(permitted), "Host", "other.example")
	if row.scopes != nil {
		others := "tidemark:nothing"
		for _, scope := range anyScope {
			if !slices.Contains(row.scopes, scope) {
				others += " tidemark:" + string(scope)
			}
		}
		refused("wrong scope", []int{403}, with("scope", others))
	}
	if row.granted || row.run != "" {
		refused("no grant", []int{403, 404}, tm.token(jwt.MapClaims{"sub": "stranger", "groups": []string{"guests"}}))
	}
	if row.run != "" {
		refused("another tenant", []int{404}, with("tenant", "red"))
	}

	status, body := send(tm.token(permitted))
	assert.True(tm.t, status == row.answer || row.answer == 0 && status/100 == 2, "permitted: %d %s", status, body)
	assert.Contains(tm.t, body, fill.Replace(row.lists))
}

// callTool calls an MCP tool with one bare request, and returns its result's text.
// A result that is an error gets the status that REST has for its code.
func callTool(h *home, tool, arguments string, headers ...string) (int, string) {
	h.t.Helper()
	status, body := h.rest(http.MethodPost, "/mcp",
		fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": %q, "arguments": %s}}`, tool, arguments), headers...)
	if status != http.StatusOK {
		return status, body
	}
	result := decode[struct {
		Result struct {
			IsError           bool
			StructuredContent json.RawMessage
		}
	}](h.t, body).Result
	require.NotEmpty(h.t, result.StructuredContent, body)
	if result.IsError {
		code := decode[struct{ Error o.Failure }](h.t, result.StructuredContent).Error.Code
		status = cmp.Or(map[o.Code]int{o.CodeInvalid: 400, o.CodeDenied: 403, o.CodeNotFound: 404, o.CodeDefinitionMissing: 404}[code], 422)
	}
	return status, string(result.StructuredContent)
}
