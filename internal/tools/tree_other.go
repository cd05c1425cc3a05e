//go:build !unix

package tools

import (
	"log/slog"
	"os"
	"os/exec"
)

// tree is only the command itself where there are no process groups.
type tree struct{ process *os.Process }

func startTree(cmd *exec.Cmd, _ *slog.Logger) (*tree, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &tree{process: cmd.Process}, nil
}

func (t *tree) terminate() { t.kill() }
func (t *tree) kill()      { _ = t.process.Kill() }
