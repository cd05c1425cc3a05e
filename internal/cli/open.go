package cli

import (
	"context"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) openCommand() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use:   "open [RUN]",
		Short: "Open the console in a browser, logged in",
		Long: `Print a link that logs one browser in to the console, and open it when on a
terminal. The link works once, within ten minutes, and gives your own rights.`,
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			next := "/"
			if len(args) > 0 {
				run, err := ontology.ParseRunID(args[0])
				if err != nil {
					return err
				}
				next = "/runs/" + string(run)
			}
			var link auth.LoginLink
			if err := c.Post(ctx, "/login-links", map[string]string{"next": next}, &link); err != nil {
				return err
			}
			if err := a.printf(link, "%s", link.URL); err != nil || printOnly || a.json || !a.stdout.terminal {
				return err
			}
			if !isHTTP(link.URL) || browser.OpenURL(link.URL) != nil {
				a.notef("No browser could be started. Open the link yourself.")
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&printOnly, "print", false, "only print the link")
	return command
}
