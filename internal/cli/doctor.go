package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/engine"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// finding is the outcome of one of doctor's checks.
type finding struct {
	// Kind is config, route, server, store or engine.
	Kind string `json:"kind"`
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Message says what was found and, for a fault, how to fix it.
	Message string `json:"message"`
}

// remedies follow the message of an outage, which a run would simply wait out.
var remedies = map[ontology.Code]string{
	ontology.CodeModelUnavailable:  ". Start the model's server, or correct the route's base_url",
	ontology.CodeServerUnavailable: ". Start it, or correct its url",
}

// probe is one check. It returns what it found, or the fault.
type probe struct {
	kind, name string
	run        func(context.Context) (string, error)
}

func (a *app) doctorCommand() *cobra.Command {
	var limit time.Duration
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, each model route and each MCP server",
		Long: `Check the config, each model route, each MCP server and each outside store, and say
how to fix what is wrong. Each route is asked for a real tool call; no MCP tool is
called. The exit code is 1 if a check fails.`,
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := a.home()
			if err != nil {
				return err
			}
			probes, release := a.probes(home)
			defer release()
			ctx, cancel := context.WithTimeout(command.Context(), limit)
			defer cancel()
			var findings []finding
			for _, pending := range startProbes(ctx, probes, limit) {
				found := <-pending
				if err := command.Context().Err(); err != nil {
					return err
				}
				if findings = append(findings, found); !a.json {
					printFinding(a.stdout, found)
				}
			}
			_ = a.print(findings, func(*stream) {})
			if slices.ContainsFunc(findings, func(found finding) bool { return !found.OK }) {
				return exitFailed
			}
			return nil
		},
	}
	command.Flags().DurationVar(&limit, "timeout", 2*time.Minute, "how long a route or a server may take to answer")
	return command
}

// startProbes runs every probe at once, and returns their findings to come, in order.
func startProbes(ctx context.Context, probes []probe, limit time.Duration) []chan finding {
	pending := make([]chan finding, len(probes))
	for i, p := range probes {
		pending[i] = make(chan finding, 1)
		go func() {
			message, err := p.run(ctx)
			if err != nil && ctx.Err() != nil {
				message = fmt.Sprintf("no answer within %s. If it is still loading, try again, or raise --timeout", limit)
			} else if err != nil {
				message = err.Error() + remedies[ontology.CodeOf(err)]
			}
			pending[i] <- finding{Kind: p.kind, Name: p.name, OK: err == nil, Message: message}
		}()
	}
	return pending
}

// probes lists the checks that the config calls for. The servers that they start stop with release.
func (a *app) probes(home config.Home) (probes []probe, release func()) {
	settled := func(kind, name, message string, err error) probe {
		return probe{kind, name, func(context.Context) (string, error) { return message, err }}
	}
	parts, err := a.openParts(home)
	if err != nil {
		return []probe{settled("config", home.Config, "", err)}, func() {}
	}
	cfg := parts.cfg
	probes = append(probes, settled("config", home.Config, count(len(cfg.Models), "route")+", "+count(len(cfg.Servers), "server"), nil))
	if len(cfg.Models) == 0 {
		probes = append(probes, settled("route", config.DefaultRoute, "", errors.New("there is none: add models.default.base_url to the config")))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Models)) {
		probes = append(probes, probe{"route", name, func(ctx context.Context) (string, error) { return parts.checkRoute(ctx, name) }})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Servers)) {
		probes = append(probes, probe{"server", name, func(ctx context.Context) (string, error) { return parts.checkServer(ctx, name) }})
	}
	probes = append(probes, storeProbes(cfg)...)
	if info, running := engine.Running(home); running {
		probes = append(probes, probe{"engine", info.API, func(ctx context.Context) (string, error) {
			return fmt.Sprintf("running as pid %d", info.PID), apiclient.New(info.API, info.Token).Get(ctx, "/runs", apiclient.Query("limit", "1"), nil)
		}})
	}
	return probes, func() { _ = parts.fleet.Close() } // a server that stops badly changes no finding
}

// parts are the engine's own clients, made from the config without an engine.
type parts struct {
	cfg    *config.Config
	models *model.Router
	fleet  *tools.Fleet
	policy *policy.Policy
}

func (a *app) openParts(home config.Home) (p parts, err error) {
	if _, err := os.Stat(home.Config); errors.Is(err, fs.ErrNotExist) {
		return p, fmt.Errorf("it does not exist: write it with %q", a.command("init --model URL"))
	}
	if p.cfg, err = config.Load(home.Config); err != nil {
		return p, err
	}
	if p.policy, err = policy.New(p.cfg.Policy, p.cfg.ACL); err != nil {
		return p, err
	}
	if p.models, err = model.NewRouter(p.cfg.Models); err != nil {
		return p, err
	}
	p.fleet, err = tools.NewFleet(p.cfg.Servers, slog.New(slog.DiscardHandler))
	return p, err
}

func (p parts) checkRoute(ctx context.Context, route string) (string, error) {
	if route == p.cfg.Search.Embedding {
		vectors, err := p.models.Embed(ctx, route, []string{"tidemark"})
		if err != nil {
			return "", err
		}
		return "makes vectors of " + count(len(vectors[0]), "dimension"), nil
	}
	name, err := p.models.Check(ctx, route)
	if err != nil {
		return "", err
	}
	message := name + " calls tools"
	if window := p.models.Window(ctx, route); window > 0 {
		message += "; its window is " + count(window, "token")
	}
	return message, nil
}

// checkServer counts a server's tools by tier, and finds the rules that name a tool which it lacks.
func (p parts) checkServer(ctx context.Context, server string) (string, error) {
	listed, err := p.fleet.List(ctx, server)
	if err != nil {
		return "", err
	}
	tiers := map[ontology.Tier]int{}
	var names []string
	for _, tool := range listed {
		names = append(names, tool.Qualified())
		tiers[p.policy.Judge(policy.Call{
			Tool: tool.Qualified(), ReadOnly: tool.ReadOnly, Idempotent: tool.Idempotent, Destructive: tool.Destructive, Principal: ontology.Home(),
		}).Tier]++
	}
	for _, rule := range p.cfg.Policy {
		for _, name := range rule.Tools {
			if strings.HasPrefix(name, server+"/") && !strings.Contains(name, "*") && !slices.Contains(names, name) {
				return "", fmt.Errorf("a policy rule names %s, which the server does not have%s", name, document.Suggest(name, names))
			}
		}
	}
	message := count(len(listed), "tool")
	for _, tier := range slices.Sorted(maps.Keys(tiers)) {
		message += fmt.Sprintf(", %d %s", tiers[tier], tier)
	}
	return message, nil
}

func printFinding(out *stream, found finding) {
	title := out.paint(bold, found.Kind) + " " + oneLine(found.Name)
	if found.OK {
		out.printf("%s %s: %s\n", out.mark(ontology.Completed), title, oneLine(found.Message))
		return
	}
	out.printf("%s %s\n", out.mark(ontology.Failed), title)
	out.quote("  ", found.Message)
}
