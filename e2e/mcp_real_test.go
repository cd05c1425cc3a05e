package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestCommunityMCPServers(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	home := newHome(t, `
mcpServers:
  memory: {command: mcp-server-memory, env: {MEMORY_FILE_PATH: '$WORK/memory.jsonl'}}
  fs: {command: mcp-server-filesystem, args: ['$WORK']}
  git: {command: mcp-server-git}
policy:
  - {tools: [memory/create_entities, fs/create_directory, git/git_add], tier: auto}`)

	t.Run("eight parallel writers leave eight entities", func(t *testing.T) {
		h, definition := home.in(t), "name: writers\nsteps:\n"
		for i := range 8 {
			write := rig.Calling("create_entities", fmt.Sprintf(`{"entities":[{"name":"e%d","entityType":"step","observations":[]}]}`, i))
			definition += fmt.Sprintf("  - {id: w%d, task: '%s', tools: [memory/create_entities]}\n", i, rig.Token(write))
		}
		run := h.run(definition)
		require.Equal(t, ontology.Completed, run.Status, run.Error)
		stored, err := os.ReadFile(filepath.Join(h.work, "memory.jsonl"))
		require.NoError(t, err)
		assert.Equal(t, 8, strings.Count(string(stored), `"type":"entity"`), string(stored))
		assert.Len(t, decode[struct{ Entities []any }](t, h.callsTool("memory/read_graph", "{}").Output).Entities, 8)
	})

	t.Run("four steps on a file system", func(t *testing.T) {
		h := home.in(t)
		source, folder := h.write("tide.txt", "High water at six."), filepath.Join(h.work, "out")
		run := h.run(fmt.Sprintf(`
name: copy
steps:
  - {id: read, tool: fs/read_text_file, args: {path: %q}}
  - {id: folder, task: '%s', tools: [fs/*]}
  - {id: write, tool: fs/write_file, args: {path: %q, content: "{{ steps.read.output.content }}"}, depends_on: [read, folder]}
  - {id: list, tool: fs/list_directory, args: {path: %q}, depends_on: [write]}`,
			source, rig.Token(rig.Calling("create_directory", fmt.Sprintf(`{"path":%q}`, folder))), folder+"/copy.txt", folder))
		require.Equal(t, ontology.Waiting, run.Status, run.Error)
		assert.NoFileExists(t, folder+"/copy.txt")
		h.ok("approve", run.ApprovalRequest.ApprovalID)
		assert.Contains(t, h.wait(run.RunID).Output, "copy.txt")
		copied, err := os.ReadFile(folder + "/copy.txt")
		require.NoError(t, err)
		assert.Equal(t, "High water at six.", string(copied))
		assert.Len(t, cliJSON[provenance.Trace](h, "trace", string(run.RunID)).ToolCalls, 4)
	})

	t.Run("git", func(t *testing.T) {
		h := home.in(t)
		repo := filepath.Dir(h.write("repo/ebb.txt", "ebb"))
		require.NoError(t, exec.Command("git", "init", "-q", repo).Run())
		run, request := h.plays("tools: [git/*]",
			rig.Calling("git_add", fmt.Sprintf(`{"repo_path":%q,"files":["ebb.txt"]}`, repo)), rig.Calling("git_status", fmt.Sprintf(`{"repo_path":%q}`, repo)))
		require.Equal(t, ontology.Completed, run.Status, run.Error)
		assert.Regexp(t, `new file: +ebb.txt`, request.Get("messages.@reverse.0.content").Str)
	})
}
