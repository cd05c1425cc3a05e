package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	o "github.com/tidemark-run/tidemark/ontology"
)

// shop is a home in which rig/charge needs approval, and rig/note does not. Each of its
// further servers has a tool "hang": a write, allowed, that answers when its ledger says "release".
type shop struct {
	*home
	slow map[string]*toolstest.Host
}

func newShop(t *testing.T, settings string, slow ...string) shop {
	s := shop{slow: map[string]*toolstest.Host{}}
	servers := map[string]config.Server{"rig": {URL: "$RIG/mcp"}}
	for _, name := range slow {
		s.slow[name] = toolstest.NewHost(t)
		servers[name] = config.Server{URL: s.slow[name].Settings().URL, Timeout: o.Duration(time.Hour)}
	}
	s.home = newHome(t, fmt.Sprintf("policy: [{tools: [rig/note, '*/hang'], tier: auto}]\nmcpServers: %s\n%s", o.JSON(servers), settings))
	return s
}

// each runs cases in turn, on the shop's one engine.
func (s shop) each(t *testing.T, cases map[string]func(*testing.T, shop)) {
	for name, check := range cases {
		t.Run(name, func(t *testing.T) { check(t, shop{s.in(t), s.slow}) })
	}
}

// hanging returns once a server has its call.
func (s shop) hanging(server string) {
	s.t.Helper()
	eventually(s.t, server+" is called", func() bool { return s.slow[server].Count("hang") > 0 })
}

// stopDuring stops the engine in good order while a server has its call, which it then lets answer.
func (s shop) stopDuring(server string) {
	s.t.Helper()
	s.hanging(server)
	stopping := s.spawn("stop")
	eventually(s.t, "the engine is stopping", func() bool { _, up := s.running(); return !up })
	s.slow[server].Add("release")
	require.Zero(s.t, stopping.wait().code)
}

// flow is a definition with a name of its own and these steps, each a YAML flow mapping.
func flow(steps ...string) string {
	return "name: flow-" + strings.ToLower(rand.Text()) + "\ndescription: A test.\nsteps:\n- " + strings.Join(steps, "\n- ")
}

// payer is the step "pay": an agent with the rig's tools, whose model plays these turns.
func payer(keys string, turns ...rig.Turn) string {
	return fmt.Sprintf("{id: pay, task: '%s', tools: [rig/*], %s}", rig.Token(turns...), keys)
}

func charges(order string, amount int) rig.Turn {
	return rig.Calling("charge", fmt.Sprintf(`{"order":%q,"amount":%d}`, order, amount))
}

// noting is a step that writes text, without approval.
func noting(id, text, keys string) string {
	return fmt.Sprintf("{id: %s, tool: rig/note, args: {text: %q}, %s}", id, text, keys)
}

// request returns the id of the request that a run waits for, which must be of this kind.
func (s shop) request(envelope *o.Envelope, kind o.RequestKind) string {
	s.t.Helper()
	require.Equal(s.t, o.Waiting, envelope.Status, envelope.Error)
	require.Equal(s.t, kind, envelope.ApprovalRequest.Kind)
	return envelope.ApprovalRequest.ApprovalID
}

// ends waits for a run, which must end with this status.
func (s shop) ends(run o.RunID, status o.Status) *o.Envelope {
	s.t.Helper()
	envelope := s.wait(run)
	require.Equal(s.t, status, envelope.Status, envelope.Error)
	return envelope
}

// traced lists a run's calls as the graph has them, each as "tool status".
func (s shop) traced(run o.RunID) (calls []string) {
	s.t.Helper()
	for _, call := range cliJSON[provenance.Trace](s.home, "trace", string(run)).ToolCalls {
		calls = append(calls, call.ToolName+" "+string(call.Status))
	}
	return calls
}

// toldModel reports whether any request to the model holds text.
func (s shop) toldModel(text string) bool {
	return slices.ContainsFunc(s.rig.Log().Model, func(asked rig.ModelEntry) bool { return strings.Contains(string(asked.Body), text) })
}

func TestApprovalsAndRunControl(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "long", "cancelled", "sibling", "reset", "terminated")
	// This call is under way throughout the other cases.
	long := s.start(flow("{id: slow, tool: long/hang}"))
	s.hanging("long")
	threeHeartbeatTimeouts := time.After(22 * time.Second)

	s.each(t, approvalCases)
	s.each(t, controlCases)
	s.each(t, temporalCases)

	t.Run("a long call is made once", func(t *testing.T) {
		<-threeHeartbeatTimeouts
		s.slow["long"].Add("release")
		require.Equal(t, "released", shop{s.in(t), s.slow}.ends(long, o.Completed).Output)
		require.Equal(t, 1, s.slow["long"].Count("hang"))
	})
}

func TestAWriteUnderWayWhenTheEngineEnds(t *testing.T) {
	t.Parallel()
	s := newShop(t, "", "deployed", "killed")
	waiting := s.run(flow(payer("", charges("across restarts", 1))))
	deployed := s.start(flow("{id: slow, tool: deployed/hang}", noting("next", "after the deploy", "depends_on: [slow]")))
	s.stopDuring("deployed")
	require.Equal(t, "noted", s.ends(deployed, o.Completed).Output)
	require.Equal(t, []string{"hang ok", "note ok"}, s.traced(deployed), "a deploy makes no unknown outcome")

	killed := s.start(flow("{id: slow, tool: killed/hang}"))
	s.hanging("killed")
	s.kill()
	unknown := s.request(s.wait(killed), o.RequestUnknown)
	require.Contains(t, s.ok("why", string(killed)), "tidemark resolve "+unknown)
	require.Equal(t, o.CodeInvalid, s.refused("approve", unknown).Code)
	s.ok("resolve", unknown, "--done", "--result", "invoice 7")
	require.Equal(t, "invoice 7", s.ends(killed, o.Completed).Output)
	require.Equal(t, 1, s.slow["killed"].Count("hang"))

	s.ok("approve", s.request(waiting, o.RequestCall))
	s.ends(waiting.RunID, o.Completed)
	require.Len(t, s.calls("charge", "across restarts"), 1)
}
