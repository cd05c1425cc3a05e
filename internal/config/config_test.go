package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

func faults(t *testing.T, text string) []ontology.Fault {
	t.Helper()
	_, err := config.Parse("config.yaml", []byte(text))
	var failure *ontology.Failure
	require.ErrorAs(t, err, &failure)
	return failure.Faults
}

func TestMissingAndEmptyFilesGiveDefaults(t *testing.T) {
	missing, err := config.Load(filepath.Join(t.TempDir(), "config.yaml"))
	require.NoError(t, err)
	assert.Equal(t, 30*24*time.Hour, missing.Retention.History.Std())
	assert.Equal(t, config.Temporal{Namespace: "default", TaskQueue: "tidemark"}, missing.Temporal)
	empty, err := config.Parse("config.yaml", []byte("# nothing yet\n"))
	require.NoError(t, err)
	assert.Equal(t, missing, empty)
}

func TestReferences(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("from ${A} file\n"), 0o600))
	t.Setenv("A", "alpha")
	t.Setenv("EMPTY", "")
	text := []byte(`mcpServers:
  s:
    command: run
    cwd: work
    args: ["${A}-${env:A}", "${EMPTY:-x}${UNSET_HERE:-y}", "${EMPTY}", "${file:secret}", "$${A} $A"]`)
	file := filepath.Join(dir, "config.yaml")
	cfg, err := config.Parse(file, text)
	require.NoError(t, err)
	assert.Equal(t, []string{"alpha-alpha", "xy", "", "from ${A} file", "${A} $A"}, cfg.Servers["s"].Args)
	assert.Equal(t, filepath.Join(dir, "work"), cfg.Servers["s"].Cwd)

	same, err := config.Parse(file, append(text, "\n# a comment"...))
	require.NoError(t, err)
	assert.Equal(t, cfg.Fingerprint(), same.Fingerprint())
	t.Setenv("A", "rotated")
	changed, err := config.Parse(file, text)
	require.NoError(t, err)
	assert.NotEqual(t, cfg.Fingerprint(), changed.Fingerprint())
}

func TestEveryFaultHasItsLine(t *testing.T) {
	got := faults(t, `models:
  default:
    base_url: localhost:8000
    modle: x
    api_key: ${UNSET_HERE}
    fallback: defualt
listen: 0.0.0.0:7420
`)
	want := map[int]string{3: "http://", 4: `"model"`, 5: "UNSET_HERE is not set", 6: `did you mean "default"`, 7: "behind_proxy"}
	require.Len(t, got, len(want))
	for _, fault := range got {
		assert.Equal(t, "config.yaml", fault.File)
		require.Contains(t, want, fault.Line)
		assert.Contains(t, fault.Message, want[fault.Line])
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`models: {a: {base_url: "http://x", fallback: a}}`:   "leads back",
		`models: {a: {model: m}}`:                            "needs base_url",
		`mcpServers: {s: {command: x, url: "http://x"}}`:     "either command or url",
		`mcpServers: {s: {command: x, headers: {a: b}}}`:     "do not apply",
		`mcpServers: {a/b: {command: x}}`:                    "without a slash",
		`policy: [{tools: "*", tier: aut}]`:                  `did you mean "auto"`,
		`policy: [{tools: charge, tier: auto}]`:              "server/tool",
		`notify: [{url: "http://x", on: [done]}]`:            "waiting, completed",
		`policy: [{tools: "*", tier: auto, approvers: ops}]`: `policy[0].approvers: "ops" is nobody`,
		`acl: [{who: alice, run: "*"}]`:                      `acl[0].who: "alice" is nobody`,
		`acl: [{who: "user:a"}]`:                             "grants nothing",
		`token: short`:                                       "at least 16",
		`keys: [short]`:                                      "at least 32",
		`listen: "7420"`:                                     "HOST:PORT",
		`listen: ":7420"`:                                    "beyond this machine",
		`tls: {cert: a, key: b}`:                             "unusable",
		`temporal: {api_key: k}`:                             "needs address",
		`journal: {url: "mysql://x"}`:                        "postgres://",
		`graph: {password: p}`:                               "needs url",
		`oidc: {issuer: "https://x"}`:                        "audience",
		`worker: {max_steps: -1}`:                            "negative",
		`retention: {history: 5m}`:                           "at least 1h",
		`token: "${A B}"`:                                    "a reference is",
		`token: "${file:absent}"`:                            "no such file",
		"mcpServers: {billing: {command: x}}\npolicy: [{tools: biling/*, tier: forbidden}]": `did you mean "billing"`,
	} {
		got := faults(t, text)
		if assert.Len(t, got, 1, text) {
			assert.Contains(t, got[0].Message, want, text)
		}
	}
}

func TestFaultsHoldNoSecret(t *testing.T) {
	t.Setenv("SECRET", "hunter2\"hunter2")
	for _, text := range []string{
		`retention: {content: "${SECRET}"}`,
		`worker: {max_steps: "${SECRET}"}`,
		`search: {embedding: "${SECRET}"}`,
		`graph: {url: "http://neo4j:hunter2@host"}`,
		`journal: {url: "mysql://user:hunter2@host"}`,
	} {
		for _, fault := range faults(t, text) {
			assert.NotContains(t, fault.Message, "hunter2", text)
		}
	}
}

func TestASecretThatStartsWithAnotherIsConcealedWhole(t *testing.T) {
	t.Setenv("NAME", "admin")
	t.Setenv("SECRET", "admin-hunter2")
	got := faults(t, "graph: {url: 'neo4j://host', username: '${NAME}'}\nsearch: {embedding: '${SECRET}'}")
	require.Len(t, got, 1)
	assert.Contains(t, got[0].Message, `"${SECRET}"`)
}

func TestFindHome(t *testing.T) {
	t.Setenv("HOME", "/user")
	t.Setenv("XDG_CONFIG_HOME", "/settings")
	t.Setenv("XDG_DATA_HOME", "relative")
	for _, c := range []struct{ flag, env, config, data string }{
		{"", "", "/settings/tidemark/config.yaml", "/user/.local/share/tidemark"},
		{"", "/env", "/env/config.yaml", "/env"},
		{"/flag", "/env", "/flag/config.yaml", "/flag"},
	} {
		t.Setenv("TIDEMARK_HOME", c.env)
		home, err := config.FindHome(c.flag)
		require.NoError(t, err)
		assert.Equal(t, config.Home{Config: c.config, Data: c.data}, home)
	}
}
