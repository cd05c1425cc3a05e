package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// maxLostReplies bounds how often in a row a repeatable call is sent without an answer.
const maxLostReplies = 3

// Call is one tool call of a place.
type Call struct {
	// N numbers the place's calls from 0.
	N int
	// Tool is nil when the name is not among those that the place may call.
	Tool      *tools.Tool
	Arguments json.RawMessage
	// Refusal, when set, is why the call must not be sent.
	Refusal *ontology.Failure
	// Granted is a decision on a whole batch that covers the call's first try.
	Granted *journal.Request

	// builtin answers the call inside the worker.
	builtin func(json.RawMessage) (string, error)
	// begun hears that the call has its place in the run's sequence.
	begun func()
}

// Result is how a call ended, as the journal keeps it.
type Result struct {
	Text       string          `json:"text,omitempty"`
	Structured json.RawMessage `json:"structured,omitempty"`
	Images     []model.Image   `json:"images,omitempty"`
	// Code is set when the call failed or was refused. Text then says why.
	Code   ontology.Code `json:"code,omitempty"`
	At     time.Time     `json:"at"`
	Active time.Duration `json:"active,omitempty"`

	inherited bool
}

// intent is on disk before its call is sent.
type intent struct {
	Tool           string    `json:"tool"`
	IdempotencyKey string    `json:"idempotency_key"`
	Write          bool      `json:"write,omitempty"`
	Repeatable     bool      `json:"repeatable,omitempty"`
	At             time.Time `json:"at"`
	// Deadline is when the sender gives up. Until then the call may still be under way.
	Deadline time.Time `json:"deadline"`
}

// invocation is a call together with what the journal says of it.
type invocation struct {
	*Place
	Call
	// intents counts those written; sent counts those that may have reached the server.
	intents, sent int
	// last is the latest intent that may have reached the server.
	last          *intent
	lastInherited bool
	ruling        policy.Ruling
	decidedBy     string
	lostReplies   int
	outage        holdup
}

// Invoke returns the call's result: from the journal if it has one, and else by
// checking, asking and sending as the promises require.
func (p *Place) Invoke(ctx context.Context, call Call) (Result, error) {
	if result, entry, err := load[Result](p, journal.KindResult, call.N, 0); entry != nil {
		result.inherited = entry.Inherited()
		return result, err
	}
	v := &invocation{Place: p, Call: call, outage: holdup{step: p.Step}}
	defer v.outage.end(ctx)
	if err := v.readIntents(); err != nil {
		return Result{}, err
	}
	for {
		result, err := v.try(ctx)
		if errors.Is(err, journal.ErrResultExists) {
			return v.lateResult(ctx)
		}
		if result != nil {
			return *result, err
		} else if err != nil {
			return Result{}, err
		}
	}
}

func (v *invocation) readIntents() error {
	for ; ; v.intents++ {
		written, entry, err := load[intent](v.Place, journal.KindIntent, v.N, v.intents)
		if entry == nil || err != nil {
			return err
		}
		if v.Attempt.Entry(v.key(journal.KindUnsent, v.N, v.intents)) == nil {
			v.sent++
			v.last, v.lastInherited = &written, entry.Inherited()
		}
	}
}

// lateResult reads the result that an earlier attempt delivered after this one began.
func (v *invocation) lateResult(ctx context.Context) (result Result, err error) {
	entry, err := v.Attempt.Fetch(ctx, v.key(journal.KindResult, v.N, 0))
	if err != nil {
		return result, err
	}
	if entry == nil {
		return result, journal.ErrClosed // only closing the run erases a result
	}
	err = entry.Decode(&result)
	return result, err
}

// try makes one pass at the call. With neither result nor error, it wants another.
func (v *invocation) try(ctx context.Context) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	refusal := v.check()
	grant, result, err := v.settleUnknown(ctx, refusal)
	switch {
	case result != nil || err != nil:
		return result, err
	case refusal != nil:
		return v.refuse(ctx, refusal)
	case v.builtin != nil:
		return v.runBuiltin(ctx)
	case grant == nil:
		if grant, err = v.approval(ctx); err != nil {
			return nil, err
		}
	}
	if grant != nil {
		v.decidedBy = grant.By
		if grant.Status == ontology.VerdictRejected {
			return v.refuse(ctx, Rejection(grant))
		}
	}
	if err := v.outlastLastTry(ctx); err != nil {
		return nil, err
	}
	if grant != nil && grant != v.Granted {
		// The decision binds the tool's definition, and the cached one may be old.
		if changed, err := v.refresh(ctx); changed || err != nil {
			return nil, err
		}
	}
	return v.send(ctx, grant)
}

// check returns why the call may not be sent, or nil. It asks the policy anew each time.
func (v *invocation) check() *ontology.Failure {
	if v.Refusal != nil || v.builtin != nil {
		return v.Refusal
	}
	var refusal *ontology.Failure
	v.ruling, refusal = v.Judge(v.Tool, v.Arguments)
	return refusal
}

