package service

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// watchEvery is how often a watcher looks for progress that changes no status.
const watchEvery = 100 * time.Millisecond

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
		return s.wait(ctx, p, run, limit)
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

// wait returns a run's envelope when it ends or waits for a decision, or when limit has passed.
func (s *Service) wait(ctx context.Context, p ontology.Principal, id ontology.RunID, limit time.Duration) (envelope *ontology.Envelope, err error) {
	if _, err := s.readable(ctx, p, id); err != nil {
		return nil, err
	}
	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	err = s.Journal.Await(waiting, id, 0, func(tally journal.Tally) (done bool, err error) {
		if tally.Status == ontology.Running {
			return false, nil
		}
		envelope, err = s.envelope(ctx, id)
		return err == nil && envelope.Status != ontology.Running, err
	})
	if err != nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return s.envelope(ctx, id)
	}
	return envelope, err
}

// Watch calls changed with a run's envelope now and after each change, until it returns false or the run has ended.
func (s *Service) Watch(ctx context.Context, p ontology.Principal, id ontology.RunID, changed func(*ontology.Envelope) bool) error {
	if _, err := s.readable(ctx, p, id); err != nil {
		return err
	}
	var seen journal.Tally
	return s.Journal.Await(ctx, id, watchEvery, func(tally journal.Tally) (bool, error) {
		if tally == seen {
			return false, nil
		}
		seen = tally
		envelope, err := s.envelope(ctx, id)
		return err != nil || !changed(envelope) || envelope.Status.Settled(), err
	})
}
