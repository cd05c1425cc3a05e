package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/ontology"
)

type orchestrateFlags struct {
	runFlags
	wait, records string
	preflight     bool
}

func (a *app) orchestrateCommand() *cobra.Command {
	var f orchestrateFlags
	command := &cobra.Command{
		Use:   "orchestrate execute FILE",
		Short: "Run a dispatch: waves of scoped agents, with a gate after each",
		Long: `Run a dispatch: waves of agents, each confined to its role's write scope, with
a gate after each wave. A preflight comes first, and nothing runs unless it passes.

Exit codes: 0 complete, 1 a gate or a spawn blocked, 2 the preflight blocked,
3 waiting for a decision.`,
		Example: `  tidemark orchestrate execute dispatch.json --preflight
  tidemark orchestrate execute dispatch.json --wait 10m --records run-1/`,
		Args: cobra.ArbitraryArgs, // a wrong command line gets a receipt too
		RunE: func(command *cobra.Command, args []string) error { return a.orchestrate(command.Context(), &f, args) },
	}
	flags := command.Flags()
	flags.BoolVar(&f.preflight, "preflight", false, "print the preflight receipt, and run nothing")
	flags.StringVar(&f.wait, "wait", "30m", "the `TIME` that each wave waits for its agents")
	flags.StringVar(&f.records, "records", "", "write the plans, actions, receipts and events to `DIR`")
	f.register(command)
	return command
}

func (a *app) orchestrate(ctx context.Context, f *orchestrateFlags, args []string) error {
	text, err := a.readDispatch(args)
	if err != nil {
		return a.printClearance(f, dispatch.Misspoken(ontology.NewRunID(), err.Error()))
	}
	wait, err := ontology.ParseDuration(f.wait)
	if err != nil || wait == 0 {
		return ontology.Failf(ontology.CodeInvalid, "--wait %q is not a time to wait: write 90s, 5m or 2h", f.wait)
	}
	if err := checkRecordsFolder(f.records, ""); f.request.Key == "" && err != nil {
		return err
	}
	f.request.Dispatch = &ontology.DispatchRequest{Document: ontology.JSON(string(text)), Wait: wait}
	clearance, err := a.preflight(ctx, text, f.request.Dispatch)
	if err != nil {
		return err
	}
	if f.preflight || clearance.Preflight.Status != dispatch.Pass {
		return a.printClearance(f, clearance)
	}
	envelope, err := a.client.Start(ctx, f.request)
	if err != nil {
		return err
	}
	return a.followDispatch(ctx, f, envelope)
}

// readDispatch holds the command line to its grammar, and reads the file that it names.
func (a *app) readDispatch(args []string) ([]byte, error) {
	if len(args) != 2 || args[0] != "execute" {
		return nil, fmt.Errorf("the only form is `%s`, with one file. To route a plain request, use `%s`",
			a.command("orchestrate execute <dispatch.json>"), a.command(`ask "..."`))
	}
	file, err := os.Open(args[1])
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	return io.ReadAll(io.LimitReader(decoded, ontology.MaxDefinitionBytes+1)) // one byte more is refused by its size
}

func (a *app) preflight(ctx context.Context, text []byte, request *ontology.DispatchRequest) (clearance dispatch.Clearance, err error) {
	if !utf8.Valid(text) { // no request can carry it, and it is not valid
		clearance, _ = dispatch.Check(text, ontology.NewRunID(), nil)
		return clearance, nil
	}
	c, err := a.connectFresh(ctx)
	if err == nil {
		err = c.Post(ctx, "/dispatches/preflight", request, &clearance)
	}
	return clearance, err
}

// printClearance answers for a dispatch that goes no further than its preflight.
func (a *app) printClearance(f *orchestrateFlags, clearance dispatch.Clearance) error {
	receipt, report := clearance.Preflight, clearance.Report()
	var answer any = report.Summary
	if f.preflight {
		answer = receipt
	}
	_ = a.print(answer, func(out *stream) { out.printf("%s\n", indentJSON(ontology.JSON(receipt))) })
	if receipt.Status == dispatch.Pass {
		return nil
	}
	a.stderr.printf("%s %s\n", a.stderr.paint(red, "Blocked:"), receipt.Blockers[0])
	for _, reason := range clearance.Reasons {
		a.notef("  %s", reason)
	}
	return exitRefused
}

func (a *app) followDispatch(ctx context.Context, f *orchestrateFlags, envelope *ontology.Envelope) (err error) {
	if !f.detach {
		if envelope, err = a.attend(ctx, envelope); err != nil {
			return err
		}
	}
	report, err := fetchReport(ctx, a.client, envelope.RunID)
	if err != nil {
		return err
	}
	if f.detach {
		_ = a.print(report.Summary, func(out *stream) { out.printf("%s\n", envelope.RunID) })
		return writeRecords(f.records, report)
	}
	_ = a.print(report.Summary, func(out *stream) {
		a.stderr.printf("%s\n", summary(a.stderr, envelope))
		printReport(out, report)
		a.advise(ctx, a.stderr, envelope)
	})
	if err := writeRecords(f.records, report); err != nil {
		return err
	}
	return exitOf(envelope.Status)
}
