package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// approval returns the decision on the call's next try, nil if it needs none, or a Pause.
func (v *invocation) approval(ctx context.Context) (*journal.Request, error) {
	if v.Granted != nil && v.sent == 0 {
		return v.Granted, nil
	}
	// A rejection stands even if the policy or the tool has changed since.
	for _, asked := range v.Attempt.AskedAt(v.Name) {
		if asked.N == v.N && asked.Status == ontology.VerdictRejected {
			return asked, nil
		}
	}
	if v.ruling.Tier != ontology.TierApproval {
		return nil, nil
	}
	reason := fmt.Sprintf("The policy requires approval to call %s.", v.Tool.Qualified())
	if v.ruling.Why != "" {
		reason += " " + v.ruling.Why
	}
	if v.last != nil {
		reason += " An earlier try of this call got no answer, and the tool is marked safe to repeat."
	}
	return v.ask(ctx, ontology.RequestCall, v.Tool.Qualified(), reason)
}

// ask returns the settled request about the call's next try, or a Pause.
func (v *invocation) ask(ctx context.Context, kind ontology.RequestKind, tool, reason string) (*journal.Request, error) {
	request, err := v.Ask(ctx, journal.Request{N: v.N, ApprovalRequest: ontology.ApprovalRequest{
		Kind: kind, Tool: tool, Reason: reason, Arguments: v.Arguments, Approvers: v.ruling.Approvers,
	}}, v.binding()...)
	if err == nil && request.Status == ontology.VerdictPending {
		return nil, &Pause{Requests: []*journal.Request{request}}
	}
	return request, err
}

// settleUnknown deals with an intent that has no result. It returns nothing if
// the call may simply be made, a grant if a person said to make it again, or how it ends.
func (v *invocation) settleUnknown(ctx context.Context, refusal *ontology.Failure) (grant *journal.Request, result *Result, err error) {
	if v.last == nil {
		return nil, nil, nil
	}
	repeatable := v.last.Repeatable && (refusal == nil && v.ruling.Repeatable || refusal != nil && !v.last.Write)
	asked := v.Attempt.Asked(v.requestID(ontology.RequestUnknown, v.binding()...)) != nil
	if repeatable && !asked && v.lostReplies < maxLostReplies {
		return nil, nil, nil
	}
	request, err := v.ask(ctx, ontology.RequestUnknown, v.last.Tool, fmt.Sprintf(
		"A call to %s was sent at %s, and whether it took effect is unknown. Its idempotency key is %s. Check, then resolve it as done, again or fail.",
		v.last.Tool, v.last.At.UTC().Format(time.RFC3339), v.last.IdempotencyKey))
	if err != nil {
		return nil, nil, err
	}
	v.decidedBy = request.By
	switch request.Status {
	case ontology.VerdictDone:
		done := Result{Text: cmp.Or(request.Decision.Result, "The call took effect. Its result was lost."), At: time.Now()}
		result, err = v.finish(ctx, done, v.record(&done))
		return nil, result, err
	case ontology.VerdictAgain:
		return request, nil, nil
	default:
		return nil, nil, ontology.Failf(ontology.CodeUnknownOutcome, "the outcome of a call to %s is unknown, and %s chose to fail the step%s",
			v.last.Tool, request.By, because(request))
	}
}

// outlastLastTry waits until the last try of a write can no longer be under way.
// Its result may still arrive meanwhile.
func (v *invocation) outlastLastTry(ctx context.Context) error {
	if v.last == nil || !v.last.Write || v.SkipWaits {
		return nil
	}
	wait := holdup{step: v.Step}
	defer wait.end(ctx)
	for time.Now().Before(v.last.Deadline) {
		until, cancel := context.WithDeadline(ctx, v.last.Deadline)
		err := wait.wait(until, ontology.CodeUnknownOutcome, 0)
		passed := until.Err() != nil && ctx.Err() == nil
		cancel()
		if err != nil && !passed {
			return err
		}
		if late, err := v.Attempt.Fetch(ctx, v.key(journal.KindResult, v.N, 0)); err != nil {
			return err
		} else if late != nil {
			return journal.ErrResultExists
		}
	}
	return nil
}

// refresh lists the tool's server anew, and reports whether the call must be looked at again.
func (v *invocation) refresh(ctx context.Context) (changed bool, err error) {
	fresh, err := v.Fresh(ctx, v.Tool)
	if gone, ok := errors.AsType[*ontology.Failure](err); ok && gone.Code == ontology.CodeToolUnresolved {
		v.Refusal = gone
		return true, nil
	} else if err != nil {
		return false, err
	}
	if changed, v.Tool = fresh.Digest != v.Tool.Digest, fresh; changed {
		v.Granted = nil
	}
	return changed, nil
}

// Fresh returns a tool as its server defines it now, and waits out an outage.
func (s *Step) Fresh(ctx context.Context, tool *tools.Tool) (*tools.Tool, error) {
	listed, err := s.patiently(ctx, func() ([]*tools.Tool, error) { return s.Fleet.Refresh(ctx, tool.Server) })
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(listed, func(t *tools.Tool) bool { return t.Name == tool.Name })
	if at < 0 {
		return nil, ontology.Failf(ontology.CodeToolUnresolved, "%s is no longer offered", tool.Qualified())
	}
	return listed[at], nil
}

// Rejection is the failure of what a reviewer rejected, with their reason.
func Rejection(request *journal.Request) *ontology.Failure {
	what := "this call, so it was not made"
	if request.Kind == ontology.RequestGate {
		what = "the gate"
	}
	return ontology.Failf(ontology.CodeRejected, "a reviewer rejected %s%s", what, because(request))
}

func because(request *journal.Request) string {
	if request.Decision.Reason == "" {
		return ""
	}
	return ". Reason: " + request.Decision.Reason
}
