package executor

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// frame is one definition under way: a run's own, or one call of a sub-workflow.
type frame struct {
	*plan.Flow
	program *plan.Program
	base    expr.Scope
	// prefix starts the name of each place in the frame.
	prefix string
	// round counts the retries of the steps around the frame.
	round int
	// fetch reads an outcome that another worker may have written. It is nil for a sub-workflow.
	fetch func(ctx context.Context, step string) (*journal.Outcome, error)

	settled sync.Map // step id → expr.Step
}

func (r *run) newFrame(flow *plan.Flow, inputs map[string]json.RawMessage) (*frame, error) {
	program, err := flow.Program()
	if err != nil {
		return nil, err
	}
	f := &frame{Flow: flow, program: program, base: expr.Scope{Inputs: map[string]*expr.Value{}, RunID: string(r.id), StartedAt: r.startedAt}}
	for name, value := range inputs {
		f.base.Inputs[name] = valueOf(value)
	}
	return f, nil
}

// valueOf spells a value as the journal will give it back. Otherwise what is made
// from it, such as the arguments that an approval binds, would differ after a pause.
func valueOf(raw json.RawMessage) *expr.Value {
	if len(raw) > 0 {
		raw = ontology.JSON(raw)
	}
	return expr.NewValue(raw)
}

func (f *frame) learn(step string, outcome *journal.Outcome) expr.Step {
	known, _ := f.settled.LoadOrStore(step, expr.Step{Status: outcome.Status, Output: valueOf(outcome.Output)})
	return known.(expr.Step)
}

// result is what is known of a step. One that has not ended is pending, with a null output.
func (f *frame) result(ctx context.Context, step string) (expr.Step, error) {
	if known, ok := f.settled.Load(step); ok {
		return known.(expr.Step), nil
	}
	pending := expr.Step{Status: ontology.Pending, Output: expr.NewValue(nil)}
	if f.fetch == nil {
		return pending, nil
	}
	outcome, err := f.fetch(ctx, step)
	if outcome == nil || err != nil {
		return pending, err
	}
	return f.learn(step, outcome), nil
}

// scope holds the frame's inputs and the steps that are read.
func (f *frame) scope(ctx context.Context, reads []string) (scope expr.Scope, err error) {
	scope = f.base
	scope.Steps = make(map[string]expr.Step, len(reads))
	for _, step := range reads {
		if scope.Steps[step], err = f.result(ctx, step); err != nil {
			break
		}
	}
	return scope, err
}

// output is the definition's `output`, else that of its last step, else those of its last steps by id.
func (f *frame) output(ctx context.Context, skeleton ontology.Skeleton) (json.RawMessage, error) {
	if f.program.Output != nil {
		scope, err := f.scope(ctx, f.program.OutputReads)
		if err != nil {
			return nil, err
		}
		return f.program.Output.JSON(&scope)
	}
	outputs := map[string]json.RawMessage{}
	last := skeleton.Last()
	for _, i := range last {
		result, err := f.result(ctx, skeleton[i].ID)
		if err != nil || len(last) == 1 {
			return result.Output.JSON(), err
		}
		outputs[skeleton[i].ID] = result.Output.JSON()
	}
	return ontology.JSON(outputs), nil
}
