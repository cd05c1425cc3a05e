package journal

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestAListHoldsExactlyWhatItsAudienceMayRead(t *testing.T) {
	keys, err := seal.NewKeyring(seal.GenerateKey())
	require.NoError(t, err)
	j, err := OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "journal.db"), keys)
	require.NoError(t, err)
	defer j.Close()

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	names, owners, tenants := []string{"pay", "Pay", "pay_out", "pay-out", "triage"}, []string{"user:a", "user:b"}, []string{"", "blue"}
	statuses := []string{"running", "waiting", "completed", "failed", "cancelled"}
	var stored []*Run // newest first, three to a microsecond
	require.NoError(t, j.db.write(t.Context(), func(q querier) error {
		for i := 300; i > 0; i-- {
			run := &Run{ID: ontology.RunID(fmt.Sprintf("run:%032x", i)), Name: pick(names...), Owner: pick(owners...), Tenant: pick(tenants...)}
			run.Status, stored = ontology.Status(pick(statuses...)), append(stored, run)
			if _, err := q.exec(`INSERT INTO runs (id, name, owner, tenant, status, created_at, workflow_id, request_ref, key_id, capture, predecessor)
				VALUES ($1, $2, $3, $4, $5, $6, '', '', '', FALSE, '')`, run.ID, run.Name, run.Owner, run.Tenant, run.Status, 1+i/3); err != nil {
				return err
			}
			// No key opens this request, so a list that unsealed it would fail.
			if _, err := q.exec(`INSERT INTO requests (id, run_id, step, place, n, kind, status, created_at, expires_at, sealed)
				VALUES ($1, $1, 's', 's', 0, 'gate', 'pending', $2, 0, $3)`, run.ID, 1+i/3, []byte("noise")); err != nil {
				return err
			}
		}
		return nil
	}))

	for range 200 {
		filter := ontology.RunFilter{Status: ontology.Status(pick("", pick(statuses...))), Workflow: pick("", pick(names...)), Limit: 1 + random.IntN(40)}
		var audience *Audience
		if patterns := []string{pick("pay", "pay_*", "P*", "*"), pick("*out", "none")}; random.IntN(5) > 0 {
			audience = &Audience{Tenant: pick(tenants...), Owner: pick(owners...), Names: patterns[:random.IntN(3)]}
		}
		var want, got, asking, asked []ontology.RunID
		for _, run := range stored {
			readable := audience == nil || run.Tenant == audience.Tenant && (run.Owner == audience.Owner || policy.MatchAny(audience.Names, run.Name))
			if readable {
				asking = append(asking, run.ID)
			}
			if readable && slices.Contains([]ontology.Status{"", run.Status}, filter.Status) && slices.Contains([]string{"", run.Name}, filter.Workflow) {
				want = append(want, run.ID)
			}
		}
		for more := true; more; more = filter.Cursor != "" {
			var page []*Run
			page, filter.Cursor, err = j.Runs(t.Context(), filter, audience)
			require.NoError(t, err)
			for _, run := range page {
				got = append(got, run.ID)
			}
		}
		require.Equal(t, want, got, "%+v %+v", filter, audience)

		for pending, err := range j.PendingRequests(t.Context(), "", audience, "") {
			require.NoError(t, err)
			asked = append(asked, ontology.RunID(pending.ID))
		}
		slices.Reverse(asked)
		require.Equal(t, asking, asked, "%+v", audience)
	}
}
