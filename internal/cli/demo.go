package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/demo"
	"github.com/tidemark-run/tidemark/internal/engine"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) demoCommand() *cobra.Command {
	var flags routeFlags
	var yes bool
	command := &cobra.Command{
		Use:   "demo [--model URL]",
		Short: "See a whole run, in a temporary home, with nothing to set up",
		Long: `See a whole run, in a temporary home: agents read a small project through MCP
tools, a gate asks for a sign-off, and an approved call writes release notes.

The engine and the tools are real. The model is a script unless --model names one.`,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			scripted := flags == routeFlags{}
			if scripted {
				server := demo.Model()
				defer server.Close()
				flags.url = server.URL
			}
			route, err := flags.route()
			if err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "tidemark-demo-")
			if err != nil {
				return err
			}
			a.homeFlag = dir
			home, err := a.home()
			if err != nil {
				return err
			}
			envelope, err := a.startDemo(ctx, home, route, scripted)
			defer func() {
				_, _ = engine.Stop(context.WithoutCancel(ctx), home) // one that is left stops when it is idle
				if envelope == nil {
					_ = os.RemoveAll(dir) // it is in the temporary folder anyway
				}
			}()
			if err != nil {
				return err
			}
			decide := a.askPerson
			if yes || !a.canAsk() {
				decide = a.approveForDemo
			}
			if envelope, err = a.follow(ctx, envelope, decide); err != nil {
				envelope = nil
				return err
			}
			return a.endDemo(ctx, envelope, scripted)
		},
	}
	flags.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "approve without asking, as the demo does when it has no terminal")
	return command
}

// startDemo fills the home, starts its engine and starts the run. The envelope is nil beside an error.
func (a *app) startDemo(ctx context.Context, home config.Home, route config.Route, scripted bool) (*ontology.Envelope, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := demo.Unpack(home.Data); err != nil {
		return nil, err
	}
	servers := map[string]config.Server{"files": {Command: self, Args: []string{"files", filepath.Join(home.Data, demo.Project), "--write"}}}
	if _, err := writeConfig(home.Config, append(configText(route, servers), "\nlisten: 127.0.0.1:0\n"...), false); err != nil {
		return nil, err
	}
	about := "a script on loopback, not a language model; it works its answers out from the\n          tool results. Use a real one with --model URL."
	if !scripted {
		if about, err = a.checkDemoModel(ctx, home); err != nil {
			return nil, err
		}
	}
	a.stderr.printf("%s\n", a.stderr.paint(bold, "Tidemark demo: release notes for a small project"))
	a.notef("  Engine  real, with Temporal inside, in %s", home.Data)
	a.notef("  Tools   a real MCP file server, confined to the project's folder")
	a.notef("  Model   %s\n", about)

	info, err := engine.Ensure(ctx, home, false)
	if err != nil {
		return nil, err
	}
	a.client = apiclient.New(info.API, info.Token)
	name, err := a.storeWorkflow(ctx, a.client, filepath.Join(home.Data, demo.Definition))
	if err != nil {
		return nil, err
	}
	envelope, err := a.client.Start(ctx, ontology.RunRequest{Workflow: name, Capture: true})
	if err != nil {
		return nil, err
	}
	return envelope, nil
}

// checkDemoModel refuses a server that is down or refuses tools: a run would wait for the one and fail on the other.
func (a *app) checkDemoModel(ctx context.Context, home config.Home) (about string, err error) {
	cfg, err := config.Load(home.Config)
	if err != nil {
		return "", err
	}
	router, err := model.NewRouter(cfg.Models)
	if err != nil {
		return "", err
	}
	name, err := router.Check(ctx, config.DefaultRoute)
	if code := ontology.CodeOf(err); code == ontology.CodeModelUnavailable || code == ontology.CodeModelRefused || ctx.Err() != nil {
		return "", errors.Join(ctx.Err(), err)
	} else if err != nil {
		a.notef("Note: %v\n", err)
	}
	return name + " at " + cfg.Models[config.DefaultRoute].BaseURL, nil
}

func (a *app) approveForDemo(_ context.Context, request *ontology.ApprovalRequest) (ontology.Decision, error) {
	if request.Kind == ontology.RequestUnknown {
		return ontology.Decision{}, errLater
	}
	a.stderr.printf("\n")
	printRequest(a.stderr, request)
	a.notef("  The demo approves this by itself. On a terminal, it would ask you.\n")
	return ontology.Decision{Verdict: ontology.VerdictApproved, Reason: "approved by the demo"}, nil
}

// endDemo prints the result, the provenance and what to try next.
func (a *app) endDemo(ctx context.Context, envelope *ontology.Envelope, scripted bool) error {
	run, out := envelope.RunID, a.stdout
	var trace provenance.Trace
	var verdict provenance.Verification
	if err := errors.Join(
		a.client.Get(ctx, apiclient.Path("runs", run, "trace"), nil, &trace),
		a.client.Get(ctx, apiclient.Path("runs", run, "verify"), nil, &verdict),
	); err != nil {
		return err
	}
	if a.json {
		a.printJSON(struct {
			*ontology.Envelope
			Home     string           `json:"home"`
			Scripted bool             `json:"scripted_model"`
			Trace    provenance.Trace `json:"trace"`
		}{envelope, a.homeFlag, scripted, trace})
		return exitOf(envelope.Status)
	}
	a.stderr.printf("%s\n", summary(a.stderr, envelope))
	a.advise(ctx, a.stderr, envelope)
	if envelope.Status == ontology.Completed {
		out.printf("\n%s  %s\n", out.paint(bold, "Result"), out.paint(dim, filepath.Join(a.homeFlag, demo.Project, demo.Notes)))
		out.quote("", envelope.Output)
	}
	out.printf("\n%s  %s\n", out.paint(bold, "Provenance"), out.paint(dim, "from the graph, which holds no content"))
	printCalls(out, trace.ToolCalls)
	printVerification(out, verdict)

	out.printf("\n%s  %s\n", out.paint(bold, "Try next"), out.paint(dim, "the demo's home stays until you delete it"))
	program := "tidemark"
	if _, err := exec.LookPath(program); err != nil && strings.Contains(os.Args[0], "go-build") {
		suggest(out, "go install ./cmd/tidemark", "put tidemark on your PATH")
	} else if err != nil {
		program = shellQuote(os.Args[0])
	}
	here := program + " --home " + shellQuote(a.homeFlag)
	suggest(out,
		"cat "+shellQuote(filepath.Join(a.homeFlag, demo.Definition)), "the workflow",
		here+" transcript "+string(run), "what the agents said",
		program+" demo --model http://localhost:8000/v1", "the same, on your model",
		program+" init --model http://localhost:8000/v1", "a home of your own")
	return exitOf(envelope.Status)
}
