package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// items runs a step once for each item of its `for_each`.
func (s *site) items(ctx context.Context) (*journal.Outcome, error) {
	list, err := s.spec.ForEach.List(&s.scope)
	if err != nil {
		return nil, under("for_each", err)
	}
	if len(list) > ontology.MaxItems {
		return nil, ontology.Failf(ontology.CodeLimit, "for_each gives %d items, over the limit of %d", len(list), ontology.MaxItems)
	}
	item := func(i int) *site {
		inner := s.inner(fmt.Sprintf("[%d]", i), s.binding.Timeout)
		inner.scope.Item, inner.scope.Index = expr.NewValue(list[i]), i
		return inner
	}
	calls, err := s.batch(ctx, len(list), item)
	if err != nil {
		return nil, err
	}
	whole := &journal.Outcome{Status: ontology.Completed}
	outputs, started, culprit := make([]json.RawMessage, len(list)), 0, len(list)
	err = s.attempt.together(ctx, crew{
		limit: cmp.Or(s.spec.Source.Concurrency, calls.concurrency),
		next:  func() (int, bool) { started++; return started - 1, started <= len(list) },
		do: func(ctx context.Context, i int) (*journal.Outcome, error) {
			one := item(i)
			return one.remembered(ctx, func(ctx context.Context) (*journal.Outcome, error) { return calls.run(ctx, one) })
		},
		settle: func(i int, outcome *journal.Outcome) bool {
			outputs[i], whole.Degraded = outcome.Output, whole.Degraded || outcome.Degraded || outcome.Failure != nil
			batchRejected := s.binding.Tool != "" && outcome.DecidedBy != ""
			fails := outcome.Failure != nil && (!s.tolerant() || batchRejected)
			if fails && i < culprit {
				culprit, whole.Status, whole.Failure, whole.DecidedBy = i, outcome.Status, outcome.Failure, outcome.DecidedBy
			}
			return !fails || s.tolerant()
		},
	})
	if whole.Failure == nil || s.tolerant() {
		whole.Output = ontology.JSON(outputs)
	}
	return whole, err
}
