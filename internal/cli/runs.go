package cli

import (
	"context"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) runsCommand() *cobra.Command {
	var status, workflow string
	var limit uint
	command := &cobra.Command{Use: "runs", Short: "List runs, newest first"}
	command.RunE = a.withEngine(func(ctx context.Context, c *apiclient.Client, _ []string) error {
		if a.json && !command.Flags().Changed("limit") {
			limit = 0 // a program must not take a screenful for the whole
		}
		runs, err := apiclient.List[ontology.RunListing](ctx, c, "/runs", apiclient.Query("status", status, "workflow", workflow), int(limit))
		if err != nil {
			return err
		}
		if limit > 0 && len(runs) == int(limit) && !a.json {
			defer a.notef("These are the newest %d. --limit 0 lists all.", limit)
		}
		header := []string{"RUN", "WORKFLOW", "STATUS", "STARTED", "TOOK", "CALLS"}
		return printList(a, runs, "No runs.", header, func(run ontology.RunListing) []string {
			took := ""
			if !run.EndedAt.IsZero() {
				took = elapsed(run.EndedAt.Sub(run.StartedAt))
			}
			return []string{
				string(run.RunID), oneLine(run.Workflow), a.stdout.status(run.Status),
				humanize.Time(run.StartedAt), took, strconv.Itoa(run.ToolCalls),
			}
		})
	})
	command.Flags().StringVar(&status, "status", "", "only runs with this `STATUS`: running, waiting, completed, failed or cancelled")
	command.Flags().StringVar(&workflow, "workflow", "", "only runs of the workflow `NAME`")
	command.Flags().UintVarP(&limit, "limit", "n", 25, "at most `N` runs; 0, and the default under --json, is all")
	return command
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status RUN",
		Short: "Show a run as it is now",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, _ []string) error {
			envelope, err := c.Status(ctx, run)
			if err != nil {
				return err
			}
			_ = a.print(envelope, func(out *stream) {
				out.printf("%s\n", heading(out, envelope))
				width := idWidth(envelope.Steps)
				for _, step := range envelope.Steps {
					out.printf("%s\n", stepLine(out, step, width))
				}
				out.printf("%s\n", summary(out, envelope))
				if envelope.Output != "" {
					out.printf("\n")
					out.quote("", envelope.Output)
				}
				if envelope.OutputTruncated {
					suggest(out, a.command("output %s", run), "the whole output")
				}
				a.advise(ctx, out, envelope)
			})
			return exitOf(envelope.Status)
		}),
	}
}

func (a *app) outputCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "output RUN [STEP]",
		Short: "Print the whole output of a run or of one step",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, rest []string) error {
			var output ontology.Output
			if err := c.Get(ctx, apiclient.Path("runs", run, "output"), apiclient.Query("step", optional(rest)), &output); err != nil {
				return err
			}
			return a.print(output, func(out *stream) { out.content(ontology.Text(output.Output)) })
		}),
	}
}

func (a *app) transcriptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "transcript RUN [STEP]",
		Short: "Show a run's conversations, while the journal has them",
		Long:  "Show a run's conversations, while the journal has them. Those of a completed run\nare erased unless it was started with --capture.",
		RunE: a.withRun(func(ctx context.Context, c *apiclient.Client, run ontology.RunID, rest []string) error {
			var entries []ontology.TranscriptEntry
			if err := c.Get(ctx, apiclient.Path("runs", run, "transcript"), apiclient.Query("step", optional(rest)), &entries); err != nil {
				return err
			}
			return a.print(entries, func(out *stream) {
				if len(entries) == 0 {
					a.notef("No conversation so far.")
				}
				printTranscript(out, entries)
			})
		}),
	}
}

func printTranscript(out *stream, entries []ontology.TranscriptEntry) {
	tools := map[string]string{} // by call id
	for i, entry := range entries {
		if i == 0 || entry.Step != entries[i-1].Step {
			if i > 0 {
				out.printf("\n")
			}
			out.printf("%s\n", out.paint(bold, oneLine(entry.Step)))
		}
		title := out.paint(cyan, oneLine(entry.Role+" "+tools[entry.CallID]))
		if entry.DurationMS > 0 {
			title += "  " + out.paint(dim, milliseconds(entry.DurationMS))
		}
		if entry.Error != "" {
			title += "  " + out.paint(red, string(entry.Error))
		}
		out.printf("  %s\n", title)
		if entry.Reasoning != "" {
			out.quote("    ", "(reasoning) "+entry.Reasoning)
		}
		if entry.Content != "" {
			out.quote("    ", entry.Content)
		}
		for _, call := range entry.ToolCalls {
			tools[call.ID] = call.Name
			out.printf("    → %s %s\n", oneLine(call.Name), escape(call.Arguments, ""))
		}
	}
}
