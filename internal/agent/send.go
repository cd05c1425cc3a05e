package agent

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// resultTries bounds how long a result waits for a journal that is down: about five minutes.
const resultTries = 25

// sending is one try of a call.
type sending struct {
	*invocation
	// consume is the request whose decision this try uses up.
	consume string
	// intent and open are set once the intent is on disk.
	intent *intent
	open   *ontology.CallRecord
}

// send writes the intent, makes the call and writes its result.
func (v *invocation) send(ctx context.Context, grant *journal.Request) (*Result, error) {
	left, err := v.Meter.timeLeft()
	if err != nil {
		return nil, err
	}
	s := &sending{invocation: v}
	if grant != nil && grant != v.Granted {
		s.consume = grant.ApprovalID
	}
	// A write is never cut short by its step: its outcome would be unknown.
	bound := v.Calling
	if !v.writes() {
		bound = v.Thinking
	}
	calling, stop := context.WithCancelCause(telemetry.Under(ctx, bound))
	defer stop(nil)
	key := v.idempotencyKey()
	reply, err := v.Fleet.Call(calling, tools.Call{
		Tool: v.Tool, Arguments: v.Arguments, IdempotencyKey: key, Queue: ctx,
		BeforeSend: func(deadline time.Time) error {
			if left > 0 && !v.writes() {
				timer := time.AfterFunc(left, func() { stop(errTimeout()) })
				context.AfterFunc(calling, func() { timer.Stop() })
			}
			return s.writeIntent(ctx, key, deadline)
		},
	})
	if err == nil {
		return s.complete(ctx, s.resultOf(reply))
	}
	failure, _ := errors.AsType[*tools.Error](err)
	if s.intent != nil && failure != nil && !failure.Sent {
		if err := s.retract(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case calling.Err() != nil:
		return nil, context.Cause(calling)
	case s.intent != nil:
		return s.lost(ctx, err)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case failure != nil && failure.Transient:
		if err := v.Commit(ctx, journal.Batch{}); err != nil {
			return nil, err
		}
		if err := v.outage.wait(ctx, ontology.CodeServerUnavailable, 0); err != nil {
			return nil, err
		}
		_, err = v.refresh(ctx) // the server may come back with another definition of the tool
		return nil, err
	default:
		return nil, err
	}
}

// idempotencyKey is the same on every try, in a retry of the run too.
func (v *invocation) idempotencyKey() string {
	if v.last != nil {
		return v.last.IdempotencyKey
	}
	return v.Key.MAC("idempotency", string(v.Attempt.Run), v.Name, strconv.Itoa(v.N))[:32]
}

func (s *sending) writeIntent(ctx context.Context, key string, deadline time.Time) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	written := &intent{
		Tool: s.Tool.Qualified(), IdempotencyKey: key, Write: s.writes(), Repeatable: s.ruling.Repeatable,
		At: time.Now(), Deadline: deadline,
	}
	record := s.record(nil)
	entry := s.Attempt.NewEntry(s.key(journal.KindIntent, s.N, s.intents), written)
	if err := s.Commit(ctx, journal.Batch{Entries: []*journal.Entry{entry}, Call: record, Consume: s.consume}); err != nil {
		return err
	}
	s.intents++
	s.intent, s.open = written, record
	if s.begun != nil {
		s.begun()
	}
	return nil
}

// retract notes that the intent's call provably never ran, which gives back its approval.
func (s *sending) retract(ctx context.Context) error {
	b := journal.Batch{Entries: []*journal.Entry{s.Attempt.NewEntry(s.key(journal.KindUnsent, s.N, s.intents-1), true)}, Restore: s.consume}
	if s.last == nil || s.lastInherited {
		b.Call = s.withResult(*s.open, &Result{Code: ontology.CodeServerUnavailable})
		b.Call.Sent = false
	}
	s.intent = nil
	return s.Commit(ctx, b)
}

// lost follows a try that may have run and gave no answer.
func (s *sending) lost(ctx context.Context, cause error) (*Result, error) {
	s.sent++
	s.last, s.lastInherited = s.intent, false
	if s.lostReplies++; s.lostReplies >= maxLostReplies && !s.last.Write {
		return s.complete(ctx, Result{Code: ontology.CodeServerUnavailable, Text: cause.Error(), At: time.Now(), Active: time.Since(s.intent.At)})
	}
	s.Log.WarnContext(ctx, "tool call got no answer", "run_id", s.Attempt.Run, "step", s.Name, "tool", s.last.Tool)
	if !s.ruling.Repeatable {
		return nil, nil
	}
	return nil, s.Sleep(ctx, Backoff(s.lostReplies-1))
}

func (s *sending) resultOf(reply tools.Result) Result {
	result := Result{Text: reply.Text, Structured: reply.Structured, At: time.Now(), Active: time.Since(s.intent.At)}
	for _, image := range reply.Images {
		result.Images = append(result.Images, model.Image(image))
	}
	if reply.IsError {
		result.Code = ontology.CodeToolError
	}
	return result
}

// complete writes a server's answer. Losing a write's would make its outcome
// unknown, so that one waits for a journal that is down.
func (s *sending) complete(ctx context.Context, result Result) (*Result, error) {
	entry, record := s.Attempt.NewEntry(s.key(journal.KindResult, s.N, 0), result), s.withResult(*s.open, &result)
	for tries := 0; ; tries++ {
		wake, err := s.Attempt.Complete(ctx, entry, record)
		if wake {
			s.Wake(context.WithoutCancel(ctx), s.WorkflowID, s.Attempt.Step)
		}
		if err == nil {
			return &result, nil
		}
		answered := errors.Is(err, journal.ErrStale) || errors.Is(err, journal.ErrClosed) || errors.Is(err, journal.ErrResultExists)
		if answered || !s.intent.Write || tries == resultTries || s.Sleep(s.Calling, Backoff(tries)) != nil {
			return nil, err
		}
	}
}
