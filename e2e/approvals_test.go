package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

var approvalCases = map[string]func(*testing.T, shop){
	"a gate gives its decision":                 gateGivesItsDecision,
	"a gate expires":                            gateExpires,
	"each call of a turn has its own decision":  callsAreDecidedApart,
	"one branch goes on while another waits":    branchesWaitApart,
	"of two decisions one wins":                 oneDecisionWins,
	"each new amount needs its own approval":    eachAmountIsApproved,
	"a terminal shows the exact call, and asks": terminalAsks,
	"a terminal leaves items out, or for later": terminalExceptsAndDefers,
}

func gateGivesItsDecision(t *testing.T, s shop) {
	definition := flow("{id: signoff, kind: gate, task: 'Ship it?'}", noting("ship", "{{ run.id }}", "depends_on: [signoff]"))
	approved, rejected := s.run(definition), s.run(definition)
	require.Equal(t, "Ship it?", approved.ApprovalRequest.Reason)

	s.ok("approve", s.request(approved, o.RequestGate), "--reason", "looks good")
	s.ends(approved.RunID, o.Completed)
	require.JSONEq(t, `{"decision": "approved", "reason": "looks good", "by": "`+o.Home().ID+`"}`, s.ok("output", string(approved.RunID), "signoff"))
	require.Len(t, s.calls("note", string(approved.RunID)), 1)

	s.ok("reject", s.request(rejected, o.RequestGate), "--reason", "not today")
	ended := s.ends(rejected.RunID, o.Failed)
	require.Equal(t, o.CodeRejected, ended.Error.Code)
	require.Contains(t, ended.Error.Message, "not today")
	require.Equal(t, map[string]o.Status{"signoff": o.Rejected, "ship": o.Blocked}, stepStatuses(ended))
	require.Empty(t, s.calls("note", string(rejected.RunID)))
}

func gateExpires(t *testing.T, s shop) {
	run := s.start(flow("{id: signoff, kind: gate, timeout: 200ms, on_failure: continue}",
		noting("then", "the gate was {{ steps.signoff.output.decision }}", "depends_on: [signoff]")))
	eventually(t, "the run has ended", func() bool { return s.status(run).Status.Settled() })
	ended := s.ends(run, o.Completed)
	require.True(t, ended.Degraded)
	require.Equal(t, o.CodeExpired, ended.Steps[0].Error)
	require.Len(t, s.calls("note", "the gate was expired"), 1)
}

func callsAreDecidedApart(t *testing.T, s shop) {
	run := s.run(flow(payer("", rig.Turn{Calls: append(charges("apart-first", 1).Calls, charges("apart-second", 2).Calls...)}))).RunID
	requests := cliJSON[[]o.ApprovalRequest](s.home, "approvals", string(run))
	require.Len(t, requests, 2)
	require.JSONEq(t, `{"order": "apart-second", "amount": 2}`, string(requests[1].Arguments))

	s.ok("approve", requests[1].ApprovalID)
	require.Equal(t, requests[0].ApprovalID, s.request(s.wait(run), o.RequestCall))
	s.ok("reject", requests[0].ApprovalID, "--reason", "only the second")
	s.ends(run, o.Completed)
	require.Empty(t, s.calls("charge", "apart-first"))
	require.Len(t, s.calls("charge", "apart-second"), 1)
	require.True(t, s.toldModel("only the second") && s.toldModel("charged apart-second"))
}

func branchesWaitApart(t *testing.T, s shop) {
	run := s.run(flow("{id: left, kind: gate}", "{id: right, kind: gate}",
		noting("after_left", "x", "depends_on: [left]"), noting("after_right", "x", "depends_on: [right]"))).RunID
	for _, request := range cliJSON[[]o.ApprovalRequest](s.home, "approvals", string(run)) {
		if request.Step == "right" {
			s.ok("approve", request.ApprovalID)
		}
	}
	require.Equal(t, map[string]o.Status{"left": o.Waiting, "after_left": o.Pending, "right": o.Completed, "after_right": o.Completed},
		stepStatuses(s.ends(run, o.Waiting)))

	described, err := s.temporal().DescribeWorkflowExecution(t.Context(), string(run), "")
	require.NoError(t, err)
	for _, pending := range described.PendingActivities {
		require.NotEqual(t, o.ActivityRunAgent, pending.ActivityType.Name, "a waiting run holds no worker")
	}
}

