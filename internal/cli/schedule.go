package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) scheduleCommand() *cobra.Command {
	command := &cobra.Command{Use: "schedule", Short: "Run workflows at set times"}
	command.AddCommand(
		a.scheduleAddCommand(),
		&cobra.Command{Use: "list", Short: "List the schedules, with their next and skipped ticks", RunE: a.withEngine(a.listSchedules)},
		a.scheduleSwitch("pause", "paused", "Stop a schedule's ticks"),
		a.scheduleSwitch("resume", "resumed", "Let a paused schedule tick again"),
		a.removeCommand("schedules", "Delete a schedule; an open run goes on", "The schedule %s is removed."),
	)
	return command
}

func (a *app) scheduleSwitch(verb, done, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short,
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			if err := c.Post(ctx, apiclient.Path("schedules", args[0], verb), nil, nil); err != nil {
				return err
			}
			return a.printf(map[string]any{"name": args[0], "paused": verb == "pause"}, "The schedule %s is %s.", args[0], done)
		}),
	}
}

func (a *app) scheduleAddCommand() *cobra.Command {
	var request ontology.ScheduleRequest
	var inputs inputFlags
	var catchUp string
	command := &cobra.Command{
		Use:   "add FILE|NAME --cron EXPR",
		Short: "Run a workflow at set times",
		Long: `Run a workflow at set times, with your rights. A FILE is stored first.
A tick is skipped, and counted, while the last run is still open.`,
		Example: `  tidemark schedule add triage --cron "0 9 * * MON-FRI" --timezone Europe/Berlin -i project=shop`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			if catchUp != "" {
				if request.CatchUp, err = ontology.ParseDuration(catchUp); err != nil {
					return fmt.Errorf("--catch-up: %w", err)
				}
			}
			workflow, schemas, err := a.nameWorkflow(ctx, args[0], inputs)
			if err != nil {
				return err
			}
			if request.Inputs, err = a.readInputs(inputs, schemas); err != nil {
				return err
			}
			request.Workflow = workflow
			var state ontology.ScheduleState
			if err := a.client.Post(ctx, "/schedules", request, &state); err != nil {
				return err
			}
			return a.printf(state, "The schedule %s first runs at %s.", state.Name, nextTick(state))
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Cron, "cron", "", "a five-field cron `EXPR`, @hourly, @daily, @weekly, @monthly or \"@every 90s\"")
	flags.StringVar(&request.Timezone, "timezone", "", "the `ZONE` of the expression, such as Europe/Berlin (default UTC)")
	flags.StringVar(&request.Name, "name", "", "the schedule's `NAME` (default the workflow's)")
	flags.StringVar(&catchUp, "catch-up", "", "how late a tick may still start after an outage, as a `DURATION` (default 5m)")
	flags.StringVar(&request.Task, "task", "", "`TEXT` that every agent of each run is shown")
	flags.BoolVar(&request.Capture, "capture", false, "keep the transcripts of completed runs")
	flags.StringVar((*string)(&request.Priority), "priority", "", "`CLASS`: interactive, orchestration or background")
	inputs.register(command)
	_ = command.MarkFlagRequired("cron") // fails only for a flag that does not exist
	return command
}

func (a *app) listSchedules(ctx context.Context, c *apiclient.Client, _ []string) error {
	var page ontology.Page[ontology.ScheduleState]
	if err := c.Get(ctx, "/schedules", nil, &page); err != nil {
		return err
	}
	header := []string{"NAME", "WORKFLOW", "CRON", "NEXT", "TICKS", "SKIPPED", "MISSED", "LAST RUN"}
	err := printList(a, page.Items, "No schedules.", header, func(s ontology.ScheduleState) []string {
		return []string{
			oneLine(s.Name), oneLine(s.Workflow), oneLine(s.Cron), nextTick(s), strconv.Itoa(s.Ticks), strconv.Itoa(s.Skipped), strconv.Itoa(s.Missed),
			strings.TrimSpace(string(s.LastRun) + " " + string(s.LastStatus)),
		}
	})
	for _, s := range page.Items {
		if s.Problem != nil {
			a.notef("%s starts no runs: %s", s.Name, s.Problem.Message)
		}
	}
	return err
}

// nextTick spells the time in the schedule's own zone.
func nextTick(s ontology.ScheduleState) string {
	switch {
	case s.Problem != nil:
		return "stopped"
	case s.Paused:
		return "paused"
	}
	if zone, err := time.LoadLocation(s.Timezone); err == nil {
		s.NextAt = s.NextAt.In(zone)
	}
	return s.NextAt.Format("Mon 2006-01-02 15:04:05 MST")
}
