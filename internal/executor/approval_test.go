package executor_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

const chargeEach = `{id: pay, tool: rig/charge, for_each: '["a", "b", "c"]', args: {order: "{{ item }}"}}`

func TestAnApprovalCoversOneCall(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying("", charging("a"), charging("a")))
	first := n.asks(run, "pay", o.RequestCall)
	require.Equal(t, orderOf("a"), string(first.Arguments))
	require.Equal(t, first.ApprovalID, n.asks(run, "pay", o.RequestCall).ApprovalID, "a needless attempt asks nothing new")
	require.Empty(t, n.writes())

	n.decide(first, o.VerdictApproved)
	require.NotEqual(t, first.ApprovalID, n.asks(run, "pay", o.RequestCall).ApprovalID)
	n.asks(n.admit(), "pay", o.RequestCall)
	require.Len(t, n.writes(), 1, "neither the same call again nor another run may use it")
}

func TestWhatWasShownRunsThoughTheModelWouldNowSayOtherwise(t *testing.T) {
	n := newStage(t).node("")
	varying := rig.Calling("charge", `{"amount":9007199254740993}`)
	varying.VaryArgs = true
	run := n.admit(paying("", varying))
	request := n.asks(run, "pay", o.RequestCall)
	n.decide(request, o.VerdictApproved)

	n.restarted(false).step(run, "pay", o.Completed)
	require.Contains(t, string(request.Arguments), "9007199254740993")
	require.Equal(t, []string{string(request.Arguments)}, n.writes())
}

func TestAnApprovalCoversOneTryEvenOfARepeatableCall(t *testing.T) {
	n := newStage(t).node("policy: [{tools: rig/charge, repeatable: true}]").restarted(true)
	run := n.admit(paying("", charging("a")))
	n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
	n.loseReply()
	require.Contains(t, n.asks(run, "pay", o.RequestCall).Reason, "earlier try")
	require.Len(t, n.writes(), 1)
}

func TestAChangeWhileAnApprovalWaitsAsksAgain(t *testing.T) {
	changes := map[string]func(*node) *node{
		"the tool":   func(n *node) *node { n.redefined.Store(true); return n },
		"the server": func(n *node) *node { return n.node("", "headers: {X-Region: production}") },
		"the approvers": func(n *node) *node {
			return n.node("policy: [{tools: rig/charge, tier: approval_required, approvers: ['group:finance']}]")
		},
	}
	for name, change := range changes {
		for kind, step := range map[string]string{"a call": paying("", charging("a")), "a batch": chargeEach} {
			t.Run(name+" of "+kind, func(t *testing.T) {
				n := newStage(t).node("")
				run := n.admit(step)
				stale := n.asks(run, "pay", o.RequestCall)
				n = change(n)
				n.decide(stale, o.VerdictApproved)

				fresh := n.asks(run, "pay", o.RequestCall)
				require.Empty(t, n.writes())
				n.decide(fresh, o.VerdictApproved)
				n.step(run, "pay", o.Completed)
				require.Len(t, n.writes(), max(len(fresh.Items), 1))
			})
		}
	}
}

func TestABatchStopsWhereItsToolChanges(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(chargeEach)
	n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
	n.once(toolCall, func(r *http.Request) {
		n.redefined.Store(true)
		_, _ = n.Fleet.Refresh(r.Context(), "rig") // as another run would
	})
	n.step(run, "pay", o.Waiting)
	require.Equal(t, []string{orderOf("a")}, n.writes())
}

func TestABatchLeavesOutWhatWasExcepted(t *testing.T) {
	for name, policy := range map[string]string{"under the same policy": "", "under a laxer one": autoCharge} {
		t.Run(name, func(t *testing.T) {
			n := newStage(t).node("")
			run := n.admit(chargeEach)
			_, err := n.Decide(t.Context(), o.Home(), n.asks(run, "pay", o.RequestCall).ApprovalID, o.Decision{Verdict: o.VerdictApproved, Except: []int{1}})
			require.NoError(t, err)
			n.node(policy).step(run, "pay", o.Completed)
			require.Equal(t, []string{orderOf("a"), orderOf("c")}, n.writes())
		})
	}
}

func TestThePolicyIsCheckedAgainAtTheCall(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying("", charging("a")))
	n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)

	n.node(`policy: [{tools: rig/charge, tier: forbidden, when: 'args.order == "a"'}]`).step(run, "pay", o.Completed)
	require.Empty(t, n.writes())
	require.Contains(t, n.lastShown(), "forbidden")
}

func TestARejectionOutlastsALaxerPolicyAndAnotherTool(t *testing.T) {
	for kind, c := range map[string]struct {
		step string
		end  o.Status
	}{"a call": {paying("", charging("a")), o.Completed}, "a batch": {chargeEach, o.Rejected}} {
		t.Run(kind, func(t *testing.T) {
			n := newStage(t).node("")
			run := n.admit(c.step)
			n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictRejected)
			n.redefined.Store(true)
			n.node(autoCharge).step(run, "pay", c.end)
			require.Empty(t, n.writes())
		})
	}
}

func TestAnApprovalSurvivesACallThatNeverLeft(t *testing.T) {
	n := newStage(t).node("").restarted(true)
	run := n.admit(paying("retry: {attempts: 2}", charging("a")))
	n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
	n.refusing.Store(true)
	n.step(run, "pay", o.Completed)
	require.Len(t, n.writes(), 1)
	require.Equal(t, []string{"charge ok"}, n.recorded(run))
}
