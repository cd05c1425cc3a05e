package executor

import (
	"context"
	"encoding/json"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// subWorkflow runs another definition inside the site, on the same schedule as a run's own.
func (s *site) subWorkflow(ctx context.Context) (*journal.Outcome, error) {
	f, err := s.enter()
	if err != nil {
		return nil, err
	}
	skeleton := ontology.NewSkeleton(f.Definition)
	schedule, meter := ontology.NewSchedule(skeleton), s.Meter.Inner("/", f.Definition.Budget.Tokens, 0)
	outcomes := make([]*journal.Outcome, len(skeleton))
	whole := &journal.Outcome{Status: ontology.Completed}
	err = s.attempt.together(ctx, crew{
		limit: len(skeleton), next: schedule.Next,
		do: func(ctx context.Context, i int) (*journal.Outcome, error) {
			step := s.attempt.site(f, i, meter)
			return step.remembered(ctx, step.step)
		},
		settle: func(i int, outcome *journal.Outcome) bool {
			outcomes[i], whole.Degraded = outcome, whole.Degraded || outcome.Degraded
			f.learn(skeleton[i].ID, outcome)
			schedule.Settle(i, outcome.Status)
			return true
		},
	})
	if err != nil {
		return nil, err
	}
	culprit, degraded := schedule.Verdict()
	if culprit >= 0 {
		return &journal.Outcome{Status: outcomes[culprit].Status, Failure: outcomes[culprit].Failure}, nil
	}
	whole.Degraded = whole.Degraded || degraded
	if whole.Output, err = f.output(ctx, skeleton); err != nil {
		return nil, under("output", err)
	}
	whole.Output, err = s.checked(whole.Output)
	return whole, err
}

// enter makes the frame of the site's sub-workflow.
func (s *site) enter() (*frame, error) {
	passed, err := s.object("inputs", s.spec.Inputs)
	if err != nil {
		return nil, err
	}
	var inputs map[string]json.RawMessage
	if json.Unmarshal(passed, &inputs) != nil {
		return nil, ontology.Failf(ontology.CodeInvalidInput, "inputs must give an object")
	}
	flow := s.attempt.run.Plan.Flows[s.spec.Source.Workflow]
	program, err := flow.Program()
	if err != nil {
		return nil, err
	}
	if inputs, err = program.Inputs(inputs); err != nil {
		return nil, err
	}
	f, err := s.attempt.run.newFrame(flow, inputs)
	if err == nil {
		f.prefix, f.round = s.Name+"/", s.Failures
	}
	return f, err
}
