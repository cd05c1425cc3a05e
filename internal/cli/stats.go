package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) statsCommand() *cobra.Command {
	var export, steps bool
	var since string
	command := &cobra.Command{
		Use:   "stats [KIND]",
		Short: "Show success, latency, tokens and reward per workflow, skill and tool",
		Long: `Show success, latency, tokens and reward of all that has run. KIND is workflows,
skills, agents or tools, or one of the planner's choices: shape, reasoning, sampling.
The reward is a moving average of outcomes, from 0 to 1.`,
		Example: `  tidemark stats tools
  tidemark stats --export --since 7d > outcomes.jsonl`,
		RunE: func(command *cobra.Command, args []string) error {
			if export && len(args) > 0 || !export && (steps || since != "") {
				return usageError(command, fmt.Errorf("--since and --steps go with --export, and KIND does not"))
			}
			ctx := command.Context()
			c, err := a.connect(ctx)
			if err != nil {
				return err
			}
			if export {
				return a.exportOutcomes(ctx, c, since, steps)
			}
			stats, err := apiclient.List[provenance.Stat](ctx, c, "/stats", apiclient.Query("kind", strings.Join(args, "")), 0)
			if err != nil {
				return err
			}
			return printList(a, stats, "Nothing of the kind has run yet.", []string{"KIND", "NAME", "USES", "SUCCESS", "MEAN TIME", "TOKENS", "REWARD"}, statRow)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&export, "export", false, "print each run's content-free outcome, as a line of JSON")
	flags.BoolVar(&steps, "steps", false, "export the outcomes of steps instead")
	flags.StringVar(&since, "since", "", "export only the last `DURATION`, such as 12h or 7d")
	return command
}

func statRow(stat provenance.Stat) []string {
	return []string{
		stat.Kind, oneLine(stat.Name), humanize.Comma(stat.Count), fmt.Sprintf("%.0f%%", 100*stat.SuccessRate),
		milliseconds(int64(stat.MeanDurationMS)), humanize.Comma(stat.Total()), fmt.Sprintf("%.2f", stat.Reward),
	}
}

func (a *app) exportOutcomes(ctx context.Context, c *apiclient.Client, since string, steps bool) error {
	query := apiclient.Query("steps", strconv.FormatBool(steps))
	if since != "" {
		ago, err := ontology.ParseDuration(since)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		query.Set("since", time.Now().Add(-ago.Std()).UTC().Format(time.RFC3339Nano))
	}
	outcomes, err := apiclient.List[provenance.RunTrace](ctx, c, "/outcomes", query, 0)
	if err != nil {
		return err
	}
	return a.print(outcomes, func(out *stream) {
		for i := range outcomes {
			out.printf("%s\n", visibleJSON(ontology.JSON(&outcomes[i])))
		}
	})
}
