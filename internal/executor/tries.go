package executor

import (
	"context"
	"slices"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// final are the failures that another try would only replay.
var final = []ontology.Code{
	ontology.CodeTurnLimit, ontology.CodeIterationLimit, ontology.CodeBudget, ontology.CodeLoop, ontology.CodeContextOverflow,
	ontology.CodeExpression, ontology.CodeInvalidInput, ontology.CodeLimit, ontology.CodeBadArguments, ontology.CodeForbidden,
	ontology.CodeRejected, ontology.CodeExpired, ontology.CodeUnknownOutcome, dispatch.CodeNotPassed,
}

// setback is one real failure of a site's body. Crashes and outages leave none.
type setback struct {
	kept
	Round int `json:"round,omitempty"`
}

// tries runs the body until it succeeds, or has really failed as often as `retry` allows.
func (s *site) tries(ctx context.Context) (*journal.Outcome, error) {
	for used := 0; ; s.Failures++ {
		last, replayed, err := s.try(ctx)
		if err != nil || last.Failure == nil {
			return &last.Outcome, err
		}
		if last.Round != s.frame.round {
			continue // a step around this one has been retried since
		}
		if used++; used >= s.binding.Retry.Attempts || slices.Contains(final, last.Failure.Code) {
			s.Meter.Reach(last.Spent) // had the body run again, its replay would have counted this
			return &last.Outcome, nil
		}
		if !replayed {
			if err := s.Sleep(ctx, agent.Backoff(used-1)); err != nil {
				return nil, err
			}
		}
	}
}

// try replays the site's next failure or, if the journal has none, runs the body.
func (s *site) try(ctx context.Context) (last setback, replayed bool, err error) {
	key := journal.Key{Place: s.Name, Kind: journal.KindFailure, N: s.Failures}
	if entry := s.Attempt.Entry(key); entry != nil {
		err = entry.Decode(&last)
		return last, true, err
	}
	outcome, err := s.conclude(ctx, s.body)
	if err != nil {
		return last, false, err
	}
	if last = (setback{kept{*outcome, s.Meter.Spent()}, s.frame.round}); last.Failure != nil {
		err = s.Commit(ctx, journal.Batch{Entries: []*journal.Entry{s.Attempt.NewEntry(key, last)}})
	}
	return last, false, err
}
