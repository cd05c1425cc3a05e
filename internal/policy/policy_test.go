package policy

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

func load(t testing.TB, text string) (*Policy, error) {
	var cfg config.Config
	require.NoError(t, json.Unmarshal([]byte(text), &cfg))
	return New(cfg.Policy, cfg.ACL)
}

const billing = `{"policy": [
	{"tools": "billing/charge", "repeatable": true},
	{"tools": "billing/charge", "tier": "auto"},
	{"tools": "billing/refund", "tier": "auto", "when": "workflow == 'refund' && args.amount <= 20"},
	{"tools": "billing/drop_*", "tier": "forbidden"},
	{"tools": "billing/*", "tier": "approval_required", "approvers": ["group:finance"]},
	{"tools": "*/send", "tier": "auto_notify"},
	{"tools": "billing/peek", "repeatable": false}]}`

func TestJudge(t *testing.T) {
	p, err := load(t, billing)
	require.NoError(t, err)
	finance := []string{"group:finance"}
	args := func(text string) json.RawMessage { return json.RawMessage(text) }
	for name, c := range map[string]struct {
		call Call
		want Ruling
	}{
		"a read runs":                 {Call{Tool: "git/log", ReadOnly: true}, Ruling{Tier: o.TierAuto, Repeatable: true}},
		"a write asks":                {Call{Tool: "git/push"}, Ruling{Tier: o.TierApproval}},
		"idempotent repeats":          {Call{Tool: "git/add", Idempotent: true}, Ruling{Tier: o.TierApproval, Repeatable: true}},
		"unless destructive":          {Call{Tool: "git/rm", Idempotent: true, Destructive: true}, Ruling{Tier: o.TierApproval}},
		"two rules combine":           {Call{Tool: "billing/charge"}, Ruling{Tier: o.TierAuto, Repeatable: true}},
		"a rule overrides hints":      {Call{Tool: "billing/peek", ReadOnly: true}, Ruling{Tier: o.TierApproval, Approvers: finance}},
		"when holds":                  {Call{Tool: "billing/refund", Workflow: "refund", Args: args(`{"amount":20}`)}, Ruling{Tier: o.TierAuto}},
		"when does not hold":          {Call{Tool: "billing/refund", Workflow: "refund", Args: args(`{"amount":20.5}`)}, Ruling{Tier: o.TierApproval, Approvers: finance}},
		"a listing passes over when":  {Call{Tool: "billing/refund"}, Ruling{Tier: o.TierApproval, Approvers: finance, Conditional: true}},
		"any server":                  {Call{Tool: "mail/send"}, Ruling{Tier: o.TierNotify}},
		"forbidden names its rule":    {Call{Tool: "billing/drop_all"}, Ruling{Tier: o.TierForbidden, Why: "policy rule 4 forbids billing/drop_all"}},
		"a server is not a substring": {Call{Tool: "billing2/charge"}, Ruling{Tier: o.TierApproval}},
	} {
		c.call.Principal = o.Home()
		assert.Equal(t, c.want, p.Judge(c.call), name)
	}

	broken := p.Judge(Call{Tool: "billing/refund", Workflow: "refund", Args: args(`{}`), Principal: o.Home()})
	assert.Equal(t, o.TierForbidden, broken.Tier)
	assert.Contains(t, broken.Why, "policy rule 3")

	stranger := p.Judge(Call{Tool: "billing/charge", Principal: o.Principal{ID: "token:ci", Scopes: []o.Scope{o.ScopeRun}}})
	assert.Equal(t, o.TierForbidden, stranger.Tier)
	assert.Contains(t, stranger.Why, `{who: "token:ci", tools: "billing/charge"}`)
}

func TestFaultyEntriesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"policy": [{"tools": "a/b"}]}`:                                       "policy[0] needs tier",
		`{"policy": [{"tier": "auto"}]}`:                                       "needs tools",
		`{"policy": [{"tools": "a/b", "tier": "yes"}]}`:                        `tier must be one of`,
		`{"policy": [{"tools": "drop", "tier": "forbidden"}]}`:                 `"drop", which is not server/tool`,
		`{"policy": [{"tools": "a/b", "tier": "auto", "when": "nope"}]}`:       "when:",
		`{"policy": [{"tools": "a/b", "tier": "auto", "approvers": ["ops"]}]}`: `"ops" is nobody`,
		`{"acl": [{"who": "user:a", "run": "*"}, {"run": "*"}]}`:               "acl[1] needs who",
		`{"acl": [{"who": "user:a"}]}`:                                         "grants nothing",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestACL(t *testing.T) {
	p, err := load(t, `{"acl": [
		{"who": "group:ops", "run": "deploy-*", "tools": "k8s/*", "read": "deploy-*", "decide": "deploy-*"}]}`)
	require.NoError(t, err)
	everything := []o.Scope{o.ScopeRun, o.ScopeRead, o.ScopeApprove}
	ops := o.Principal{ID: "user:a", Groups: []string{"ops"}, Scopes: everything}
	watcher := o.Principal{ID: "user:a", Groups: []string{"ops"}, Scopes: []o.Scope{o.ScopeRead}}
	foreign := o.Principal{ID: "user:b", Groups: []string{"ops"}, Tenant: "other", Scopes: everything}
	owner := o.Principal{ID: "user:b", Scopes: []o.Scope{o.ScopeRun}}
	named := o.Principal{ID: "user:c", Scopes: []o.Scope{o.ScopeApprove}}
	callers := []o.Principal{o.Home(), ops, watcher, foreign, owner, named, o.TemporalClient()}
	deploy, report := Run{Workflow: "deploy-web", Owner: "user:b"}, Run{Workflow: "report", Owner: "user:b"}

	for name, c := range map[string]struct {
		check func(o.Principal) error
		want  string // for each caller: y allowed, n denied, ? not found
	}{
		"run covered":      {func(w o.Principal) error { return p.CheckRun(w, "deploy-web") }, "yynynnn"},
		"run uncovered":    {func(w o.Principal) error { return p.CheckRun(w, "report") }, "ynnnnny"},
		"use covered":      {func(w o.Principal) error { return p.CheckUse(w, "k8s/apply") }, "yynynnn"},
		"use uncovered":    {func(w o.Principal) error { return p.CheckUse(w, "git/log") }, "ynnnnny"},
		"read covered":     {func(w o.Principal) error { return p.CheckRead(w, deploy) }, "yyy?ynn"},
		"read uncovered":   {func(w o.Principal) error { return p.CheckRead(w, report) }, "ynn?ynn"},
		"decide covered":   {func(w o.Principal) error { return p.CheckDecide(w, deploy, nil) }, "yyn?nnn"},
		"decide uncovered": {func(w o.Principal) error { return p.CheckDecide(w, report, nil) }, "ynn?nny"},
		"decide named":     {func(w o.Principal) error { return p.CheckDecide(w, deploy, []string{"user:c", "user:b"}) }, "ynn?nyn"},
		"control":          {func(w o.Principal) error { return p.CheckControl(w, deploy) }, "ynn?ynn"},
	} {
		got := ""
		for _, who := range callers {
			if err := c.check(who); err == nil {
				got += "y"
			} else {
				got += map[o.Code]string{o.CodeDenied: "n", o.CodeNotFound: "?"}[o.CodeOf(err)]
			}
		}
		assert.Equal(t, c.want, got, name)
	}

	assert.ErrorContains(t, p.CheckRun(ops, "report"), `{who: "user:a", run: "report"}`)
	assert.ErrorContains(t, p.CheckRun(watcher, "deploy-web"), "lacks the scope run")
	all, workflows := p.Readable(watcher)
	assert.False(t, all)
	assert.Equal(t, []string{"deploy-*"}, workflows)
	_, workflows = p.Readable(o.Principal{ID: "user:a", Groups: []string{"ops"}, Scopes: []o.Scope{o.ScopeRun}})
	assert.Empty(t, workflows)
}

func TestPatternsAgreeWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab/*]{0,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab/]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name)
		require.Equal(t, want, match(pattern, name))
	})
}
