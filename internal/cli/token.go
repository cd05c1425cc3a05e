package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{Use: "token", Short: "Add, list and remove named tokens"}
	command.AddCommand(a.tokenAddCommand(), &cobra.Command{
		Use:   "list",
		Short: "List the named tokens, without their secrets",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, _ []string) error {
			var page ontology.Page[auth.Token]
			if err := c.Get(ctx, "/tokens", nil, &page); err != nil {
				return err
			}
			return printList(a, page.Items, "No named tokens.", []string{"NAME", "SCOPES", "GROUPS", "TENANT", "EXPIRES"}, func(token auth.Token) []string {
				expires := "never"
				if !token.ExpiresAt.IsZero() {
					expires = token.ExpiresAt.Local().Format(time.DateTime)
				}
				scopes := strings.Trim(fmt.Sprint(token.Scopes), "[]")
				return []string{token.Name, scopes, visible(strings.Join(token.Groups, " ")), visible(token.Tenant), expires}
			})
		}),
	}, a.removeCommand("tokens", "Revoke a named token", "The token %s is revoked."))
	return command
}

func (a *app) tokenAddCommand() *cobra.Command {
	var request auth.TokenRequest
	var scopes []string
	var expires string
	command := &cobra.Command{
		Use:   "add NAME --scopes SCOPES",
		Short: "Make a named token and print it, once",
		Long: `Make a named token and print it, once: only its hash is stored.
Scopes limit what the token may be used for. Unless they include admin, it also
needs rights: an acl entry for token:NAME in the config, or a place in approvers.`,
		Example: "  tidemark token add ci --scopes run,read --expires 90d",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) (err error) {
			request.Name = args[0]
			for _, scope := range scopes {
				request.Scopes = append(request.Scopes, ontology.Scope(strings.TrimSpace(scope)))
			}
			if expires != "" {
				if request.ExpiresIn, err = ontology.ParseDuration(expires); err != nil {
					return fmt.Errorf("--expires: %w", err)
				} else if request.ExpiresIn == 0 {
					return ontology.Failf(ontology.CodeInvalid, "--expires must be more than 0: leave it out for a token that never expires")
				}
			}
			var token auth.Token
			if err := c.Post(ctx, "/tokens", request, &token); err != nil {
				return err
			}
			if !(ontology.Principal{Scopes: token.Scopes}).Has(ontology.ScopeAdmin) {
				a.notef(`It has the rights that the config gives token:%s, such as acl: [{who: "token:%[1]s", run: "*", tools: "*"}]`, token.Name)
			}
			return a.printf(token, "%s", token.Secret)
		}),
	}
	flags := command.Flags()
	flags.StringSliceVar(&scopes, "scopes", nil, "`SCOPES`: any of run, approve, read and admin")
	flags.StringSliceVar(&request.Groups, "groups", nil, "`GROUPS` that acl and approvers count the token in")
	flags.StringVar(&request.Tenant, "tenant", "", "the `TENANT` whose runs it may see")
	flags.StringVar(&expires, "expires", "", "a `DURATION` such as 12h or 90d (default never)")
	return command
}
