package executor

import (
	"cmp"
	"context"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

// maxDrawn is more steps than a diagram within the envelope's bound can hold.
const maxDrawn = 300

// View is a run as the journal has it.
type View struct {
	Row      *journal.Run
	Header   *journal.Header
	Steps    map[string]journal.Step
	Envelope *ontology.Envelope
}

// View reads the rest of a run whose row is in hand. Its envelope holds content.
func (e *Executor) View(ctx context.Context, row *journal.Run) (v *View, err error) {
	v = &View{Row: row}
	if v.Header, err = e.header(ctx, row.ID); err != nil {
		return nil, err
	}
	if v.Steps, err = e.Journal.Steps(ctx, row.ID); err != nil {
		return nil, err
	}
	v.Envelope = &ontology.Envelope{
		RunID: row.ID, Status: row.Status, TraceID: v.Header.TraceID, Resolution: v.Header.Resolution, ExecutionMode: v.Header.Mode,
		Provenance: ontology.Provenance{TraceRef: v.Header.TraceID, ToolCallCount: row.Calls, ToolCalls: []ontology.CallSummary{}},
		Usage:      row.Usage, RunSummary: v.Header.Shape, RetryOf: row.Predecessor, StartedAt: row.CreatedAt, EndedAt: row.ClosedAt,
	}
	if v.Header.Channel {
		v.Envelope.ChannelID = string(row.ID)
	}
	e.addSteps(v)
	if err := e.addCalls(ctx, v); err != nil {
		return nil, err
	}
	if row.Status.Settled() {
		return v, e.addOutcome(ctx, v)
	}
	return v, e.addRequest(ctx, v)
}

func (e *Executor) addSteps(v *View) {
	skeleton := v.Header.Skeleton
	schedule := scheduleOf(skeleton, v.Steps)
	key, _ := e.Keys.Find(v.Row.KeyID) // a tombstone may outlive its key
	v.Envelope.Steps = make([]ontology.StepState, len(skeleton))
	for i := range skeleton {
		step := v.Steps[skeleton[i].ID]
		state := ontology.StepState{ID: skeleton[i].ID, Status: cmp.Or(step.Status, schedule.Status(i)), Error: step.Code, Notice: step.Notice}
		if v.Row.Status.Settled() && !state.Status.Settled() {
			state.Status = ontology.Cancelled
		}
		if step.Ran && key != nil {
			state.TraceID = provenance.TraceID(key, v.Row.ID, state.ID)
		}
		if !step.EndedAt.IsZero() {
			state.DurationMS = step.EndedAt.Sub(step.StartedAt).Milliseconds()
		}
		v.Envelope.Steps[i] = state
	}
}

func (e *Executor) addCalls(ctx context.Context, v *View) error {
	if v.Row.Calls == 0 {
		return nil
	}
	calls, err := e.Journal.Summaries(ctx, v.Row.ID)
	v.Envelope.Provenance.ToolCalls = append(v.Envelope.Provenance.ToolCalls, calls...)
	return err
}

func (e *Executor) addOutcome(ctx context.Context, v *View) error {
	envelope, own := v.Envelope, v.Steps[""]
	envelope.Degraded = own.Degraded
	outcome, err := e.Journal.Outcome(ctx, v.Row.ID, "")
	switch {
	case ontology.CodeOf(err) == ontology.CodeErased:
		if own.Code != "" {
			envelope.Error = (&ontology.Failure{Code: own.Code, Step: own.Culprit}).WithoutContent()
		}
		return nil
	case err != nil:
		return err
	}
	envelope.Output, envelope.OutputTruncated = ontology.Clip(ontology.Text(outcome.Output), ontology.MaxEnvelopeOutput)
	if envelope.Error = outcome.Failure; envelope.Error != nil {
		envelope.Error.Message, _ = ontology.Clip(envelope.Error.Message, ontology.MaxEnvelopeError)
	}
	return nil
}

func (e *Executor) addRequest(ctx context.Context, v *View) error {
	if len(v.Steps) == 0 {
		return nil
	}
	requests, _, err := e.Journal.OpenRequests(ctx, v.Row.ID, "", 1)
	if len(requests) == 0 {
		v.Envelope.Status = ontology.Running // it may have been answered since the row was read
		return err
	}
	request := requests[0].ApprovalRequest
	request.Arguments, request.Items = nil, nil
	request.Reason, _ = ontology.Clip(request.Reason, ontology.MaxEnvelopeReason)
	v.Envelope.ApprovalRequest = &request
	return err
}

// Outline lists a run's steps with their order.
func Outline(header *journal.Header) []ontology.StepOutline {
	steps := make([]ontology.StepOutline, len(header.Skeleton))
	for i, step := range header.Skeleton {
		steps[i] = ontology.StepOutline{ID: step.ID, Kind: header.Kinds[i], Wave: step.Wave, DependsOn: []string{}}
		for _, need := range step.Dependencies() {
			steps[i].DependsOn = append(steps[i].DependsOn, header.Skeleton[need].ID)
		}
	}
	return steps
}

// Drawn returns the envelope with its diagram, if that is within bounds.
func (v *View) Drawn() *ontology.Envelope {
	if len(v.Envelope.Steps) > maxDrawn {
		return v.Envelope
	}
	statuses := make(map[string]ontology.Status, len(v.Envelope.Steps))
	for _, step := range v.Envelope.Steps {
		statuses[step.ID] = step.Status
	}
	if diagram := export.MermaidOutline(Outline(v.Header), statuses); len(diagram) <= ontology.MaxEnvelopeMermaid {
		v.Envelope.Mermaid = diagram
	}
	return v.Envelope
}
