// Command tidemark runs agent workflows durably, on your own model and MCP tools.
package main

import (
	"os"

	"github.com/tidemark-run/tidemark/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
