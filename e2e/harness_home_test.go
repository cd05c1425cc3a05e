package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
)

// baseConfig gives each of its keys to a config that does not set it.
var baseConfig = []string{
	"listen: 127.0.0.1:0",
	"models: {default: {base_url: '$RIG/v1'}}",
	"mcpServers: {rig: {url: '$RIG/mcp'}}",
}

// home is a Tidemark home with a rig of its own. Its engine starts with the
// first command that needs one, or with serve, and never outlives the test.
type home struct {
	t testing.TB
	// dir is TIDEMARK_HOME. work is the commands' working folder, where write puts files.
	dir, work string
	rig       *rig.Rig
	rigURL    string
	// env holds further KEY=VALUE pairs for commands, and so for the engine.
	env []string
}

// newHome makes a home. In config, $RIG stands for the rig's URL, $TIDEMARK for
// the binary and $WORK for the working folder. Unless config says otherwise, the
// default route and the server "rig" are the rig, under the default policy.
func newHome(t testing.TB, config string, options ...rig.Options) *home {
	t.Helper()
	h, stop := openHome(t, t.TempDir(), config, append(options, rig.Options{Bodies: true})[0])
	t.Cleanup(func() {
		stop()
		if log, err := os.ReadFile(filepath.Join(h.dir, "engine.log")); err == nil && t.Failed() {
			t.Logf("engine.log:\n%s", log)
		}
	})
	return h
}

func openHome(t testing.TB, root, config string, options rig.Options) (h *home, stop func()) {
	t.Helper()
	h = &home{t: t, dir: filepath.Join(root, "home"), work: filepath.Join(root, "work"), rig: rig.New(options)}
	require.NoError(t, os.MkdirAll(h.dir, 0o700))
	require.NoError(t, os.MkdirAll(h.work, 0o700))
	server := httptest.NewServer(h.rig)
	h.rigURL = server.URL
	h.configure(config)
	return h, func() {
		h.discardEngine()
		server.CloseClientConnections()
		server.Close()
	}
}

var sharedHome struct {
	sync.Mutex
	home *home
	stop func()
}

// shared returns the home that tests share, with its engine running on the base
// config. Its rig counts every test's calls: give workflows, keys and orders
// names of the test's own, and neither stop nor configure it.
func shared(t testing.TB) *home {
	t.Helper()
	sharedHome.Lock()
	defer sharedHome.Unlock()
	if sharedHome.home == nil {
		sharedHome.home, sharedHome.stop = openHome(t, filepath.Join(scratch, "shared"), "", rig.Options{Bodies: true})
	}
	h := sharedHome.home.in(t)
	h.work = t.TempDir()
	h.engine()
	return h
}

func closeShared() {
	if sharedHome.home != nil {
		sharedHome.stop()
	}
}

// in returns the same home, reporting to another test: a subtest, usually.
func (h *home) in(t testing.TB) *home {
	same := *h
	same.t = t
	return &same
}

// with returns the same home, whose commands get further KEY=VALUE pairs.
func (h *home) with(env ...string) *home {
	same := *h
	same.env = slices.Concat(h.env, env)
	return &same
}

// configure replaces config.yaml, reading config as newHome does.
func (h *home) configure(config string) {
	h.t.Helper()
	for _, line := range baseConfig {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+config, "\n"+key) {
			config += "\n" + line
		}
	}
	config = strings.NewReplacer("$RIG", h.rigURL, "$TIDEMARK", binary(h.t), "$WORK", h.work).Replace(config)
	require.NoError(h.t, os.WriteFile(filepath.Join(h.dir, "config.yaml"), []byte(config+"\n"), 0o600))
}

// write puts a file in the working folder and returns its absolute path.
func (h *home) write(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.work, name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(h.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// calls returns the rig's calls of a tool whose arguments hold marker.
func (h *home) calls(tool, marker string) []rig.ToolEntry {
	return slices.DeleteFunc(h.rig.Log().Tools, func(call rig.ToolEntry) bool {
		return call.Name != tool || !strings.Contains(string(call.Args), marker)
	})
}

// environ is this process's environment, less whatever would point a command away from the home.
func (h *home) environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "TIDEMARK_URL" || name == "TIDEMARK_TOKEN" || strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "OTEL_")
	})
	return slices.Concat(env, []string{"TIDEMARK_HOME=" + h.dir}, h.env)
}
