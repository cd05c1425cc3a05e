package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/starter"
	"github.com/tidemark-run/tidemark/worker"
)

// This test's own process is the worker, through public packages alone.
func TestWorkerInAnotherProgram(t *testing.T) {
	t.Parallel()
	host := newHome(t, "")
	h := newHome(t, fmt.Sprintf("temporal: {address: %q, api_key: %s, plaintext: true, task_queue: guest}", host.engine().Temporal, host.engine().Token))
	h.define(oneStep)
	h.ok("stop")

	config, err := worker.LoadConfig(filepath.Join(h.dir, "config.yaml"))
	require.NoError(t, err)
	assert.ErrorContains(t, worker.Run(t.Context(), worker.Options{}), "LoadConfig")
	assert.ErrorContains(t, worker.Run(t.Context(), worker.Options{Config: config}), "DataDir")
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- worker.Run(ctx, worker.Options{Config: config, DataDir: h.dir, Log: slog.New(slog.DiscardHandler)})
	}()

	run, err := starter.Starter{Client: host.temporal(), TaskQueue: "guest"}.Start(ctx, ontology.RunRequest{Workflow: "one-step"})
	require.NoError(t, err)
	envelope, err := run.Result(ctx)
	require.NoError(t, err)
	assert.Equal(t, "hello", envelope.Output)
	stop()
	assert.NoError(t, <-ended)
}
