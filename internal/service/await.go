package service

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// Seconds is how long a caller will wait for a run.
type Seconds float64

const maxWait Seconds = 3600

func (w Seconds) check() error {
	if w >= 0 && w <= maxWait {
		return nil
	}
	return ontology.Failf(ontology.CodeInvalid, "wait_seconds must be between 0 and %v", maxWait)
}

// Progress is told of each change to a run that a caller waits for. It may be nil.
type Progress func(*ontology.Envelope)

// StartAndAwait starts a run and returns its envelope as Await does.
func (s *Service) StartAndAwait(ctx context.Context, p ontology.Principal, req ontology.RunRequest, wait Seconds, progress Progress) (*ontology.Envelope, error) {
	if err := wait.check(); err != nil {
		return nil, err
	}
	run, err := s.Start(ctx, p, req)
	if err != nil {
		return nil, err
	}
	envelope, err := s.Await(ctx, p, run, wait, progress)
	if err != nil { // a caller who does not learn the id would start the run again
		failure := s.Public(ctx, "wait", err)
		return nil, ontology.Failf(failure.Code, "%s has started, but: %s", run, failure.Message)
	}
	return envelope, nil
}

// Await returns a run's envelope when it ends or needs a decision, or when wait has passed.
func (s *Service) Await(ctx context.Context, p ontology.Principal, run ontology.RunID, wait Seconds, progress Progress) (*ontology.Envelope, error) {
	if err := wait.check(); err != nil {
		return nil, err
	}
	limit := time.Duration(float64(wait) * float64(time.Second))
	switch {
	case limit == 0:
		return s.Status(ctx, p, run)
	case progress == nil:
		return s.Wait(ctx, p, run, limit)
	}
	watching, stop := context.WithTimeout(ctx, limit)
	defer stop()
	err := s.Watch(watching, p, run, func(envelope *ontology.Envelope) bool {
		progress(envelope)
		return envelope.Status == ontology.Running
	})
	if err != nil && !errors.Is(watching.Err(), context.DeadlineExceeded) {
		return nil, err
	}
	return s.Status(ctx, p, run)
}
