package executor_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	o "github.com/tidemark-run/tidemark/ontology"
)

func TestAStepScheduledOutOfTurnDoesNotPassItsGate(t *testing.T) {
	n := newStage(t).node(autoCharge)
	n.define(`{id: signoff, kind: gate}`, `{id: pay, tool: rig/charge, args: {order: a}, depends_on: [signoff]}`)
	refused := func(run o.RunID) {
		t.Helper()
		require.Equal(t, o.CodeConflict, o.CodeOf(receive(t, n.begin(run, "pay")).err))
		require.Empty(t, n.writes())
	}

	rejected := n.admit()
	n.decide(n.asks(rejected, "signoff", o.RequestGate), o.VerdictRejected)
	n.step(rejected, "signoff", o.Rejected)
	refused(rejected)

	approved := n.admit()
	gate := n.asks(approved, "signoff", o.RequestGate)
	refused(approved)
	n.decide(gate, o.VerdictApproved)
	n.step(approved, "signoff", o.Completed)
	n.step(approved, "pay", o.Completed)
	require.Equal(t, []string{orderOf("a")}, n.writes())
}
