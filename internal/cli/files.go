package cli

import (
	"context"
	"errors"

	"github.com/mark3labs/mcp-go/server"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/filetools"
)

func (a *app) filesCommand() *cobra.Command {
	var writable bool
	command := &cobra.Command{
		Use:   "files DIR",
		Short: "Serve MCP file tools on stdio, confined to one folder",
		Long: `Serve MCP file tools on stdio, confined to one folder: list_directory,
read_text_file, search_files and, with --write, write_file. In a config:

  mcpServers:
    files: {command: tidemark, args: [files, /path/to/folder, --write]}`,
		RunE: func(command *cobra.Command, args []string) error {
			tools, err := filetools.New(args[0], writable)
			if err != nil {
				return err
			}
			if err := server.NewStdioServer(tools).Listen(command.Context(), a.stdin, a.stdout); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	command.Flags().BoolVar(&writable, "write", false, "offer write_file too")
	return command
}
