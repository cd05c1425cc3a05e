package cli

import (
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/offline"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) testCommand() *cobra.Command {
	var only string
	command := &cobra.Command{
		Use:   "test PATH...",
		Short: "Test workflows offline, with scripted models, tools and decisions",
		Long: `Test workflows offline. The scheduler, the executor and the policy are the real
ones; model replies, tool results and decisions come from the test file, and
time is skipped. It needs no model, server, config or engine.

A PATH is a test file, a definition that has NAME.test.yaml beside it, or a
folder to search for those. A test file looks like this:

  tools:
    billing/refund: {result: {id: R-1}}
  tests:
    - name: an approved refund is paid once
      inputs: {order: A-1}
      model:
        assess: [say: {amount: 80}]
      decisions:
        refund: [decision: approved]
      expect:
        calls: [{tool: billing/refund, args: {amount: 80}, times: 1}]`,
		Example: "  tidemark test examples\n  tidemark test refunds.yaml --run rejected",
		RunE: func(command *cobra.Command, paths []string) error {
			results, err := offline.Run(command.Context(), paths, only)
			if err != nil {
				return err
			}
			failed := 0
			for _, result := range results {
				if !result.OK {
					failed, err = failed+1, exitFailed
				}
			}
			_ = a.print(results, func(out *stream) {
				printTests(out, results)
				out.printf("%s, %d failed.\n", count(len(results), "test"), failed)
			})
			return err
		},
	}
	command.Flags().StringVar(&only, "run", "", "run only the tests whose name holds `TEXT`")
	return command
}

func printTests(out *stream, results []offline.Result) {
	for i, result := range results {
		if i == 0 || result.File != results[i-1].File {
			out.printf("%s\n", oneLine(result.File))
		}
		status := ontology.Completed
		if !result.OK {
			status = ontology.Failed
		}
		out.printf("  %s %s %s\n", out.mark(status), oneLine(result.Name), out.paint(dim, milliseconds(result.DurationMS)))
		for _, fault := range result.Faults {
			out.printf("      %s\n", visible(fault.String()))
		}
	}
}
