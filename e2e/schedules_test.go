package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-run/tidemark/ontology"
)

// scheduleWhen waits until the schedule of a name is as holds wants it.
func (h *home) scheduleWhen(name, what string, holds func(ontology.ScheduleState) bool) (state ontology.ScheduleState) {
	h.t.Helper()
	eventually(h.t, what, func() bool {
		var page ontology.Page[ontology.ScheduleState]
		require.NoError(h.t, h.api().Get(h.t.Context(), "/schedules", nil, &page))
		at := slices.IndexFunc(page.Items, func(s ontology.ScheduleState) bool { return s.Name == name })
		require.GreaterOrEqual(h.t, at, 0)
		state = page.Items[at]
		return holds(state)
	})
	return state
}

func TestAScheduleSkipsTicksWhileItsRunIsOpen(t *testing.T) {
	t.Parallel()
	h := shared(t)
	file := h.write("tick.yaml", `{name: ticking, inputs: {key: {type: string}}, steps: [
		{id: look, tool: rig/lookup, args: {key: "{{ inputs.key }}"}}, {id: hold, kind: gate, depends_on: look}]}`)
	h.ok("schedule", "add", file, "--cron", "@every 1s", "-i", "key=tick-secret")

	first := h.scheduleWhen("ticking", "a tick is skipped", func(s ontology.ScheduleState) bool { return s.Skipped > 0 && s.LastStatus == ontology.Waiting })
	assert.Equal(t, 1, first.Ticks)
	assert.Len(t, h.calls("lookup", "tick-secret"), 1)
	assert.Regexp(t, `SKIPPED[^\n]*\n(?s:.*)ticking.*@every 1s.*`+string(first.LastRun), h.ok("schedule", "list"))
	described, err := h.temporal().WorkflowService().DescribeSchedule(t.Context(),
		&workflowservice.DescribeScheduleRequest{Namespace: "default", ScheduleId: "tidemark:schedule:ticking"})
	require.NoError(t, err)
	stored, err := proto.Marshal(described)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "tick-secret")

	h.ok("schedule", "pause", "ticking")
	h.scheduleWhen("ticking", "it is paused", func(s ontology.ScheduleState) bool { return s.Paused && s.NextAt.IsZero() })
	h.ok("approve", h.status(first.LastRun).ApprovalRequest.ApprovalID)
	h.ok("schedule", "resume", "ticking")
	second := h.scheduleWhen("ticking", "it runs again", func(s ontology.ScheduleState) bool {
		return s.LastRun != first.LastRun && s.LastStatus == ontology.Waiting
	})
	h.ok("schedule", "remove", "ticking")
	assert.Equal(t, ontology.CodeNotFound, h.refused("schedule", "pause", "ticking").Code)
	assert.Equal(t, ontology.Waiting, h.status(second.LastRun).Status, "an open run outlives its schedule")
	h.ok("cancel", string(second.LastRun))
}

func TestSchedulesReadCronAndRefuseWhatCouldNotRun(t *testing.T) {
	t.Parallel()
	h := shared(t)
	h.define("{name: timetable, inputs: {n: {type: integer, default: 1}}, steps: [{id: look, tool: rig/echo}]}")
	// In cron, the two day fields are alternatives. No February has a 30th, so only its Mondays are left.
	added := cliJSON[ontology.ScheduleState](h, "schedule", "add", "timetable", "--cron", "0 9 30 2 MON", "--timezone", "Asia/Tokyo")
	next := added.NextAt.UTC()
	assert.Equal(t, []any{time.February, time.Monday, 0}, []any{next.Month(), next.Weekday(), next.Hour()})
	assert.Equal(t, ontology.CodeConflict, h.refused("schedule", "add", "timetable", "--cron", "@daily").Code)

	for want, flags := range map[string][]string{
		"has 6 fields":               {"--cron", "0 0 9 * * *"},
		`cron "61 * * * *"`:          {"--cron", "61 * * * *"},
		"no time that will ever":     {"--cron", "0 0 30 2 *"},
		`unknown time zone "Berlin"`: {"--cron", "@daily", "--timezone", "Berlin"},
		"at least 10s":               {"--cron", "@daily", "--catch-up", "1s"},
		`"m"`:                        {"--cron", "@daily", "-i", "m=1"},
	} {
		assert.Contains(t, h.refused(append([]string{"schedule", "add", "timetable", "--name", "never-made"}, flags...)...).Message, want)
	}
	assert.NotContains(t, h.ok("schedule", "list"), "never-made")

	h.ok("remove", "timetable")
	stopped := h.scheduleWhen("timetable", "it shows its problem", func(s ontology.ScheduleState) bool { return s.Problem != nil })
	assert.Equal(t, ontology.CodeDefinitionMissing, stopped.Problem.Code)

	require.NoError(t, h.temporal().ScheduleClient().GetHandle(t.Context(), "tidemark:schedule:timetable").Delete(t.Context()))
	for _, verb := range []string{"pause", "resume"} {
		assert.Contains(t, h.refused("schedule", verb, "timetable").Message, "remove it and add it again")
	}
	h.ok("schedule", "remove", "timetable")
}

func TestAScheduleOutlivesItsEngineButNotItsToken(t *testing.T) {
	t.Parallel()
	h := newHome(t, `acl: [{who: ["token:ci", "token:other"], run: nightly, tools: rig/lookup}]`)
	h.define("{name: nightly, steps: [{id: look, tool: rig/lookup}]}")
	addToken := func(name string) *home {
		return h.with("TIDEMARK_TOKEN=" + strings.TrimSpace(h.ok("token", "add", name, "--scopes", "run")))
	}
	addToken("ci").ok("schedule", "add", "nightly", "--cron", "0 0 29 2 *")
	assert.Equal(t, ontology.CodeDenied, addToken("other").refused("schedule", "remove", "nightly").Code)

	h.terminate()
	temporal := h.temporal()
	tick := func() error {
		handle := temporal.ScheduleClient().GetHandle(t.Context(), "tidemark:schedule:nightly")
		before := h.scheduleWhen("nightly", "it is listed", func(ontology.ScheduleState) bool { return true }).Ticks
		require.NoError(t, handle.Trigger(t.Context(), client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}))
		h.scheduleWhen("nightly", "it ticks", func(s ontology.ScheduleState) bool { return s.Ticks > before })
		described, err := handle.Describe(t.Context())
		require.NoError(t, err)
		started := described.Info.RecentActions[before].StartWorkflowResult
		return temporal.GetWorkflow(t.Context(), started.WorkflowID, started.FirstExecutionRunID).Get(t.Context(), nil)
	}
	require.NoError(t, tick())

	h.ok("token", "remove", "ci")
	addToken("ci") // another token, of the same name
	assert.ErrorContains(t, tick(), string(ontology.CodeUnauthenticated))
	assert.Len(t, h.calls("lookup", ""), 1)
	assert.Contains(t, h.expect(0, "schedule", "list").stderr, "the token ci has been revoked")
}
