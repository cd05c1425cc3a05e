package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/catalog"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestIngestReportsEachFileAndStoresTheGoodOnes(t *testing.T) {
	t.Parallel()
	h := shared(t)
	var report catalog.Report
	require.NoError(t, h.api().Post(t.Context(), "/catalog", map[string]any{"files": []catalog.File{
		{Path: "outer.yaml", Content: "{name: batch-outer, steps: [{id: a, workflow: batch-inner}, {id: b, skill: batch-absent, task: Go}]}"},
		{Path: "typo.yaml", Content: "name: batch-typo\nstep: []"},
		{Path: "inner.yaml", Content: "{name: batch-inner, steps: [{id: a, task: Go}]}"},
		{Path: "twin.yaml", Content: "{name: batch-inner, steps: [{id: a, task: Stop}]}"},
	}}, &report))

	var outcomes []string
	for _, file := range report.Files {
		outcomes = append(outcomes, fmt.Sprint(file.Status, file.Faults))
	}
	require.Len(t, outcomes, 4)
	assert.Equal(t, `added[outer.yaml: warning: no skill named "batch-absent" is stored yet: runs are refused until it is]`, outcomes[0])
	assert.Contains(t, outcomes[1], `typo.yaml:2: unknown key "step"`)
	assert.Equal(t, "added[]", outcomes[2])
	assert.Contains(t, outcomes[3], "refused[twin.yaml: an earlier file holds another workflow")
	assert.Contains(t, h.ok("export", "batch-inner"), "Go")
	h.ok("remove", "batch-inner")
	assert.Equal(t, o.CodeNotFound, h.refused("show", "batch-inner").Code)
}

func TestPagesAreFullAndSkipNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, `acl: [{who: "token:picky", run: "*-yes", tools: [rig/echo, rig/lookup, rig/note]}]`)
	for i := range 12 {
		h.write(fmt.Sprintf("flows/%d.yaml", i), fmt.Sprintf("{name: %c-%s, steps: [{id: a, kind: gate, task: Go}]}", 'a'+i, []string{"no", "no", "yes"}[i%3]))
	}
	h.ok("ingest", "flows")
	token := strings.TrimSpace(h.ok("token", "add", "picky", "--scopes", "run"))
	picky := apiclient.New(h.engine().API, token)
	pages := func(path, limit string) (pages []string) {
		for cursor, more := "", true; more; more = cursor != "" {
			var page o.Page[struct{ Name string }]
			require.NoError(t, picky.Get(t.Context(), path, apiclient.Query("limit", limit, "cursor", cursor), &page))
			pages, cursor = append(pages, fmt.Sprint(page.Items)), page.Next
		}
		return pages
	}
	assert.Equal(t, []string{"[{c-yes} {f-yes} {i-yes}]", "[{l-yes}]"}, pages("/catalog", "3"))
	assert.Equal(t, []string{"[{rig/echo} {rig/lookup}]", "[{rig/note}]"}, pages("/tools", "2"))

	status, reply := callTool(h, "graph_workflows", `{"task": "yes"}`, "Authorization", "Bearer "+token)
	assert.Equal(t, http.StatusOK, status, reply)
	assert.Equal(t, 4, strings.Count(reply, `"name"`), reply)
}
