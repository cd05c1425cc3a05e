package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/engine"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the engine in the foreground: the API, a worker and, unless the config names one, Temporal",
		Long: `Run the engine in the foreground: the API, a worker and, unless the config names
one, a Temporal server. Its log goes to stderr, as JSON.

On SIGTERM or Ctrl-C, tool calls under way finish first. A second signal ends it at once.`,
		RunE: a.withHome(func(ctx context.Context, home config.Home, _ []string) error {
			return engine.Serve(ctx, home, version(), func(info engine.Info) {
				_ = a.printf(map[string]any{"pid": info.PID, "api": info.Listen, "temporal": info.Temporal, "ui": info.UI},
					"The engine is ready at %s, with Temporal at %s.", info.Listen, info.Temporal)
			})
		}),
	}
}

func (a *app) workerCommand() *cobra.Command {
	var probes string
	command := &cobra.Command{
		Use:   "worker [--probes HOST:PORT]",
		Short: "Run one more worker of a cluster, with no API",
		Long: `Run one more worker of a cluster, with no API. Give it the config of the others:
the same temporal, journal, graph and keys. Its log goes to stderr, as JSON.

On SIGTERM or Ctrl-C, tool calls under way finish first. A second signal ends it at once.`,
		RunE: a.withHome(func(ctx context.Context, home config.Home, _ []string) error {
			return engine.Work(ctx, home, probes, func(queue string) {
				_ = a.printf(map[string]any{"ready": true, "task_queue": queue}, "The worker is ready, on task queue %s.", queue)
			})
		}),
	}
	command.Flags().StringVar(&probes, "probes", "", "serve /healthz, /readyz and /metrics at `HOST:PORT`")
	return command
}
