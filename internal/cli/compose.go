package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/service"
)

func (a *app) composeCommand() *cobra.Command {
	var request service.ComposeRequest
	command := &cobra.Command{
		Use:   "compose GOAL...",
		Short: "Have the model draft a workflow from your skills and tools",
		Long: `Have the model draft a workflow from the skills and tools that you may use, and
repair it until the compiler accepts it. Nothing is stored or run. The definition
goes to stdout and its diagram to stderr. Read it before you run it.`,
		Example: `  tidemark compose "Summarise last week's commits into NOTES.md" > notes.yaml
  tidemark run notes.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			c, err := a.connectFresh(command.Context())
			if err != nil {
				return err
			}
			if request.Goal = strings.Join(args, " "); a.stderr.terminal {
				a.notef("Drafting...")
			}
			var draft plan.Draft
			if err := c.Post(command.Context(), "/compose", request, &draft); err != nil {
				return err
			}
			return a.print(draft, func(out *stream) {
				out.content(draft.YAML)
				a.notef("\n%s", draft.Mermaid)
				printFaults(a.stderr, draft.Warnings)
				a.notef("%s · %s. Nothing was stored or run.", count(draft.Drafts, "draft"), count(draft.Usage.Total(), "token"))
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Name, "name", "", "the workflow's `NAME`")
	flags.StringVar(&request.Model, "model", "", "the `ROUTE` that drafts it")
	flags.IntVar(&request.MaxSteps, "max-steps", plan.DefaultDraftSteps, "allow at most `N` steps")
	return command
}
