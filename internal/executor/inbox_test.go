package executor_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestAnInboxDoesNotKeepUnsealingTheRequestsOfOthers(t *testing.T) {
	n := newStage(t).node(`acl: [{who: "user:decider", decide: w}, {who: "user:reader", read: w}]`)
	var ids []string
	for _, approvers := range []string{"", `approvers: ["user:named"]`, "", ""} {
		ids = append(ids, n.asks(n.admit("{id: signoff, kind: gate, "+approvers+"}"), "signoff", o.RequestGate).ApprovalID)
	}
	inbox := func(id, tenant string, scope o.Scope) (seen []string) {
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := n.Approvals(t.Context(), o.Principal{ID: id, Tenant: tenant, Scopes: []o.Scope{scope}}, "", cursor, 2)
			require.NoError(t, err)
			require.LessOrEqual(t, len(page.Items), 2)
			for _, request := range page.Items {
				seen = append(seen, request.ApprovalID)
			}
			cursor = page.Next
		}
		return seen
	}
	for range 2 {
		require.Empty(t, inbox("user:stranger", "", o.ScopeApprove))
		require.Empty(t, inbox("user:named", "blue", o.ScopeApprove))
		require.Equal(t, ids[1:2], inbox("user:named", "", o.ScopeApprove))
		require.Equal(t, []string{ids[0], ids[2], ids[3]}, inbox("user:decider", "", o.ScopeApprove))
		require.Equal(t, ids, inbox("user:reader", "", o.ScopeRead))
		require.Equal(t, ids, inbox(o.Home().ID, "", o.ScopeRun))
		require.Equal(t, ids, inbox("user:admin", "blue", o.ScopeAdmin))
	}

	// From here on, a list that unseals any request fails.
	db, err := sql.Open("sqlite", filepath.Join(n.dir, config.JournalFile))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `PRAGMA busy_timeout = 10000; UPDATE requests SET sealed = x'00'`)
	require.NoError(t, err)
	_, err = n.Approvals(t.Context(), o.Home(), "", "", 0)
	require.Error(t, err)
	for _, scope := range []o.Scope{o.ScopeRun, o.ScopeRead, o.ScopeApprove} {
		require.Empty(t, inbox("user:stranger", "", scope))
	}
}
