package service

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

// Trace reads a run's provenance from the graph.
func (s *Service) Trace(ctx context.Context, p ontology.Principal, id ontology.RunID) (trace provenance.Trace, err error) {
	row, traceID, err := s.recorded(ctx, p, id)
	if err != nil {
		return trace, err
	}
	trace, err = s.Recorder.Trace(ctx, traceID)
	if ontology.CodeOf(err) == ontology.CodeNotFound && !row.Status.Settled() { // nothing has finished yet
		trace = provenance.Trace{Steps: []provenance.RunTrace{}, ToolCalls: []provenance.ToolCall{}}
		trace.TraceID, trace.Status = traceID, ontology.Running
		return trace, nil
	}
	return trace, err
}

// Verify checks a run's provenance against its seals.
func (s *Service) Verify(ctx context.Context, p ontology.Principal, id ontology.RunID) (provenance.Verification, error) {
	_, traceID, err := s.recorded(ctx, p, id)
	if err != nil {
		return provenance.Verification{}, err
	}
	return s.Recorder.Verify(ctx, traceID)
}

// recorded delivers what the run has in the outbox, and returns the id of its trace.
func (s *Service) recorded(ctx context.Context, p ontology.Principal, id ontology.RunID) (row *journal.Run, traceID string, err error) {
	if row, err = s.readable(ctx, p, id); err != nil {
		return nil, "", err
	}
	header, err := s.Journal.Header(ctx, id)
	if err != nil {
		return nil, "", err
	}
	return row, header.TraceID, s.Recorder.Drain(ctx, id)
}
