package executor_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

// die makes an attempt that is lost while it waits for the model.
func (n *node) die(run o.RunID) {
	n.t.Helper()
	ctx, kill := context.WithCancel(n.t.Context())
	defer kill()
	n.once(modelRequest, func(r *http.Request) { kill(); <-r.Context().Done() })
	_, err := n.Executor.Step(ctx, o.StepInput{Run: run, Step: "pay"}, nil)
	require.ErrorIs(n.t, err, context.Canceled)
}

func TestOnlyRealFailuresUseUpAttempts(t *testing.T) {
	for refusals, end := range map[int]o.Status{1: o.Completed, 2: o.Failed} {
		t.Run(string(end), func(t *testing.T) {
			n := newStage(t).node(autoCharge).restarted(true)
			outage := charging("a")
			outage.FailFirst = rig.Failure{N: 4, Status: http.StatusServiceUnavailable}
			run := n.admit(paying("retry: {attempts: 2}", outage, rig.Turn{Text: "paid", FailFirst: rig.Failure{N: refusals, Status: http.StatusBadRequest}}))
			for range 3 {
				n.die(run)
			}
			n.step(run, "pay", end)
			require.Len(t, n.writes(), 1)
		})
	}
}

func TestAnOutageShowsInTheStatus(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying("", rig.Turn{FailFirst: rig.Failure{N: 1000, Status: http.StatusServiceUnavailable}}))
	attempt := n.begin(run, "pay")
	n.awaitNotice(run, o.CodeModelUnavailable)
	why, err := n.Why(t.Context(), o.Home(), run)
	require.NoError(t, err)
	require.Equal(t, o.CodeModelUnavailable, why.Code)

	n.close(run, o.CodeCancelled)
	require.Equal(t, o.Cancelled, receive(t, attempt).Status)
}

func TestCrashesWithoutProgressAreCapped(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying(""))
	for range 11 { // the first leaves the prompt in the journal
		n.die(run)
	}
	require.Equal(t, o.CodeCrashLoop, n.step(run, "pay", o.Failed).Code)
}

func TestAFailureThatWouldOnlyReplayIsFinal(t *testing.T) {
	n := newStage(t).node("")
	run := n.admit(paying("max_turns: 1, retry: {attempts: 5}", rig.Calling("lookup", "{}")))
	require.Equal(t, o.CodeTurnLimit, n.step(run, "pay", o.Failed).Code)
	entries, err := n.Journal.Entries(t.Context(), run, "pay")
	require.NoError(t, err)
	require.Zero(t, entries[len(entries)-1].N, "the last entry is the first failure")
}

func TestTimeoutCountsOnlyActiveTime(t *testing.T) {
	const timeout = 4 * time.Second
	idle := func(r *http.Request) {
		select {
		case <-time.After(timeout):
		case <-r.Context().Done():
		}
	}
	keys := "retry: {attempts: 1}, timeout: " + timeout.String()
	t.Run("not a wait, an outage or a queue", func(t *testing.T) {
		n := newStage(t).node("", "max_writes: 1")
		waiter := n.admit(paying(keys, charging("a")))
		request := n.asks(waiter, "pay", o.RequestCall)
		queued, hog := n.admit(), n.admit(paying("", charging("a")))
		for _, run := range []o.RunID{queued, hog} {
			n.decide(n.asks(run, "pay", o.RequestCall), o.VerdictApproved)
		}
		release := n.stall(toolCall, hog, "pay")
		queueing := n.begin(queued, "pay")

		n.step(n.admit(paying(keys, rig.Turn{Text: "up", FailFirst: rig.Failure{N: 1, Status: 429, RetryAfter: timeout.Seconds() + 1}})), "pay", o.Completed)
		release()
		require.Equal(t, o.Completed, receive(t, queueing).Status)
		n.decide(request, o.VerdictApproved)
		n.step(waiter, "pay", o.Completed)
	})
	t.Run("a slow write, which is not cut short", func(t *testing.T) {
		n := newStage(t).node(autoCharge)
		run := n.admit(paying(keys, charging("a")))
		n.once(toolCall, idle)
		require.Equal(t, o.CodeTimeout, n.step(run, "pay", o.Failed).Code)
		require.Equal(t, []string{"charge ok"}, n.recorded(run))
	})
}

func TestDrainingFinishesTheCallUnderWayAndStartsNoOther(t *testing.T) {
	n := newStage(t).node(autoCharge)
	var calls []rig.Call
	var orders []string
	for _, order := range "abcdefghijkl" { // more deploys than a step may have crashes
		calls, orders = append(calls, charging(string(order)).Calls...), append(orders, orderOf(string(order)))
	}
	run := n.admit(paying("retry: {attempts: 1}", rig.Turn{Calls: calls}))
	for i := range orders {
		answer := n.stall(toolCall, run, "pay")
		n.Executor.Drain()
		time.Sleep(10 * time.Millisecond) // the attempt hears of it on another goroutine
		require.ErrorIs(t, answer().err, executor.ErrDraining)
		require.Equal(t, orders[:i+1], n.writes())
		n.restarted(false)
	}
	n.step(run, "pay", o.Completed)
	require.Equal(t, orders, n.writes())
}
