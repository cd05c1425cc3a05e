package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals [RUN]",
		Short: "List the open requests, with their exact arguments",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			requests, err := apiclient.List[ontology.ApprovalRequest](ctx, c, "/approvals", apiclient.Query("run_id", optional(args)), 0)
			if err != nil {
				return err
			}
			return a.print(requests, func(out *stream) {
				if len(requests) == 0 {
					a.notef("Nothing is waiting for a decision.")
				}
				for i, request := range requests {
					if i > 0 {
						out.printf("\n")
					}
					out.printf("%s  %s\n", out.paint(bold, oneLine(request.Workflow)),
						out.paint(dim, string(request.RunID)+"  "+humanize.Time(request.CreatedAt)))
					printRequest(out, &request)
					suggest(out, a.answers(&request)...)
				}
			})
		}),
	}
}

func (a *app) approveCommand() *cobra.Command {
	decision := ontology.Decision{Verdict: ontology.VerdictApproved}
	command := a.decisionCommand("approve ID", "Approve a gate or a tool call", &decision)
	command.Flags().IntSliceVar(&decision.Except, "except", nil, "leave out the calls with these `NUMBERS`, such as 3,17")
	return command
}

func (a *app) rejectCommand() *cobra.Command {
	command := a.decisionCommand("reject ID", "Reject a gate or a tool call", &ontology.Decision{Verdict: ontology.VerdictRejected})
	command.Long = "Reject a gate or a tool call. A rejected gate fails. A rejected call is not\nmade, and the model is told so, with your reason."
	return command
}

func (a *app) resolveCommand() *cobra.Command {
	var decision ontology.Decision
	command := a.decisionCommand("resolve ID --done [--result TEXT] | --again | --fail", "Settle a call whose outcome is unknown", &decision)
	command.Long = `Settle a call whose outcome is unknown: a write that was sent and never answered.
Look at the tool's own system first, then say what you found.`
	verdicts := map[ontology.Verdict]*bool{
		ontology.VerdictDone:  command.Flags().Bool("done", false, "it took effect: go on without sending it again"),
		ontology.VerdictAgain: command.Flags().Bool("again", false, "it did not: send it again"),
		ontology.VerdictFail:  command.Flags().Bool("fail", false, "fail the step"),
	}
	command.Flags().StringVar(&decision.Result, "result", "", "with --done, the `TEXT` that stands for the call's result")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		chosen := 0
		for verdict, set := range verdicts {
			if *set {
				decision.Verdict = verdict
				chosen++
			}
		}
		if chosen != 1 {
			return usageError(command, errors.New("choose one of --done, --again and --fail"))
		}
		if decision.Result != "" && decision.Verdict != ontology.VerdictDone {
			return usageError(command, errors.New("--result goes with --done"))
		}
		return nil
	}
	return command
}

// decisionCommand sends decision, which the command's flags fill in, for the request that it names.
func (a *app) decisionCommand(use, short string, decision *ontology.Decision) *cobra.Command {
	command := &cobra.Command{
		Use:   use,
		Short: short,
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			if strings.HasPrefix(args[0], "run:") {
				return ontology.Failf(ontology.CodeInvalid, "%s is a run, not a request: %q lists its requests", args[0], a.command("approvals %s", args[0]))
			}
			request, err := c.Decide(ctx, args[0], *decision)
			if err != nil {
				return err
			}
			return a.print(request, func(out *stream) {
				out.printf("%s: %s\n", oneLine(request.Step+" "+request.Tool), request.Status)
				suggest(a.stderr, a.command("wait %s", request.RunID), "follow the run")
			})
		}),
	}
	command.Flags().StringVar(&decision.Reason, "reason", "", "the `TEXT` that says why")
	return command
}
