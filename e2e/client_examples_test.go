package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
)

func TestStockClientsConnectThroughEnv(t *testing.T) {
	rig.Real(t)
	t.Parallel()
	installed := os.Getenv("TIDEMARK_TEST_CLIENTS")
	require.NotEmpty(t, installed, "TIDEMARK_TEST_CLIENTS is not set: run .ci/setup.d/clients.sh and source clients.env")
	h := shared(t)
	require.NoError(t, os.CopyFS(h.work, os.DirFS("../examples/clients")))
	h.ok("ingest", "signoff.yaml")
	shell := func(t *testing.T, script string) result {
		command := exec.Command("sh", "-ec", `eval "$("$0" env)"; `+script, binary(t))
		command.Dir, command.Env = h.work, append(h.environ(), "PATH="+filepath.Join(installed, "venv", "bin")+":"+os.Getenv("PATH"))
		return launch(t, command).wait()
	}

	const transcript = "waiting: Release version 2.0.0?\ncompleted: Version 2.0.0 was approved: tested\n"
	for name, script := range map[string]string{
		"Python":     "python python/signoff.py",
		"TypeScript": `cd typescript; ln -sfn "$TIDEMARK_TEST_CLIENTS/node_modules" node_modules; npm start --silent`,
	} {
		t.Run(name, func(t *testing.T) {
			got := shell(t, script)
			require.Equal(t, transcript, got.stdout, got.stderr)
		})
	}
	t.Run("the temporal CLI", func(t *testing.T) {
		got := shell(t, `
			temporal workflow start -w release-2 -t tidemark --type RunWorkflow -i '{"workflow": "signoff", "inputs": {"version": "2.0.0"}}'
			temporal workflow update execute -w release-2 --name wait
			temporal workflow update execute -w release-2 --name approval -i '{"step": "signoff", "approved": true, "reason": "tested"}'
			temporal workflow result -w release-2`)
		require.Contains(t, got.stdout, "Version 2.0.0 was approved: tested", got.stderr)
		require.Contains(t, shell(t, "TEMPORAL_API_KEY=wrong temporal workflow list").stderr, "unauthorized")
	})
}
