package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) traceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "trace RUN",
		Short: "Show a run's provenance: every tool call, with no content",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			var trace provenance.Trace
			if err := c.Get(ctx, apiclient.Path("runs", run, "trace"), nil, &trace); err != nil {
				return err
			}
			return a.print(trace, func(out *stream) {
				out.printf("%s\n%s · %s · %s\n", out.paint(dim, trace.TraceID),
					out.status(trace.Status), count(len(trace.Steps), "step"), count(len(trace.ToolCalls), "tool call"))
				if len(trace.ToolCalls) > 0 {
					out.printf("\n")
					printCalls(out, trace.ToolCalls)
				}
			})
		}),
	}
}

func printCalls(out *stream, calls []provenance.ToolCall) {
	rows := make([][]string, len(calls))
	for i, call := range calls {
		outcome := out.paint(green, string(call.Status))
		if call.Status != ontology.CallOK {
			outcome = out.paint(red, cmp.Or(string(call.Code), string(call.Status)))
		}
		kind := "read"
		switch {
		case !call.Sent:
			kind = "not sent"
		case call.Write && call.DecidedBy != "" && call.Tier == ontology.TierApproval:
			kind = "approved write"
		case call.Write:
			kind = "write"
		}
		digest, _ := ontology.Clip(call.ArgsDigest[strings.LastIndexByte(call.ArgsDigest, '_')+1:], 8)
		rows[i] = []string{
			strconv.Itoa(call.Sequence), oneLine(cmp.Or(call.Place, call.Step)), oneLine(strings.TrimPrefix(call.Server+"/"+call.ToolName, "/")),
			outcome, kind, milliseconds(call.DurationMS), out.paint(dim, digest),
		}
	}
	out.table([]string{"#", "STEP", "TOOL", "OUTCOME", "KIND", "TOOK", "ARGS DIGEST"}, rows)
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that nothing in a run's trace was edited, dropped or added",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			var verdict provenance.Verification
			if err := c.Get(ctx, apiclient.Path("runs", run, "verify"), nil, &verdict); err != nil {
				return err
			}
			_ = a.print(verdict, func(out *stream) { printVerification(out, verdict) })
			if !verdict.OK {
				return exitFailed
			}
			return nil
		}),
	}
}

func printVerification(out *stream, verdict provenance.Verification) {
	for _, problem := range verdict.Problems {
		out.printf("%s %s  %s\n", out.mark(ontology.Failed), oneLine(problem.Message), out.paint(dim, oneLine(problem.Node)))
	}
	if verdict.OK {
		out.printf("%s The seals hold over %s and %s.\n", out.mark(ontology.Completed), count(verdict.Steps, "step"), count(verdict.ToolCalls, "tool call"))
	}
	if !verdict.Closed {
		out.printf("The run is still open. Only a closed trace shows that nothing was dropped.\n")
	}
}

func (a *app) whyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "why RUN",
		Short: "Explain a failed or stuck run, and what to do next",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			var diagnosis ontology.Diagnosis
			if err := c.Get(ctx, apiclient.Path("runs", run, "why"), nil, &diagnosis); err != nil {
				return err
			}
			return a.print(diagnosis, func(out *stream) {
				facts := []string{out.status(diagnosis.Status)}
				for _, fact := range [][2]string{{"step", diagnosis.Step}, {"tool", diagnosis.Tool}, {"code", string(diagnosis.Code)}} {
					if fact[1] != "" {
						facts = append(facts, fmt.Sprintf("%s %s", out.paint(dim, fact[0]), oneLine(fact[1])))
					}
				}
				out.printf("%s\n", strings.Join(facts, " · "))
				out.quote("", diagnosis.Summary)
				if len(diagnosis.Next) > 0 {
					out.printf("\nNext:\n")
				}
				for _, next := range diagnosis.Next {
					out.printf("  - %s\n", oneLine(next))
				}
			})
		}),
	}
}
