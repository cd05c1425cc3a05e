package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *Activities) pause(ctx context.Context, run ontology.RunID) (*ontology.RunReport, error) {
	if err := a.Executor.Pause(ctx, run); err != nil {
		return nil, a.forTemporal(ctx, admitted(run, err), false)
	}
	return a.report(ctx, run)
}

func (a *Activities) close(ctx context.Context, in ontology.CloseInput) (*ontology.RunReport, error) {
	if err := a.Executor.Close(ctx, in.Run, in.Abort); err != nil {
		return nil, a.forTemporal(ctx, admitted(in.Run, err), false)
	}
	return a.report(ctx, in.Run)
}

// admitted says what it means that the journal lacks a run which a workflow has seen admitted.
func admitted(run ontology.RunID, err error) error {
	if ontology.CodeOf(err) == ontology.CodeNotFound {
		return journal.Behind(run)
	}
	return err
}

func (a *Activities) report(ctx context.Context, run ontology.RunID) (*ontology.RunReport, error) {
	row, err := a.Executor.Journal.Run(ctx, run)
	if err != nil {
		return nil, a.forTemporal(ctx, err, false)
	}
	view, err := a.Executor.View(ctx, row)
	if err != nil {
		return nil, a.forTemporal(ctx, err, false)
	}
	if view.Header.Plain {
		view.Drawn()
	}
	return new(reportOf(view)), nil
}

func reportOf(view *executor.View) ontology.RunReport {
	report := ontology.RunReport{Envelope: view.Envelope, Position: view.Row.Position}
	if !view.Header.Plain {
		report.Envelope = view.Envelope.WithoutContent()
	}
	return report
}

// decide takes a Temporal client's decision. Whatever its payload claims, it is the principal temporal-client.
func (a *Activities) decide(ctx context.Context, in ontology.DecideInput) (*ontology.Decided, error) {
	request, err := a.settle(ctx, in)
	if err != nil {
		return nil, a.forTemporal(ctx, err, true)
	}
	return &ontology.Decided{ApprovalID: request.ApprovalID, Status: request.Status, Step: request.Owner}, nil
}

func (a *Activities) settle(ctx context.Context, in ontology.DecideInput) (request *journal.Request, err error) {
	decision, err := in.Approval.Decision()
	if err != nil {
		return nil, err
	}
	if id := in.Approval.ApprovalID; id == "" {
		request, err = a.Executor.Journal.Gate(ctx, in.Run, in.Approval.Step)
	} else if request, err = a.Executor.Journal.Request(ctx, id); err == nil && request.RunID != in.Run {
		err = ontology.Failf(ontology.CodeNotFound, "%s has no request %s", in.Run, id)
	}
	if err != nil {
		return nil, err
	}
	return a.Executor.Decide(ctx, ontology.TemporalClient(), request, decision, activity.GetInfo(ctx).WorkflowExecution.ID)
}