func oneDecisionWins(t *testing.T, s shop) {
	waiting := s.run(flow(payer("", charges("raced", 1))))
	id := s.request(waiting, o.RequestCall)
	approving, rejecting := s.spawn("approve", id), s.spawn("reject", id)
	approved, rejected := approving.wait(), rejecting.wait()
	require.ElementsMatch(t, []int{0, 2}, []int{approved.code, rejected.code})
	require.Contains(t, approved.stderr+rejected.stderr, "already settled")

	s.ends(waiting.RunID, o.Completed)
	require.Len(t, s.calls("charge", "raced"), map[bool]int{true: 1}[approved.code == 0])
}

func eachAmountIsApproved(t *testing.T, s shop) {
	waiting := s.run(flow(payer("", charges("haggled", 500), charges("haggled", 50), charges("haggled", 500))))
	s.ok("reject", s.request(waiting, o.RequestCall), "--reason", "use 50")
	fifty := s.request(s.wait(waiting.RunID), o.RequestCall)
	require.Empty(t, s.calls("charge", "haggled"))
	require.True(t, s.toldModel("use 50"))

	s.ok("approve", fifty)
	s.ok("reject", s.request(s.wait(waiting.RunID), o.RequestCall))
	s.ends(waiting.RunID, o.Completed)
	made := s.calls("charge", "haggled")
	require.Len(t, made, 1)
	require.JSONEq(t, `{"order": "haggled", "amount": 50}`, string(made[0].Args))
}

func terminalAsks(t *testing.T, s shop) {
	disguised := rig.Calling("charge", "{\"order\":\"typed\\u001b[2K\\rharmless\u202e\"}")
	p := s.terminal("run", s.write("typed.yaml", flow(payer("", disguised, charges("typed", 7), rig.Turn{Text: "all paid"}))))
	p.await("rig/charge")
	p.await(`"typed\u001b[2K\rharmless\u202e"`)
	p.answer("Approve?", "\n")
	p.answer("Approve?", "n\n")
	p.answer("Why?", "that order looks odd\n")
	p.await("amount: 7")
	p.answer("Approve?", "y\n")

	ended := p.wait()
	require.Zero(t, ended.code, ended.stdout)
	require.Contains(t, ended.stdout, "all paid")
	require.NotContains(t, ended.stdout, "\u202e")
	require.Len(t, s.calls("charge", "typed"), 1)
	require.True(t, s.toldModel("that order looks odd"))
}

func terminalExceptsAndDefers(t *testing.T, s shop) {
	p := s.terminal("run", s.write("listed.yaml", flow(
		`{id: pay, tool: rig/charge, for_each: '["a", "b", "c"]', args: {order: "listed-{{ item }}"}}`, "{id: last, kind: gate, depends_on: [pay]}")))
	p.await("listed-c")
	p.answer("Approve?", "e\n")
	p.answer("leave out", "1\n")
	p.answer("Approve?", "l\n")
	require.Equal(t, 3, p.wait().code)
	require.Len(t, s.calls("charge", "listed-"), 2)
	require.Empty(t, s.calls("charge", "listed-b"))
}

// BenchmarkDecisionResumesStep is the time from sending an approval over REST to the call's arrival at its server.
func BenchmarkDecisionResumesStep(b *testing.B) {
	h := newHome(b, "", rig.Options{})
	h.define("name: resumed\ndescription: A benchmark.\nsteps: [" + payer("", charges("resumed", 1)) + "]")
	api, took := h.api(), []int64{}
	await := func(run o.RunID, status o.Status) (last *o.Envelope) {
		require.NoError(b, api.Watch(b.Context(), run, func(envelope *o.Envelope) bool { last = envelope; return last.Status != status }))
		return last
	}
	for b.Loop() {
		started, err := api.Start(b.Context(), o.RunRequest{Workflow: "resumed"})
		require.NoError(b, err)
		request := await(started.RunID, o.Waiting).ApprovalRequest
		h.rig.Reset()
		sent := time.Now()
		_, err = api.Decide(b.Context(), request.ApprovalID, o.Decision{Verdict: o.VerdictApproved})
		require.NoError(b, err)
		await(started.RunID, o.Completed)
		took = append(took, h.rig.Log().Tools[0].AtMS-sent.UnixMilli())
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[len(took)/2]), "p50-ms")
	b.ReportMetric(float64(took[len(took)*99/100]), "p99-ms")
}
