package cli

import (
	"context"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/engine"
	"github.com/tidemark-run/tidemark/ontology"
)

// remote reports whether TIDEMARK_URL names the engine. The --home flag overrides it.
func (a *app) remote() bool { return os.Getenv("TIDEMARK_URL") != "" && a.homeFlag == "" }

// home locates the config and the data.
func (a *app) home() (config.Home, error) { return config.FindHome(a.homeFlag) }

// connect returns a client of the engine, which it starts if none is running.
func (a *app) connect(ctx context.Context) (*apiclient.Client, error) { return a.dial(ctx, false) }

// connectFresh is connect for commands that start work: it restarts a
// background engine whose binary, config or secrets have changed.
func (a *app) connectFresh(ctx context.Context) (*apiclient.Client, error) { return a.dial(ctx, true) }

func (a *app) dial(ctx context.Context, restartIfChanged bool) (*apiclient.Client, error) {
	if a.client != nil {
		return a.client, nil
	}
	if address := os.Getenv("TIDEMARK_URL"); a.remote() {
		if !isHTTP(address) {
			return nil, ontology.Failf(ontology.CodeInvalid, "TIDEMARK_URL is %q: expected a URL such as https://tidemark.example", address)
		}
		a.client = apiclient.New(address, os.Getenv("TIDEMARK_TOKEN"))
		return a.client, nil
	}
	info, err := a.ensure(ctx, restartIfChanged)
	if err != nil {
		return nil, err
	}
	a.client = a.localClient(info)
	return a.client, nil
}

// ensure returns the home's own engine, whatever TIDEMARK_URL says.
func (a *app) ensure(ctx context.Context, restartIfChanged bool) (engine.Info, error) {
	home, err := a.home()
	if err != nil {
		return engine.Info{}, err
	}
	if _, running := engine.Running(home); !running && a.stderr.terminal {
		a.stderr.printf("%s\n", a.stderr.paint(dim, "Starting the engine in the background."))
	}
	info, err := engine.Ensure(ctx, home, restartIfChanged)
	if info.Stale != "" {
		a.notef("Note: %s", info.Stale)
	}
	return info, err
}

// localClient calls the home's engine: as the home, unless TIDEMARK_TOKEN alone names someone else.
func (a *app) localClient(info engine.Info) *apiclient.Client {
	if token := os.Getenv("TIDEMARK_TOKEN"); token != "" && os.Getenv("TIDEMARK_URL") == "" {
		return apiclient.New(info.API, token)
	}
	return apiclient.New(info.API, info.Token)
}

func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// withHome makes the RunE of a command that works on the home's own files, whatever TIDEMARK_URL says.
func (a *app) withHome(do func(ctx context.Context, home config.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		home, err := a.home()
		if err != nil {
			return err
		}
		return do(command.Context(), home, args)
	}
}

// withEngine makes the RunE of a command that calls the engine.
func (a *app) withEngine(do func(ctx context.Context, c *apiclient.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		return do(command.Context(), c, args)
	}
}

// withRun is withEngine for a command whose first argument is a run id.
func (a *app) withRun(do func(ctx context.Context, c *apiclient.Client, run ontology.RunID, rest []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		run, err := ontology.ParseRunID(args[0])
		if err != nil {
			return err
		}
		return a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			return do(ctx, c, run, args[1:])
		})(command, args)
	}
}

// optional returns the first argument, or "" if there is none.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
