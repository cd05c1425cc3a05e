package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestDispatchExample(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	example, err := filepath.Abs("../examples/dispatch")
	require.NoError(t, err)
	project := t.TempDir()
	require.NoError(t, os.CopyFS(project, os.DirFS(filepath.Join(example, "project"))))
	read := func(path ...string) string {
		data, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(data)
	}
	scripts := map[string][]rig.Turn{
		"historian": {rig.Calling("read_text_file", `{"path": "changes/pending.md"}`), reportsPass},
		"inspector": {rig.Calling("read_text_file", `{"path": "logs/tests.txt"}`), reportsPass},
		"writer": {
			rig.Calling("create_directory", `{"path": "release"}`),
			rig.Calling("write_file", `{"path": "`+project+`/release/notes.md", "content": "CSV export"}`),
			rig.Calling("write_file", `{"path": "changes/pending.md", "content": ""}`),
			reportsPass,
		},
	}
	installed := strings.NewReplacer("command: npx", "command: mcp-server-filesystem", `-y, "@modelcontextprotocol/server-filesystem", `, "")
	h := newHome(t, installed.Replace(read(example, "config.yaml")), rig.Options{Play: func(q *rig.Request) (rig.Turn, error) {
		_, role, _ := strings.Cut(q.Prompt(), `"role":"`)
		role, _, _ = strings.Cut(role, `"`)
		return scripts[role][q.TurnNumber()], nil
	}}).with("PROJECT=" + project)

	h.ok("ingest", filepath.Join(example, "skills"))
	summary := cliJSON[dispatch.Summary](h, "orchestrate", "execute", filepath.Join(example, "dispatch.json"))
	assert.Equal(t, dispatch.Complete, summary.State.State)
	assert.Equal(t, "CSV export", read(project, "release/notes.md"))
	assert.Equal(t, read(example, "project/changes/pending.md"), read(project, "changes/pending.md"))
	var codes []o.Code
	for _, call := range cliJSON[provenance.Trace](h, "trace", string(summary.Preflight.RunID)).ToolCalls {
		codes = append(codes, call.Code)
	}
	assert.Equal(t, []o.Code{"", "", "", "", o.CodeOutOfScope}, codes)
}
