package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// doctorFindings runs doctor, which must exit with code, and returns "ok: MESSAGE" or "fault: MESSAGE" by "KIND NAME".
func (h *home) doctorFindings(code int) map[string]string {
	h.t.Helper()
	found := map[string]string{}
	for _, finding := range decode[[]struct {
		Kind, Name, Message string
		OK                  bool
	}](h.t, h.expect(code, "doctor", "--json").stdout) {
		found[finding.Kind+" "+finding.Name] = map[bool]string{true: "ok: ", false: "fault: "}[finding.OK] + finding.Message
	}
	return found
}

// callsFirstTool is a model that does what doctor asks.
var callsFirstTool = rig.Options{Play: func(q *rig.Request) (rig.Turn, error) {
	return rig.Calling(q.ToolNames()[0], `{"city":"Paris"}`), nil
}}

func TestDoctorSaysHowToFixEachFault(t *testing.T) {
	t.Parallel()
	serving := func(turn rig.Turn, err error) string {
		server := httptest.NewServer(rig.New(rig.Options{Play: func(*rig.Request) (rig.Turn, error) { return turn, err }}))
		t.Cleanup(server.Close)
		return server.URL
	}
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(hangsUp.Close)
	h := newHome(t, fmt.Sprintf(`
models:
  default: {base_url: $RIG/v1, context_window: 4096}
  vllm: {base_url: %s/v1}
  leaks: {base_url: %s/v1}
  prose: {base_url: %s/v1}
  path: {base_url: $RIG}
  down: {base_url: %[4]s/v1}
mcpServers:
  rig: {url: $RIG/mcp}
  typo: {url: $RIG/mcp}
  path: {url: $RIG/nowhere}
  down: {url: %[4]s/mcp}
  missing: {command: no-such-server}
  crashes: {command: sh, args: [-c, "echo TOKEN is not set >&2; exit 4"]}
policy: [{tools: typo/chrage, tier: auto}]`,
		serving(rig.Turn{}, fmt.Errorf(`"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`)),
		serving(rig.Turn{Text: `[TOOL_CALLS][{"name":"get_weather","arguments":{}}]`}, nil),
		serving(rig.Turn{Text: "It is sunny."}, nil), hangsUp.URL), callsFirstTool)
	found := h.doctorFindings(1)
	for name, want := range map[string]string{
		"route default":  `^ok: rig calls tools.*4,?096`,
		"route vllm":     `^fault: .*start vLLM with --enable-auto-tool-choice`,
		"route leaks":    `^fault: .*--tool-call-parser mistral`,
		"route prose":    `^fault: .*llama.cpp with --jinja`,
		"route path":     `^fault: .*ends in /v1`,
		"route down":     `^fault: .*base_url`,
		"server rig":     `^ok: 5 tools, 2 approval_required, 3 auto`,
		"server typo":    `^fault: .*typo/charge`,
		"server path":    `^fault: .*404.*check its url`,
		"server down":    `^fault: .*url`,
		"server missing": `^fault: .*no-such-server.*install`,
		"server crashes": `(?s)^fault: .*exit status 4.*TOKEN is not set`,
	} {
		assert.Regexp(t, want, found[name], name)
	}
	assert.Empty(t, h.rig.Log().Tools)

	h.configure("modles: {}")
	assert.Regexp(t, `^fault: .*:1: .*"models"`, h.doctorFindings(1)["config "+filepath.Join(h.dir, "config.yaml")])
}

func TestImportedServersWorkAndAreListed(t *testing.T) {
	t.Parallel()
	h := newHome(t, "", callsFirstTool).with("RIG_TOKEN=kept-out-of-the-config")
	config := filepath.Join(h.dir, "config.yaml")
	require.NoError(t, os.Remove(config))
	h.ok("init", "--model", h.rigURL, "--mcp", h.write(".vscode/mcp.json", fmt.Sprintf(`{
		// as VS Code writes it
		"servers": {
			"rig": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${env:RIG_TOKEN}"}},
			"files": {"command": %q, "args": ["files", "${workspaceFolder}", "--write"]},
		}}`, h.rigURL+"/mcp", binary(t))))
	written, err := os.ReadFile(config)
	require.NoError(t, err)
	assert.NotContains(t, string(written), "kept-out")
	assert.Contains(t, h.doctorFindings(0)["server files"], "4 tools")

	require.NoError(t, os.WriteFile(config, append(written, `
listen: 127.0.0.1:0
policy:
  - {tools: rig/note, tier: auto, repeatable: true}
  - {tools: rig/broken, tier: forbidden}
`...), 0o600))
	listed := map[string]string{}
	for _, tool := range cliJSON[[]ontology.ToolListing](h, "list", "tools") {
		listed[tool.Name] = fmt.Sprint(tool.Tier, " ", tool.Repeatable)
	}
	assert.Subset(t, listed, map[string]string{
		"rig/lookup": "auto true", "rig/charge": "approval_required false", "rig/note": "auto true", "rig/broken": "forbidden true",
		"files/read_text_file": "auto true",
	})
	assert.Regexp(t, `rig/charge +approval_required +no`, h.ok("list", "tools"))
	h.write("tide.txt", "High water at six.")
	assert.Equal(t, "High water at six.", h.callsTool("files/read_text_file", "{path: tide.txt}").Output)
}
