package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/engine"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write an embedded home to a new .tar.gz file",
		Long: `Write an embedded home to a new .tar.gz file: its config, key, token and stores.
A background engine drains first and starts again afterwards; stop "serve" yourself.`,
		RunE: a.withHome(func(ctx context.Context, home config.Home, args []string) error {
			if err := engine.Backup(ctx, home, args[0]); err != nil {
				return err
			}
			return a.printf(map[string]string{"file": args[0]}, "Wrote %s. It holds the home's key and token: keep it private.", args[0])
		}),
	}
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Unpack a backup into a new home",
		RunE: a.withHome(func(ctx context.Context, home config.Home, args []string) error {
			if err := engine.Restore(ctx, home, args[0]); err != nil {
				return err
			}
			return a.printf(home, "Restored into %s. Runs that were open go on when its engine starts.", home.Data)
		}),
	}
}

func (a *app) keyCommand() *cobra.Command {
	command := &cobra.Command{Use: "key", Short: "Rotate the key that seals the journal"}
	command.AddCommand(&cobra.Command{
		Use:   "rotate",
		Short: "Seal new runs under a new key, and keep the old ones for open runs and traces",
		RunE: a.withHome(func(ctx context.Context, home config.Home, _ []string) error {
			ids, err := engine.RotateKey(ctx, home)
			if err != nil {
				return err
			}
			return a.printf(map[string][]string{"keys": ids}, "New runs are sealed under key %s. The home keeps %s.", ids[0], count(len(ids)-1, "older key"))
		}),
	})
	return command
}

func (a *app) copyGraphCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "copy-graph",
		Short: "Copy the embedded graph into the Neo4j database that graph.url names",
		RunE: a.withHome(func(ctx context.Context, home config.Home, _ []string) error {
			nodes, edges, err := engine.CopyGraph(ctx, home)
			if err != nil {
				return err
			}
			return a.printf(map[string]int{"nodes": nodes, "edges": edges}, "Copied %s and %s.", count(nodes, "node"), count(edges, "edge"))
		}),
	}
}
