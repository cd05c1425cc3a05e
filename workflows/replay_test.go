package workflows_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/tidemark-run/tidemark/workflows"
)

func replay(t *testing.T, recorded []byte) error {
	events, err := client.HistoryFromJSON(bytes.NewReader(recorded), client.HistoryJSONOptions{})
	require.NoError(t, err)
	replayer := worker.NewWorkflowReplayer()
	workflows.Register(replayer)
	return replayer.ReplayWorkflowHistory(slog.New(slog.DiscardHandler), events)
}

// The histories come from `go test ./e2e -run TestRecord -record NAME`.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob(filepath.Join("testdata", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			recorded, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, replay(t, recorded))
			changed := strings.NewReplacer(`"run_agent"`, `"another"`, `"commit_provenance"`, `"another"`).Replace(string(recorded))
			require.Error(t, replay(t, []byte(changed)), "a changed history must not replay")
		})
	}
}
