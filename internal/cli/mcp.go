package cli

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/mcpserver"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve Tidemark's tools to an MCP client, on stdio",
		Long: `Serve graph_orchestrate, graph_workflows and graph_jobs to an MCP client, on stdio.
Calls go to the home's engine, which is started when needed, or to TIDEMARK_URL.`,
		Example: "  claude mcp add tidemark -- tidemark mcp",
		RunE: func(command *cobra.Command, _ []string) error {
			var connecting sync.Mutex
			err := mcpserver.ServeStdio(command.Context(), a.stdin, os.Stdout, version(), func(ctx context.Context) (string, string, error) {
				connecting.Lock()
				defer connecting.Unlock()
				a.client = nil // the engine of the last call may have gone idle and exited
				c, err := a.connectFresh(ctx)
				if err != nil {
					a.notef("Cannot reach the engine: %v", err) // it may name paths, so the client is told only the code
					return "", "", err
				}
				return c.URL, c.Token, nil
			})
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
}
