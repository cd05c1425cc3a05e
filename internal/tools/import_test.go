package tools

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

var clientFiles = []struct {
	client, file, text, want string
	notes                    []string
}{
	{"Claude", "/p/.mcp.json",
		"\ufeff" + `{"mcpServers":{"git":{"command":"uvx","args":["mcp-server-git","${REPO:-.}",9007199254740993],"env":{"PORT":80,"K":"${KEY}"}},
		"web":{"type":"sse","url":"https://a.example/sse"}}}`,
		`{"git":{"command":"uvx","args":["mcp-server-git","${REPO:-.}","9007199254740993"],"env":{"PORT":"80","K":"${KEY}"}},
		"web":{"type":"sse","url":"https://a.example/sse"}}`, nil},
	{"Claude Code projects", "/h/.claude.json",
		`{"mcpServers":{"a":{"command":"x"}},"projects":{"/p":{"mcpServers":{"a":{"command":"./y"}}}}}`,
		`{"a":{"command":"x"},"a-2":{"command":"./y","cwd":"/p"}}`, []string{"a: renamed to a-2"}},
	{"VS Code", "/p/.vscode/mcp.json",
		`{ // a comment, with "quotes"
		"inputs":[{"id":"api-key"}], /* another */ "servers":{"my/fs":{"type":"stdio","command":"fs","args":["${workspaceFolder}/src","${userHome}","${config:x}",],"envFile":".env"},
		"web":{"type":"http","url":"https://a.example//mcp","headers":{"Authorization":"Bearer ${input:api-key}","X":"${env:X}"}},},}`,
		`{"my-fs":{"command":"fs","args":["/p/src","${HOME}","$${config:x}"]},
		"web":{"url":"https://a.example//mcp","headers":{"Authorization":"Bearer ${API_KEY}","X":"${X}"}}}`,
		[]string{"plain text", "envFile", "renamed to my-fs", "variable API_KEY"}},
	{"VS Code settings", "settings.json", `{"editor.tabSize":2,"mcp":{"servers":{"a":{"command":"x"}}}}`, `{"a":{"command":"x"}}`, nil},
	{"Cline", "cline.json",
		`{"mcpServers":{"a":{"type":"streamableHttp","url":"http://a.example","timeout":90,"autoApprove":["rm"],"disabled":false},"b":{"command":"x","disabled":true},"c":{"type":"ws","url":"ws://a.example"},"d":7}}`,
		`{"a":{"url":"http://a.example","timeout":"1m30s"}}`, []string{"1m30s", "policy", "disabled", `"ws"`, "d: left out"}},
	{"Gemini and Windsurf", "settings.json",
		`{"mcpServers":{"a":{"httpUrl":"http://a.example","headers":{"A":"Bearer $T"},"timeout":30000},"b":{"serverUrl":"http://b.example"},"c":{"command":"sh","args":["-c","echo $A"],"env":{"K":"$KEY"}}}}`,
		`{"a":{"url":"http://a.example","headers":{"A":"Bearer ${T}"},"timeout":"30s"},"b":{"url":"http://b.example"},"c":{"command":"sh","args":["-c","echo $A"],"env":{"K":"${KEY}"}}}`, []string{"30s"}},
	{"home folders", "/p/mcp.json", `{"mcpServers":{"a":{"command":"./x","cwd":"~/x"},"b":{"command":"x","cwd":"~"},"c":{"command":"x","cwd":"~ann/x"}}}`,
		`{"a":{"command":"./x","cwd":"${HOME}/x"},"b":{"command":"x","cwd":"${HOME}"},"c":{"command":"x","cwd":"~ann/x"}}`, []string{"c: its cwd"}},
	{"Zed", "settings.json", `{"context_servers":{"a":{"command":{"path":"x","args":["1"],"env":null},"settings":{}}}}`, `{"a":{"command":"x","args":["1"]}}`, nil},
	{"OpenCode", "opencode.jsonc", `{"mcp":{"a":{"type":"local","command":["npx","x"],"environment":{"A":"{env:A}","B":"{file:/k}"}}}}`,
		`{"a":{"command":"npx","args":["x"],"env":{"A":"${A}","B":"${file:/k}"}}}`, nil},
	{"Continue", "config.yaml", "mcpServers:\n  - name: My DB\n    command: db\n    env: {K: '${{ secrets.DB_KEY }}'}\n",
		`{"My-DB":{"command":"db","env":{"K":"${DB_KEY}"}}}`, []string{"DB_KEY", "renamed"}},
}

func TestImport(t *testing.T) {
	for _, c := range clientFiles {
		t.Run(c.client, func(t *testing.T) {
			servers, notes, err := Import(c.file, []byte(c.text))
			require.NoError(t, err)
			assert.JSONEq(t, c.want, string(ontology.JSON(servers)))
			require.Len(t, notes, len(c.notes))
			for i, note := range c.notes {
				assert.Contains(t, notes[i], note)
			}
		})
	}
}

func TestImportedServersLoadAsAConfig(t *testing.T) {
	t.Setenv("API_KEY", "k")
	t.Setenv("X", "x")
	t.Setenv("HOME", "/h")
	servers, _, err := Import(clientFiles[2].file, []byte(clientFiles[2].text))
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(file, ontology.JSON(config.Config{Servers: servers}), 0o600))
	loaded, err := config.Load(file)
	require.NoError(t, err)
	assert.Equal(t, []string{"/p/src", "/h", "${config:x}"}, loaded.Servers["my-fs"].Args)
	assert.Equal(t, "Bearer k", loaded.Servers["web"].Headers["Authorization"])
}

func TestImportRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"/* a\nb */\n{\"mcpServers\": {]}": "mcp.json:3",
		`[]`:                               "no usable MCP server",
		`{"mcpServers":{"a":{"args":[]}}}`: "a: left out",
	} {
		_, _, err := Import("mcp.json", []byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzImport(f *testing.F) {
	for _, c := range clientFiles {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		servers, _, err := Import("mcp.json", data)
		require.Equal(t, err == nil, len(servers) > 0)
		for name, server := range servers {
			require.NotContains(t, name, "/")
			require.NotEqual(t, server.Command == "", server.URL == "")
		}
	})
}
