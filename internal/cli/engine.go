package cli

import (
	"context"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/engine"
)

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the home's engine; open runs go on when it next starts",
		RunE: a.withHome(func(ctx context.Context, home config.Home, _ []string) error {
			stopped, err := engine.Stop(ctx, home)
			if err != nil {
				return err
			}
			message := "No engine is running."
			if stopped {
				message = "The engine has stopped."
			}
			return a.printf(map[string]bool{"stopped": stopped}, "%s", message)
		}),
	}
}

func (a *app) envCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point clients at the home's engine",
		Long: `Print the variables that point Temporal's CLI and SDKs, and REST clients, at the
home's engine. They include its token. The addresses hold until the engine stops.`,
		Example: `  eval "$(tidemark env)"
  temporal workflow list`,
		RunE: func(command *cobra.Command, _ []string) error {
			info, err := a.ensure(command.Context(), false)
			if err != nil {
				return err
			}
			variables := map[string]string{
				"TIDEMARK_URL": info.API, "TIDEMARK_TOKEN": info.Token,
				"TEMPORAL_ADDRESS": info.Temporal, "TEMPORAL_NAMESPACE": info.Namespace,
			}
			if info.Embedded {
				// An API key turns TLS on by default, and the embedded frontend is plain loopback.
				variables["TEMPORAL_API_KEY"], variables["TEMPORAL_TLS"] = info.Token, "false"
			}
			return a.print(variables, func(out *stream) {
				for _, name := range slices.Sorted(maps.Keys(variables)) {
					out.printf("export %s=%s\n", name, shellQuote(variables[name]))
				}
			})
		},
	}
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.printf(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform},
				"tidemark %s (%s, %s)", version(), runtime.Version(), platform)
		},
	}
}