// writes reports whether the call may have an effect. A policy that does not let it be repeated outweighs its server's word.
func (v *invocation) writes() bool {
	allowed := v.ruling.Tier != "" && v.ruling.Tier != ontology.TierForbidden
	return !v.Tool.ReadOnly || allowed && !v.ruling.Repeatable
}

// Judge checks arguments against a tool's schema and the policy. The failure, if any, refuses the call.
func (p *Place) Judge(tool *tools.Tool, arguments json.RawMessage) (policy.Ruling, *ontology.Failure) {
	if err := checkArguments(arguments); err != nil {
		return policy.Ruling{}, ontology.Failf(ontology.CodeBadArguments, "the arguments for %s %v", tool.Qualified(), err)
	}
	if err := tool.Validate(arguments); err != nil {
		return policy.Ruling{}, ontology.Failf(ontology.CodeBadArguments, "%v", err)
	}
	ruling := p.Policy.Judge(policy.Call{
		Tool: tool.Qualified(), ReadOnly: tool.ReadOnly, Idempotent: tool.Idempotent, Destructive: tool.Destructive,
		Args: arguments, Workflow: p.Workflow, Step: p.StepID, Principal: p.Principal,
	})
	if ruling.Tier == ontology.TierForbidden {
		return ruling, ontology.Failf(ontology.CodeForbidden, "this call to %s is forbidden: %s", tool.Qualified(), ruling.Why)
	}
	if p.Confine == nil || tool.ReadOnly {
		return ruling, nil
	}
	if seen, err := p.Confine(tool, arguments); err != nil {
		return policy.Ruling{Tier: ontology.TierForbidden}, ontology.Failf(ontology.CodeOutOfScope, "this call to %s is denied: %v", tool.Qualified(), err)
	} else if !seen {
		ruling.Tier, ruling.Why = ontology.TierApproval, "Its paths cannot be checked against the role's write scope."
	}
	return ruling, nil
}

// refuse ends a call without sending it.
func (v *invocation) refuse(ctx context.Context, why *ontology.Failure) (*Result, error) {
	result := Result{Code: why.Code, Text: why.Message, At: time.Now()}
	record := v.record(&result)
	if v.last != nil && v.last.Write {
		result.Text += "\nAn earlier try of this call may have taken effect."
		record.Status = ontology.CallUnknown
	}
	return v.finish(ctx, result, record)
}

func (v *invocation) runBuiltin(ctx context.Context) (*Result, error) {
	text, err := v.builtin(v.Arguments)
	result := Result{Text: text, At: time.Now()}
	if err != nil {
		result.Code, result.Text = ontology.CodeToolError, err.Error()
	}
	return v.finish(ctx, result, v.record(&result))
}

// finish writes a result that no server gave.
func (v *invocation) finish(ctx context.Context, result Result, record *ontology.CallRecord) (*Result, error) {
	if v.lastInherited {
		record = nil // the run that sent the call has its node
	}
	entry := v.Attempt.NewEntry(v.key(journal.KindResult, v.N, 0), result)
	if err := v.Commit(ctx, journal.Batch{Entries: []*journal.Entry{entry}, Call: record}); err != nil {
		return nil, err
	}
	return &result, nil
}

// record is the call's provenance. With no result, its outcome is unknown.
func (v *invocation) record(result *Result) *ontology.CallRecord {
	record := &ontology.CallRecord{
		Step: v.Attempt.Step, Tool: ontology.UnknownTool, Sent: v.last != nil, Tier: v.ruling.Tier, At: time.Now().UTC(),
		Args: v.Key.Fingerprint(seal.Redact(v.Arguments)), Targets: provenance.Targets(v.Arguments),
	}
	if v.Name != record.Step {
		record.Place = v.Name
	}
	if v.Tool != nil {
		record.Server, record.Tool, record.Write = v.Tool.Server, v.Tool.Name, v.writes()
	}
	if v.decidedBy != "" {
		record.DecidedBy = v.Key.Ref("actor", v.decidedBy)
	}
	if result == nil {
		record.Status, record.Code, record.Sent = ontology.CallUnknown, ontology.CodeUnknownOutcome, true
		return record
	}
	return v.withResult(*record, result)
}

func (v *invocation) withResult(record ontology.CallRecord, result *Result) *ontology.CallRecord {
	record.Code, record.DurationMS = result.Code, result.Active.Milliseconds()
	if content := v.Key.Fingerprint(result.content()); result.Code == "" {
		record.Status, record.Result = ontology.CallOK, content
	} else {
		record.Status, record.Error = ontology.CallError, content
	}
	return &record
}

// content is the result as text.
func (r *Result) content() string {
	if r.Text == "" {
		return string(r.Structured)
	}
	return r.Text
}

// binding is what a decision on the call's next try covers, and who may make it.
func (v *invocation) binding() []string {
	digest := ""
	if v.Tool != nil {
		digest = v.Tool.Digest
	}
	return append([]string{strconv.Itoa(v.N), strconv.Itoa(v.sent), digest, string(v.Arguments)}, v.ruling.Approvers...)
}
