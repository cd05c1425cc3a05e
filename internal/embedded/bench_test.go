package embedded_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/internal/embedded"
)

const (
	token = "a-token-for-tests"
	queue = "bare"
)

func options(tb testing.TB) embedded.Options {
	return embedded.Options{
		Path:      filepath.Join(tb.TempDir(), "odd ?#% name.db"),
		Namespace: "default",
		Token:     token,
		Retention: 30 * 24 * time.Hour,
		Log:       slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

func empty(context.Context) error { return nil }

// bare runs waves of empty activities.
func bare(ctx workflow.Context, waves, width int) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour, HeartbeatTimeout: 5 * time.Second})
	for range waves {
		futures := make([]workflow.Future, width)
		for i := range futures {
			futures[i] = workflow.ExecuteActivity(ctx, empty)
		}
		for _, future := range futures {
			if err := future.Get(ctx, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// start runs a server with a worker, until stop is called or the test ends.
func start(tb testing.TB, o embedded.Options) (server *embedded.Server, c client.Client, stop func()) {
	server, err := embedded.Start(tb.Context(), o)
	require.NoError(tb, err)
	c, err = server.Dial(tb.Context(), client.Options{Logger: o.Log})
	require.NoError(tb, err)
	w := worker.New(c, queue, worker.Options{})
	w.RegisterWorkflow(bare)
	w.RegisterActivity(empty)
	require.NoError(tb, w.Start())
	stop = sync.OnceFunc(func() {
		w.Stop()
		c.Close()
		assert.NoError(tb, server.Stop())
	})
	tb.Cleanup(stop)
	return server, c, stop
}

func runBare(ctx context.Context, c client.Client, id string, waves, width int) error {
	run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: queue, EnableEagerStart: true}, bare, waves, width)
	if err != nil {
		return err
	}
	return run.Get(ctx, nil)
}

func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkBareWorkflow is the floor under every run: the server and an SDK worker, and none of Tidemark.
func BenchmarkBareWorkflow(b *testing.B) {
	_, c, _ := start(b, options(b))
	require.NoError(b, runBare(b.Context(), c, "", 1, 1))
	for _, shape := range []struct{ clients, waves, width int }{{1, 1, 1}, {1, 10, 1}, {1, 1, 100}, {16, 3, 1}} {
		b.Run(fmt.Sprintf("clients=%d/waves=%d/width=%d", shape.clients, shape.waves, shape.width), func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				var clients sync.WaitGroup
				for range shape.clients {
					clients.Go(func() { assert.NoError(b, runBare(b.Context(), c, "", shape.waves, shape.width)) })
				}
				clients.Wait()
			}
			activities := float64(b.N * shape.clients * shape.waves * shape.width)
			b.ReportMetric(activities/b.Elapsed().Seconds(), "activities/s")
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/activities, "cpu-ms/activity")
		})
	}
}
