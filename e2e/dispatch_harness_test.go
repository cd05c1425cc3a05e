package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/dispatch/dispatchtest"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

// newHarbour is a home with the capabilities of dispatchtest.Harbour. The policy
// lets every tool run; the config declares the path of note, and not of charge.
func newHarbour(t testing.TB) *home {
	h := newHome(t, `
mcpServers: {rig: {url: '$RIG/mcp', path_args: {note: [path]}, path_root: /harbour}}
policy: [{tools: "rig/*", tier: auto}]`)
	for _, skill := range []string{"sounder", "clerk"} {
		h.write("crew/"+skill+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: Works in the harbour.\ntools: ['rig/*']\n---\nYou are the %[1]s.\n", skill))
	}
	h.write("crew/drafter.yaml", "{kind: agent, name: drafter, tools: ['rig/*']}")
	h.ok("ingest", "crew")
	return h
}

var reportsPass = rig.Turn{Text: `{"status": "pass"}`}

// harbour is dispatchtest.Harbour with one sounder, and with the scripts of its three agents.
type harbour struct {
	sounder, clerk, drafter []rig.Turn
	edits                   []string
}

// document also returns each agent's token. An agent whose script has no answer passes.
func (d harbour) document() (document []byte, tokens []string) {
	edits := []string{"role.0.agent_count=1"}
	for i, turns := range [][]rig.Turn{d.sounder, d.clerk, d.drafter} {
		if len(turns) == 0 || turns[len(turns)-1].Text == "" {
			turns = append(slices.Clone(turns), reportsPass)
		}
		tokens = append(tokens, rig.Token(turns...))
		edits = append(edits, fmt.Sprintf("role.%d.capability_target=%q", i, tokens[i]))
	}
	return dispatchtest.Harbour(append(edits, d.edits...)...), tokens
}

// dispatched is a run of a harbour.
type dispatched struct {
	*home
	run      o.RunID
	document []byte
	tokens   []string
}

// execute runs a harbour through the command line, which must exit with code.
func (h *home) execute(code int, d harbour, flags ...string) (dispatched, dispatch.Summary) {
	h.t.Helper()
	document, tokens := d.document()
	file := h.write(string(o.NewRunID())[4:]+".json", string(document))
	summary := decode[dispatch.Summary](h.t, h.expect(code, append([]string{"--json", "orchestrate", "execute", file}, flags...)...).stdout)
	return dispatched{h, summary.Preflight.RunID, document, tokens}, summary
}

// submit starts a harbour through REST.
func (h *home) submit(d harbour) dispatched {
	h.t.Helper()
	document, tokens := d.document()
	envelope, err := h.api().Start(h.t.Context(), o.RunRequest{Dispatch: &o.DispatchRequest{Document: document}})
	require.NoError(h.t, err)
	return dispatched{h, envelope.RunID, document, tokens}
}

// report also checks that the events are in order and, unless the run is open or cancelled, complete.
func (d dispatched) report() (report dispatch.Report) {
	d.t.Helper()
	status := d.status(d.run).Status
	require.NoError(d.t, d.api().Get(d.t.Context(), apiclient.Path("runs", d.run, "dispatch"), nil, &report))
	_, coordinator := dispatch.Check(d.document, d.run, dispatch.Operations())
	check := coordinator.CheckOrder
	if status == o.Completed || status == o.Failed {
		check = coordinator.CheckCloseout
	}
	require.NoError(d.t, check(report.Events))
	return report
}

// asked returns the model requests of one of the three agents.
func (d dispatched) asked(agent int) (requests []rig.ModelEntry) {
	for _, request := range d.rig.Log().Model {
		if strings.Contains(string(request.Body), d.tokens[agent]) {
			requests = append(requests, request)
		}
	}
	return requests
}

// history returns a workflow's events as text, and counts them by type.
func (d dispatched) history(temporal client.Client, workflowID string) (text string, counts map[enums.EventType]int) {
	counts = map[enums.EventType]int{}
	for events := temporal.GetWorkflowHistory(d.t.Context(), workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(d.t, err)
		text += event.String()
		counts[event.GetEventType()]++
	}
	return text, counts
}

func eventsOf(events []dispatch.Event, action dispatch.ID) (kinds []string) {
	for _, event := range events {
		if event.Action == action {
			kinds = append(kinds, event.Event)
		}
	}
	return kinds
}
