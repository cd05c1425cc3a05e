package offline

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// reviewers give the script's decisions. All their work is done on the test environment's own goroutine.
type reviewers struct {
	*stage
	known map[string]bool
	err   error
}

// answerTo is a decision on its way.
type answerTo struct {
	request  *journal.Request
	decision ontology.Decision
}

// review looks at the open requests each time that a step has had its go.
func (s *stage) review(ctx context.Context) *reviewers {
	r := &reviewers{stage: s, known: map[string]bool{}}
	s.env.SetOnActivityCompletedListener(func(info *activity.Info, result converter.EncodedValue, err error) {
		var report ontology.StepReport
		if err == nil && info.ActivityType.Name == ontology.ActivityRunAgent && result.Get(&report) == nil && report.Status == ontology.Waiting {
			r.err = cmp.Or(r.err, r.look(ctx))
		}
	})
	return r
}

// look sets a time for the answer to each new request that the script answers.
func (r *reviewers) look(ctx context.Context) error {
	due := map[ontology.Duration][]answerTo{}
	for cursor, more := "", true; more; more = cursor != "" {
		requests, next, err := r.Journal.OpenRequests(ctx, r.run, cursor, 1000)
		if err != nil {
			return err
		}
		cursor = next
		for _, request := range requests {
			if r.known[request.ApprovalID] {
				continue
			}
			place := request.Step
			if decisions, n := at(r.script.Decisions, place), r.seen.asked[place]; n < len(decisions) {
				due[decisions[n].After] = append(due[decisions[n].After], answerTo{request, decisions[n].Decision})
			}
			r.known[request.ApprovalID] = true
			r.seen.asked[place]++
			r.seen.shown[place] += request.Reason + "\n"
		}
	}
	for after, answers := range due {
		// Any delay lets the workflow first set its own timers.
		r.env.RegisterDelayedCallback(func() { r.decide(ctx, answers) }, after.Std()+time.Millisecond)
	}
	return nil
}

func (r *reviewers) decide(ctx context.Context, answers []answerTo) {
	for _, answer := range answers {
		switch _, err := r.Executor.Decide(ctx, ontology.Home(), answer.request, answer.decision, ""); {
		case err == nil || ontology.CodeOf(err) == ontology.CodeConflict: // it came too late
		case ontology.CodeOf(err) == ontology.CodeInvalid:
			_ = r.seen.offScript("the decision for %s does not fit: %v", answer.request.Step, err)
		default:
			r.err = cmp.Or(r.err, err)
		}
	}
}
