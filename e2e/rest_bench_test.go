package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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
	h.storeCopies(run, 100_000)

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
