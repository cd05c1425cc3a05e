package cli

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

// runFlags are what every command that starts a new run takes.
type runFlags struct {
	request ontology.RunRequest
	detach  bool
}

// startFlags are what run and ask share.
type startFlags struct {
	runFlags
	inputs inputFlags
}

func (f *startFlags) register(command *cobra.Command) {
	f.inputs.register(command)
	f.runFlags.register(command)
}

func (f *runFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVarP(&f.detach, "detach", "d", false, "print the run's id and return")
	flags.StringVar(&f.request.Key, "key", "", "an idempotency `KEY`: the same key gives the same run")
	flags.BoolVar(&f.request.Capture, "capture", false, "keep the transcripts when the run completes")
	flags.StringVar((*string)(&f.request.Priority), "priority", "", "`CLASS`: interactive, orchestration or background")
}

// start sends the request, with inputs typed by schemas, and follows the run or leaves it.
func (a *app) start(ctx context.Context, f *startFlags, schemas map[string]json.RawMessage) (err error) {
	if f.request.Priority != "" {
		if f.request.Priority, err = ontology.ParsePriority(string(f.request.Priority)); err != nil {
			return err
		}
	}
	if f.request.Inputs, err = a.readInputs(f.inputs, schemas); err != nil {
		return err
	}
	envelope, err := a.client.Start(ctx, f.request)
	if err != nil {
		return err
	}
	if f.detach {
		return a.detach(envelope)
	}
	return a.finish(ctx, envelope)
}

func (a *app) runCommand() *cobra.Command {
	var f startFlags
	command := &cobra.Command{
		Use:   "run FILE|NAME",
		Short: "Run a workflow",
		Long: `Run a workflow. A FILE is stored first, under the name that it declares.

Progress goes to stderr and the output to stdout. On a terminal, run shows each
call that needs approval and asks; elsewhere it exits with 3. Ctrl-C leaves the
run going.`,
		Example: `  tidemark run release-notes.yaml -i repo=.
  tidemark run triage -i tickets=@open.json --key monday --detach`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			var schemas map[string]json.RawMessage
			if f.request.Workflow, schemas, err = a.nameWorkflow(command.Context(), args[0], f.inputs); err != nil {
				return err
			}
			return a.start(command.Context(), &f, schemas)
		},
	}
	command.Flags().StringVar(&f.request.Task, "task", "", "`TEXT` that every agent of the run is shown")
	f.register(command)
	return command
}

// nameWorkflow connects, stores arg if it is a file, and returns the workflow's name, with its input schemas if the inputs need them.
func (a *app) nameWorkflow(ctx context.Context, arg string, inputs inputFlags) (name string, schemas map[string]json.RawMessage, err error) {
	c, err := a.connectFresh(ctx)
	if name = arg; err == nil && namesFile(arg) {
		name, err = a.storeWorkflow(ctx, c, arg)
	}
	if err == nil && len(inputs.pairs) > 0 {
		schemas, err = inputSchemas(ctx, c, name)
	}
	return name, schemas, err
}

// namesFile tells a path from a workflow's name. A folder in the way of a name does not count.
func namesFile(arg string) bool {
	if info, err := os.Stat(arg); err == nil && !info.IsDir() {
		return true
	}
	return filepath.Base(arg) != arg || slices.Contains([]string{".yaml", ".yml", ".json", ".md"}, filepath.Ext(arg))
}

// inputSchemas returns the schemas of a stored workflow's inputs. Whoever may
// run a workflow but not read it gets none, and admission has the last word.
func inputSchemas(ctx context.Context, c *apiclient.Client, name string) (map[string]json.RawMessage, error) {
	var shown struct {
		Definition ontology.Definition `json:"definition"`
	}
	err := c.Get(ctx, apiclient.Path("catalog", "workflow:"+name), nil, &shown)
	if code := ontology.CodeOf(err); code == ontology.CodeDenied || code == ontology.CodeNotFound {
		return nil, nil
	}
	return shown.Definition.Inputs, err
}

func (a *app) askCommand() *cobra.Command {
	var f startFlags
	var goal ontology.Goal
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "ask GOAL...",
		Short: "State a goal, and let Tidemark pick the skill, workflow or tool",
		Example: `  tidemark ask "What changed in this repository last week?" --server git
  tidemark ask "Review this release" --skill risk-review --require git/git_log`,
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := a.connectFresh(command.Context()); err != nil {
				return err
			}
			if goal.SkillName == "" && goal.AgentName == "" { // the general agent takes a server by its name
				goal.AgentName, goal.ToolServer = goal.ToolServer, ""
			}
			goal.TimeoutSeconds = int(math.Ceil(timeout.Seconds()))
			f.request.Task, f.request.Goal = strings.Join(args, " "), &goal
			return a.start(command.Context(), &f, nil)
		},
	}
	flags := command.Flags()
	flags.StringVar(&goal.SkillName, "skill", "", "use the skill `NAME`")
	flags.StringVar(&goal.AgentName, "agent", "", "use the agent, workflow or server/tool `NAME`")
	flags.StringVar(&goal.ToolServer, "server", "", "use the tools of the MCP server `NAME`")
	flags.StringSliceVar((*[]string)(&goal.AllowedTools), "allow", nil, "allow only these `TOOLS`, comma-separated")
	flags.StringSliceVar((*[]string)(&goal.RequiredTools), "require", nil, "fail unless each of these `TOOLS` was called")
	flags.StringVar(&goal.ExecutionMode, "mode", "", "the execution `MODE`: auto, pydantic_graph or parallel_engine")
	flags.DurationVar(&timeout, "timeout", 0, "the `TIME` that an agent may spend in model and tool calls (default 5m)")
	f.register(command)
	return command
}
