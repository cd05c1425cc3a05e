package service

import (
	"context"

	"github.com/tidemark-run/tidemark/ontology"
)

// Calls returns the content-free records of a step's finished calls. They outlive its transcript,
// and come from the journal, so they do not wait for the graph.
func (s *Service) Calls(ctx context.Context, p ontology.Principal, id ontology.RunID, step string) ([]ontology.CallRecord, error) {
	if _, err := s.readableStep(ctx, p, id, step); err != nil {
		return nil, err
	}
	return s.Journal.Calls(ctx, id, step)
}

// StepFailure returns why a step failed, or nil if it has not.
func (s *Service) StepFailure(ctx context.Context, p ontology.Principal, id ontology.RunID, step string) (*ontology.Failure, error) {
	if _, err := s.readableStep(ctx, p, id, step); err != nil {
		return nil, err
	}
	outcome, err := s.Journal.Outcome(ctx, id, step)
	if outcome == nil {
		return nil, err
	}
	return outcome.Failure, err
}
