// Package cli is the tidemark command: a client of the engine's REST API.
//
// A command is a method of app, listed in groups. It reaches the engine through
// connect, answers through print, and returns an *ontology.Failure to refuse or
// an exitStatus to end with another code once it has answered.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

// exitStatus is an error that only sets the exit code: the command has already answered.
type exitStatus int

const (
	exitFailed      exitStatus = 1 // the run failed or was cancelled, or a check found a fault
	exitRefused     exitStatus = 2
	exitWaiting     exitStatus = 3
	exitInterrupted exitStatus = 130
)

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// app is what the commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr *stream
	// interactive says that a person sees stderr and types on stdin.
	interactive bool
	// json and homeFlag are the global flags.
	json     bool
	homeFlag string
	// client is set by the first connect.
	client *apiclient.Client
	// stdinRead says that a file named "-" has used stdin up.
	stdinRead bool
	// typed carries the lines of stdin, from the first prompt on.
	typed chan string
}

// Main runs one command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	a := &app{stdin: os.Stdin, stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)}
	a.interactive = a.stderr.terminal && isTerminal(os.Stdin)
	root := a.root()
	root.SetArgs(args)
	// A command line that does not parse must still get its error as JSON.
	a.json = slices.Contains(args, "--json")
	return a.report(root.ExecuteContext(ctx))
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "tidemark",
		Short: "Run agent workflows durably, on your own model and MCP tools",
		Long: `Tidemark runs agent workflows durably, on your own model and MCP tools.
New here? "tidemark demo" needs no setup.

Exit codes: 0 done, 1 the run failed or was cancelled, 2 refused or bad input,
3 waiting for a decision.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value on stdout")
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "", "the `DIR` that holds config.yaml and all data (default $TIDEMARK_HOME)")
	for _, group := range a.groups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
			checkArguments(command)
		}
	}
	return root
}

// checkArguments gives every command that sets no Args the ones that its Use
// line names: "NAME", "[STEP]", "FILE...". A parent refuses unknown subcommands.
func checkArguments(command *cobra.Command) {
	for _, child := range command.Commands() {
		checkArguments(child)
	}
	if !command.Runnable() {
		command.RunE = func(command *cobra.Command, _ []string) error {
			var names []string
			for _, child := range command.Commands() {
				names = append(names, child.Name())
			}
			return usageError(command, fmt.Errorf("expected one of: %s", strings.Join(names, ", ")))
		}
		command.Args = cobra.ArbitraryArgs
	}
	if command.Args != nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		signature, _, _ := strings.Cut(strings.ReplaceAll(command.Use, " [-", " -"), " -")
		names := strings.Fields(signature)[1:]
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return usageError(command, fmt.Errorf("missing %s", strings.TrimSuffix(names[len(args)], "...")))
		}
		if len(args) > len(names) && !strings.Contains(signature, "...") {
			return usageError(command, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}

// usageError refuses a command line, and shows the right form.
func usageError(command *cobra.Command, err error) error {
	return ontology.Failf(ontology.CodeInvalid, "%v\nUsage: %s\nSee \"%s --help\".", err, command.UseLine(), command.CommandPath())
}

// report tells of a command's error and returns the exit code.
func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	status := exitRefused
	failure := ontology.Failure{Code: ontology.CodeInvalid, Message: strings.TrimSpace(err.Error())}
	if cause, ok := errors.AsType[*ontology.Failure](err); ok {
		failure.Code, failure.Step, failure.Faults = cause.Code, cause.Step, cause.Faults
	} else if errors.Is(err, apiclient.ErrUnreachable) {
		failure.Code = ontology.CodeUnavailable
	} else if errors.Is(err, context.Canceled) {
		status, failure.Code, failure.Message = exitInterrupted, ontology.CodeCancelled, "interrupted"
	}
	if a.json {
		a.printJSON(map[string]any{"error": failure})
	}
	a.stderr.printf("%s %s\n", a.stderr.paint(red, "Error:"), strings.ReplaceAll(visible(failure.Message), "\n", "\n  "))
	if hint := a.hint(failure.Code); hint != "" {
		a.notef("  %s", hint)
	}
	return int(status)
}

// hint says what to do about a refusal whose message cannot know of the command line.
func (a *app) hint(code ontology.Code) string {
	switch {
	case code == ontology.CodeUnauthenticated && a.remote():
		return "Set TIDEMARK_TOKEN to a token of the engine at TIDEMARK_URL."
	case code == ontology.CodeUnavailable && a.remote():
		return "TIDEMARK_URL names that engine. Unset it to use the local one."
	case code == ontology.CodeDefinitionMissing:
		return fmt.Sprintf("%q shows what is stored.", a.command("list workflows"))
	}
	return ""
}
