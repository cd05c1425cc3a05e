package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	o "github.com/tidemark-run/tidemark/ontology"
)

// BenchmarkReads times whole HTTP requests to an engine whose journal holds 100,000 runs.
func BenchmarkReads(b *testing.B) {
	h := newHome(b, `acl: [{who: "token:auditor", read: "rare-*"}]`)
	run := h.run(`
name: stored
steps:
  - {id: a, tool: rig/lookup, args: {key: a}}
  - {id: b, tool: rig/lookup, args: {key: b}, depends_on: [a]}
  - {id: c, tool: rig/lookup, args: {key: c}, depends_on: [a]}
  - {id: d, task: Sum up, depends_on: [b, c]}`).RunID
	auditor := strings.TrimSpace(h.ok("token", "add", "auditor", "--scopes", "read"))
	newcomer := strings.TrimSpace(h.ok("token", "add", "newcomer", "--scopes", "run"))
	h.terminate()

	// The rows are copies of the real run's, under 100 names. One in 10,000 has a rare name; one in 1,000 failed.
	journal, err := sql.Open("sqlite", filepath.Join(h.dir, "journal.db"))
	require.NoError(b, err)
	_, err = journal.Exec(`
		CREATE TEMP TABLE copies AS
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) SELECT runs.* FROM runs, n;
		UPDATE copies SET id = 'run:' || lower(hex(randomblob(16))), execution = NULL, created_at = created_at - rowid,
			name = iif(rowid % 10000 = 0, 'rare-one', 'common-' || (rowid % 100)), status = iif(rowid % 1000 = 0, 'failed', status);
		INSERT INTO runs SELECT * FROM copies`)
	require.NoError(b, err)
	require.NoError(b, journal.Close())

	admin := h.api()
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			_, err := admin.Status(b.Context(), run)
			require.NoError(b, err)
		}
	})
	for _, c := range []struct {
		name, token string
		filter      []string
		want        int
	}{
		{"newest", admin.Token, nil, 50},
		{"failed", admin.Token, []string{"status", "failed"}, 50},
		{"one workflow", admin.Token, []string{"workflow", "common-7"}, 50},
		{"both filters", admin.Token, []string{"workflow", "rare-one", "status", "completed"}, 0},
		{"granted few", auditor, nil, 10},
		{"own none", newcomer, nil, 0},
	} {
		b.Run(fmt.Sprint("list/", c.name), func(b *testing.B) {
			for b.Loop() {
				var page o.Page[o.RunListing]
				require.NoError(b, apiclient.New(admin.URL, c.token).Get(b.Context(), "/runs", apiclient.Query(c.filter...), &page))
				require.Len(b, page.Items, c.want)
			}
		})
	}
}
