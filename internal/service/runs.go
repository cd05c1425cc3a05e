package service

import (
	"context"
	"slices"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// Status returns a run's envelope as it is now.
func (s *Service) Status(ctx context.Context, p ontology.Principal, id ontology.RunID) (*ontology.Envelope, error) {
	row, err := s.readable(ctx, p, id)
	if err != nil {
		return nil, err
	}
	return s.envelopeOf(ctx, row)
}

func (s *Service) envelope(ctx context.Context, id ontology.RunID) (*ontology.Envelope, error) {
	row, err := s.Journal.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.envelopeOf(ctx, row)
}

func (s *Service) envelopeOf(ctx context.Context, row *journal.Run) (*ontology.Envelope, error) {
	view, err := s.Executor.View(ctx, row)
	if err != nil {
		return nil, err
	}
	return view.Drawn(), nil
}

// Runs lists the runs that p may read, newest first.
func (s *Service) Runs(ctx context.Context, p ontology.Principal, filter ontology.RunFilter) (page ontology.Page[ontology.RunListing], err error) {
	if err := policy.CheckScope(p, ontology.ScopeRead, ontology.ScopeRun); err != nil {
		return page, err
	}
	var audience *journal.Audience
	if all, names := s.Policy.Readable(p); !all {
		audience = &journal.Audience{Tenant: p.Tenant, Owner: p.ID, Names: names}
	}
	rows, next, err := s.Journal.Runs(ctx, filter, audience)
	page = ontology.Page[ontology.RunListing]{Items: make([]ontology.RunListing, len(rows)), Next: next}
	for i, row := range rows {
		page.Items[i] = ontology.RunListing{
			RunID: row.ID, Workflow: row.Name, Status: row.Status, Error: row.Code, ToolCalls: row.Calls, Usage: row.Usage,
			StartedAt: row.CreatedAt, EndedAt: row.ClosedAt,
		}
	}
	return page, err
}

// Outline returns the shape of a run's plan, and when each step ran.
func (s *Service) Outline(ctx context.Context, p ontology.Principal, id ontology.RunID) (outline ontology.RunOutline, err error) {
	row, err := s.readable(ctx, p, id)
	if err != nil {
		return outline, err
	}
	header, err := s.Journal.Header(ctx, id)
	if err != nil {
		return outline, err
	}
	started, err := s.Journal.Steps(ctx, id)
	outline = ontology.RunOutline{WorkflowID: row.WorkflowID, Steps: executor.Outline(header)}
	for i := range outline.Steps {
		if step := &outline.Steps[i]; started[step.ID].Ran {
			step.StartedAt, step.EndedAt = started[step.ID].StartedAt, started[step.ID].EndedAt
		}
	}
	return outline, err
}

// readableStep is readable that also refuses a step, if one is named, which the run does not have.
func (s *Service) readableStep(ctx context.Context, p ontology.Principal, id ontology.RunID, step string) (*journal.Run, error) {
	row, err := s.readable(ctx, p, id)
	if err != nil || step == "" {
		return row, err
	}
	header, err := s.Journal.Header(ctx, id)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(header.Skeleton))
	for i, known := range header.Skeleton {
		ids[i] = known.ID
	}
	if !slices.Contains(ids, step) {
		return nil, ontology.Failf(ontology.CodeNotFound, "%s has no step %q%s", id, step, document.Suggest(step, ids))
	}
	return row, nil
}

// Output returns the whole output of a run or, if step is set, of that step.
func (s *Service) Output(ctx context.Context, p ontology.Principal, id ontology.RunID, step string) (output ontology.Output, err error) {
	row, err := s.readableStep(ctx, p, id, step)
	if err != nil {
		return output, err
	}
	outcome, err := s.Journal.Outcome(ctx, id, step)
	switch {
	case err != nil:
		return output, err
	case outcome == nil && step == "":
		return output, ontology.Failf(ontology.CodeConflict, "%s is still %s, and has no output yet", id, row.Status)
	case outcome == nil:
		return output, ontology.Failf(ontology.CodeConflict, "step %s has not ended, and has no output", step)
	case outcome.Output == nil && outcome.Failure != nil:
		return output, ontology.Failf(ontology.CodeConflict, "there is no output (%s): %s", outcome.Status, outcome.Failure.Message)
	}
	return ontology.Output{RunID: id, Step: step, Output: outcome.Output}, nil
}

// Transcript returns the conversations of a run or of one step, while the journal has them.
func (s *Service) Transcript(ctx context.Context, p ontology.Principal, id ontology.RunID, step string) ([]ontology.TranscriptEntry, error) {
	row, err := s.readableStep(ctx, p, id, step)
	if err != nil {
		return nil, err
	}
	if row.Erased != journal.ErasedNothing {
		return nil, ontology.Failf(ontology.CodeErased, "the transcripts of %s have been erased; a completed run keeps them only if it was started with --capture", id)
	}
	entries, err := s.Journal.Entries(ctx, id, step)
	if err != nil {
		return nil, err
	}
	return agent.Transcript(entries)
}
