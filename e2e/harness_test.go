// Package e2e tests the built binary as its users drive it, on the real engine.
// Only the model is scripted.
//
// A test takes shared(t), or newHome(t, config) when it needs its own config,
// its own counts of calls, or to stop the engine. TIDEMARK_BIN names a binary
// that is already built.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
)

// patience bounds every wait. It is reached only when a test fails.
const patience = 90 * time.Second

// scratch holds what the tests share, and lasts as long as they do.
var scratch string

func TestMain(m *testing.M) {
	toolstest.ServeIfChild()
	var err error
	if scratch, err = os.MkdirTemp("", "tidemark-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	defer closeShared()
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TIDEMARK_BIN"); path != "" {
		return filepath.Abs(path)
	}
	path := filepath.Join(scratch, "tidemark")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../cmd/tidemark").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// binary returns the path of tidemark, which is built once.
func binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

// eventually waits until holds, which it calls on the test's own goroutine.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 250*time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
		time.Sleep(pause)
	}
}

// decode reads exactly one JSON value.
func decode[T any, S ~string | ~[]byte](t testing.TB, text S) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), "not one JSON value of type %T: %s", value, text)
	return value
}
