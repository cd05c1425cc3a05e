package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait RUN",
		Short: "Follow a run until it ends or needs a decision",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			envelope, err := c.Status(ctx, run)
			if err != nil {
				return err
			}
			return a.finish(ctx, envelope)
		}),
	}
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run; no new tool call starts",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			var envelope ontology.Envelope
			if err := c.Post(ctx, apiclient.Path("runs", run, "cancel"), nil, &envelope); err != nil {
				return err
			}
			return a.printf(envelope, "%s is %s.", run, envelope.Status)
		}),
	}
}

func (a *app) retryCommand() *cobra.Command {
	var request ontology.RetryRequest
	var detach bool
	command := &cobra.Command{
		Use:   "retry RUN",
		Short: "Start a new run that keeps a closed run's finished work",
		Long: `Start a new run that keeps a closed run's finished work.

With --from, a step is done again even if it finished, and so is everything that
depends on it. If that would repeat writes, retry lists them and asks.`,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			run, err := ontology.ParseRunID(args[0])
			if err != nil {
				return err
			}
			// A retry often follows a repair of the config.
			c, err := a.connectFresh(ctx)
			if err != nil {
				return err
			}
			var envelope ontology.Envelope
			send := func() error { return c.Post(ctx, apiclient.Path("runs", run, "retry"), request, &envelope) }
			if err = send(); ontology.CodeOf(err) == ontology.CodeRepeatsWrites {
				if err = a.confirmWrites(ctx, err); err == nil {
					request.RepeatWrites = true
					err = send()
				}
			}
			if err != nil {
				return err
			}
			if detach {
				return a.detach(&envelope)
			}
			return a.finish(ctx, &envelope)
		},
	}
	command.Flags().StringVar(&request.From, "from", "", "do `STEP` again, with everything that depends on it")
	command.Flags().BoolVarP(&request.RepeatWrites, "yes", "y", false, "repeat writes without asking")
	command.Flags().BoolVarP(&detach, "detach", "d", false, "print the new run's id and return")
	return command
}

// confirmWrites shows the refusal that lists a retry's writes, and returns nil if they may be repeated.
func (a *app) confirmWrites(ctx context.Context, refusal error) error {
	if !a.canAsk() {
		return fmt.Errorf("%w\nAdd --yes to repeat them", refusal)
	}
	a.notef("%v\n", refusal)
	answer, err := a.choose(ctx, "Repeat these writes?", "yes", "no")
	if ctx.Err() != nil {
		return err
	}
	if answer != "yes" {
		a.notef("Nothing was started.")
		return exitRefused
	}
	return nil
}

func (a *app) steerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "steer RUN TEXT...",
		Short: "Give a run's agents a message for their next turn",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, words []string) error {
			if err := c.Post(ctx, apiclient.Path("runs", run, "steer"), map[string]string{"text": strings.Join(words, " ")}, nil); err != nil {
				return err
			}
			return a.printf(map[string]any{"run_id": run, "steered": true}, "The message goes to the model at its next turn.")
		}),
	}
}

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget RUN",
		Short: "Erase a closed run's inputs, outputs and transcripts",
		Long:  "Erase a closed run's inputs, outputs and transcripts, for good. Its trace, which\nholds no content, stays.",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			if err := c.Post(ctx, apiclient.Path("runs", run, "forget"), nil, nil); err != nil {
				return err
			}
			return a.printf(map[string]any{"run_id": run, "forgotten": true}, "Erased the content of %s. Its trace stays.", run)
		}),
	}
}
