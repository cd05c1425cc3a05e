package executor_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestAZombieAttemptStopsBeforeItCalls(t *testing.T) {
	n := newStage(t).node(autoCharge)
	run := n.admit(paying("", charging("a")))
	wakeZombie := n.stall(modelRequest, run, "pay")
	finishSuccessor := n.stall(modelRequest, run, "pay")

	require.ErrorIs(t, wakeZombie().err, journal.ErrStale)
	require.Empty(t, n.writes())
	require.Equal(t, o.Completed, finishSuccessor().Status)
	require.Equal(t, []string{orderOf("a")}, n.writes())
}

func TestAZombiesResultAnswersTheQuestionAboutItsCall(t *testing.T) {
	n := newStage(t).node(autoCharge)
	run := n.admit(paying("", charging("a"), charging("b")))
	answerZombie := n.stall(toolCall, run, "pay")
	unknown := n.asks(run, "pay", o.RequestUnknown)

	require.ErrorIs(t, answerZombie().err, journal.ErrStale)
	require.Equal(t, []string{orderOf("a")}, n.writes(), "the zombie goes no further")
	require.Equal(t, "pay", receive(t, n.woken))
	_, err := n.Decide(t.Context(), o.Home(), unknown.ApprovalID, o.Decision{Verdict: o.VerdictAgain})
	require.Equal(t, o.CodeConflict, o.CodeOf(err))

	n.step(run, "pay", o.Completed)
	require.Equal(t, []string{orderOf("a"), orderOf("b")}, n.writes())
	require.Equal(t, []string{"charge ok", "charge ok"}, n.recorded(run))
}

func TestAgainYieldsToALateResult(t *testing.T) {
	n := newStage(t).node(autoCharge, "timeout: 1h")
	run := n.admit(paying("", charging("a")))
	answerZombie := n.stall(toolCall, run, "pay")
	n.decide(n.asks(run, "pay", o.RequestUnknown), o.VerdictAgain)
	repeater := n.begin(run, "pay")
	n.awaitNotice(run, o.CodeUnknownOutcome)

	answerZombie()
	require.Equal(t, o.Completed, receive(t, repeater).Status)
	require.Equal(t, []string{orderOf("a")}, n.writes())
	require.Contains(t, n.lastShown(), "charged a")
}

func TestAWriteIsRepeatedOnlyAfterItsDeadlineAndWithItsKey(t *testing.T) {
	const deadline = 3 * time.Second
	for name, policy := range map[string]string{"by a person": autoCharge, "by rule": "policy: [{tools: rig/charge, tier: auto, repeatable: true}]"} {
		t.Run(name, func(t *testing.T) {
			n := newStage(t).node(policy, "timeout: "+deadline.String())
			run, began := n.admit(paying("", charging("a"))), time.Now()
			n.loseReply()
			if policy == autoCharge {
				n.decide(n.asks(run, "pay", o.RequestUnknown), o.VerdictAgain)
			}
			n.step(run, "pay", o.Completed)

			calls := n.Rig.Log().Tools
			require.Len(t, calls, 2)
			require.GreaterOrEqual(t, calls[1].AtMS, began.Add(deadline).UnixMilli())
			require.Contains(t, string(calls[0].Meta), "idempotency_key")
			require.JSONEq(t, string(calls[0].Meta), string(calls[1].Meta))
			require.Equal(t, []string{"charge ok"}, n.recorded(run))
		})
	}
}

func TestDoneTellsTheModelAndSendsNothing(t *testing.T) {
	n := newStage(t).node(autoCharge)
	run := n.admit(paying("", charging("a")))
	n.loseReply()
	unknown := n.asks(run, "pay", o.RequestUnknown)
	_, err := n.Decide(t.Context(), o.Home(), unknown.ApprovalID, o.Decision{Verdict: o.VerdictApproved})
	require.Equal(t, o.CodeInvalid, o.CodeOf(err), "approving would not say what happened")

	_, err = n.Decide(t.Context(), o.Home(), unknown.ApprovalID, o.Decision{Verdict: o.VerdictDone, Result: "receipt 17"})
	require.NoError(t, err)
	n.step(run, "pay", o.Completed)
	require.Len(t, n.writes(), 1)
	require.Contains(t, n.lastShown(), "receipt 17")
}

func TestEachAgainCoversOneTry(t *testing.T) {
	n := newStage(t).node(autoCharge).restarted(true)
	run := n.admit(paying("retry: {attempts: 3}", charging("a")))
	n.loseReply()
	n.decide(n.asks(run, "pay", o.RequestUnknown), o.VerdictAgain)
	n.loseReply()
	n.decide(n.asks(run, "pay", o.RequestUnknown), o.VerdictFail)

	require.Equal(t, o.CodeUnknownOutcome, n.step(run, "pay", o.Failed).Code)
	require.Len(t, n.writes(), 2)
	require.Equal(t, []string{"charge unknown"}, n.recorded(run))
}

func TestALostReadIsSimplyMadeAgain(t *testing.T) {
	n := newStage(t).node("").restarted(true)
	run := n.admit(paying("", rig.Calling("lookup", `{"key":"k"}`)))
	n.loseReply()
	n.step(run, "pay", o.Completed)
	require.Equal(t, 2, n.Counts().ByTool["lookup"])
	require.Equal(t, []string{"lookup ok"}, n.recorded(run))
}

func TestThePolicyCanDistrustAReadOnlyMark(t *testing.T) {
	n := newStage(t).node("policy: [{tools: rig/lookup, repeatable: false}]")
	run := n.admit(paying("", rig.Calling("lookup", "{}")))
	n.loseReply()
	n.asks(run, "pay", o.RequestUnknown)
	n.close(run, o.CodeCancelled)
	_, err := n.retry(run, o.RetryRequest{From: "pay"})
	require.ErrorContains(t, err, "rig/lookup in step pay")
}

func TestCancelStopsCallsOnAWorkerThatHasNotHeardOfIt(t *testing.T) {
	s := newStage(t)
	busy, other := s.node(autoCharge), s.node(autoCharge)
	run := busy.admit(paying("", rig.Turn{Calls: append(charging("a").Calls, charging("b").Calls...)}))
	answer := busy.stall(toolCall, run, "pay")

	other.close(run, o.CodeCancelled)
	require.Equal(t, o.Cancelled, answer().Status)
	require.Equal(t, []string{orderOf("a")}, s.writes())
	require.Equal(t, []string{"charge unknown"}, other.recorded(run))
}

func TestCancelOvertakesAnApproval(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying("", charging("a")))
	n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
	n.once(`"tools/list"`, func(*http.Request) { _ = n.Executor.Close(t.Context(), run, o.CodeCancelled) })

	n.step(run, "pay", o.Cancelled)
	require.Empty(t, n.writes())
}

// lastShown is the latest request to the model.
func (s *stage) lastShown() string {
	asked := s.Rig.Log().Model
	return string(asked[len(asked)-1].Body)
}
