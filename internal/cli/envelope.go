package cli

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

// exitOf gives the exit code that a run's status stands for.
func exitOf(status ontology.Status) error {
	switch status {
	case ontology.Failed, ontology.Cancelled:
		return exitFailed
	case ontology.Waiting:
		return exitWaiting
	}
	return nil
}

// heading names a run, and says what was chosen when the caller did not choose.
func heading(out *stream, envelope *ontology.Envelope) string {
	chosen := envelope.Resolution
	line := out.paint(bold, oneLine(chosen.Name)) + "  " + out.paint(dim, string(envelope.RunID))
	if chosen.Why != "" {
		line += "\n" + out.paint(dim, oneLine(chosen.Why))
	}
	return line
}

// summary is a run's status and what it has cost, on one line.
func summary(out *stream, envelope *ontology.Envelope) string {
	parts := []string{out.status(envelope.Status)}
	if envelope.Degraded {
		parts[0] += out.paint(yellow, " (degraded)")
	}
	if !envelope.EndedAt.IsZero() {
		parts[0] += " in " + elapsed(envelope.EndedAt.Sub(envelope.StartedAt))
	} else if !envelope.StartedAt.IsZero() {
		parts = append(parts, "started "+elapsed(time.Since(envelope.StartedAt))+" ago")
	}
	parts = append(parts, count(envelope.Provenance.ToolCallCount, "tool call"), count(envelope.Usage.Total(), "token"))
	return strings.Join(parts, " · ")
}

// printOutcome ends run and wait. Only the run's output goes to stdout, so that it can be piped.
func (a *app) printOutcome(ctx context.Context, envelope *ontology.Envelope) error {
	if a.json {
		a.printJSON(envelope)
		return exitOf(envelope.Status)
	}
	a.stderr.printf("%s\n", summary(a.stderr, envelope))
	output := envelope.Output
	if envelope.OutputTruncated {
		var whole ontology.Output
		if err := a.client.Get(ctx, apiclient.Path("runs", envelope.RunID, "output"), nil, &whole); err != nil {
			return err
		}
		output = ontology.Text(whole.Output)
	}
	if output != "" {
		if a.stdout.terminal {
			a.stderr.printf("\n")
		}
		a.stdout.content(output)
	}
	a.advise(ctx, a.stderr, envelope)
	return exitOf(envelope.Status)
}

// advise says what went wrong or is being waited for, and what to do about it.
func (a *app) advise(ctx context.Context, out *stream, envelope *ontology.Envelope) {
	run := envelope.RunID
	if failure := envelope.Error; failure != nil && envelope.Status == ontology.Failed {
		place := "The run"
		if failure.Step != "" {
			place = "Step " + oneLine(failure.Step)
		}
		out.printf("\n%s failed (%s):\n", place, failure.Code)
		out.quote("  ", failure.Message)
		out.printf("\n")
		suggest(out, a.command("why %s", run), "diagnose it", a.command("retry %s", run), "go on from what finished")
	}
	if request := envelope.ApprovalRequest; request != nil && !envelope.Status.Settled() {
		if exact, err := a.client.Approval(ctx, request.ApprovalID); err == nil {
			request = exact
		}
		out.printf("\n")
		printRequest(out, request)
		out.printf("\n")
		suggest(out, append(a.answers(request), a.command("wait %s", run), "then follow the run")...)
	}
}
