package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// Retry admits a successor to a closed run, for who and on today's definition. It
// keeps the finished steps, and an unfinished step's turns, calls and unknown
// outcomes, but no approval. A step that starts afresh would repeat its writes, which must be confirmed.
func (e *Executor) Retry(ctx context.Context, who ontology.Principal, row *journal.Run, request ontology.RetryRequest) (*journal.Run, error) {
	switch {
	case !row.Status.Settled():
		return nil, ontology.Failf(ontology.CodeConflict, "%s is still %s: only a closed run can be retried", row.ID, row.Status)
	case row.Successor != "":
		return nil, ontology.Failf(ontology.CodeConflict, "%s was already retried, as %s", row.ID, row.Successor)
	case row.Status == ontology.Completed && request.From == "":
		return nil, ontology.Failf(ontology.CodeConflict, "%s completed: name the step to do again", row.ID)
	}
	old, err := e.load(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	a := Application{Principal: who, Request: old.again()}
	if err := a.check(); err != nil {
		return nil, err
	}
	sealed, err := e.resolve(ctx, a)
	if err != nil {
		return nil, err
	}
	var afresh []string
	if a.inherit, afresh, err = e.inheritance(ctx, row, old, sealed.Plan, request.From); err != nil {
		return nil, err
	}
	if !request.RepeatWrites {
		if err := e.refuseRepeats(ctx, row, afresh); err != nil {
			return nil, err
		}
	}
	return e.store(ctx, a, sealed)
}

// again is the run's request, without its key.
func (r *run) again() ontology.RunRequest {
	request := r.Plan.Again(r.Request)
	request.Key, request.Inputs = "", r.Inputs
	return request
}

// inheritance sorts the new plan's steps into finished, unfinished, and those that start afresh.
func (e *Executor) inheritance(ctx context.Context, row *journal.Run, old *run, next *plan.Plan, from string) (_ *journal.Inheritance, afresh []string, err error) {
	program, err := next.Root.Program()
	if err != nil {
		return nil, nil, err
	}
	if _, known := program.Index[from]; from != "" && !known {
		return nil, nil, ontology.Failf(ontology.CodeInvalid, "there is no step %q%s", from, document.Suggest(from, slices.Sorted(maps.Keys(program.Index))))
	}
	steps, err := e.Journal.Steps(ctx, row.ID)
	if err != nil {
		return nil, nil, err
	}
	inherit, skeleton := &journal.Inheritance{From: row.ID}, ontology.NewSkeleton(next.Root.Definition)
	finished := make([]bool, len(skeleton))
	before, after := workOf(old.Plan), workOf(next)
	waves, _ := ontology.Waves(next.Root.Definition.Steps)
	for _, i := range ontology.InWaveOrder(waves) {
		id := skeleton[i].ID
		step, started := steps[id]
		grounded := id != from && !slices.ContainsFunc(skeleton[i].Dependencies(), func(need int) bool { return !finished[need] })
		switch {
		case grounded && started && skeleton[i].Passes(step.Status):
			finished[i], inherit.Finished = true, append(inherit.Finished, id)
		case step.Code == dispatch.CodeNotPassed: // its conversation would only replay the same answer
			afresh = append(afresh, id)
		case grounded && started && row.Erased == journal.ErasedNothing && before.of(id) == after.of(id):
			entries, err := e.Journal.Entries(ctx, row.ID, id)
			if err != nil {
				return nil, nil, err
			}
			// Failures are counted per run.
			inherit.Unfinished = append(inherit.Unfinished, slices.DeleteFunc(entries, func(e *journal.Entry) bool { return e.Kind == journal.KindFailure })...)
		default:
			afresh = append(afresh, id)
		}
	}
	for id := range old.root.program.Index { // a renamed step would do the same again
		if _, kept := program.Index[id]; !kept {
			afresh = append(afresh, id)
		}
	}
	return inherit, afresh, nil
}

// workload digests what a plan's steps ask for. Their bounds are left out: raising one is a reason to retry.
type workload struct {
	*plan.Plan
	// flows holds the digests of sub-workflows, so that each is read once, however many steps call it.
	flows map[string]string
}

func workOf(p *plan.Plan) workload { return workload{p, map[string]string{}} }

// of digests one of the run's own steps.
func (w workload) of(id string) string {
	steps := w.Root.Definition.Steps
	return w.step(w.Root, steps[slices.IndexFunc(steps, func(step ontology.Step) bool { return step.ID == id })])
}

func (w workload) step(flow *plan.Flow, step ontology.Step) string {
	binding := flow.Bindings[step.ID]
	step.Bounds, step.Title, step.Concurrency, step.MaxIterations, step.OnFailure, step.Approvers = ontology.Bounds{}, "", 0, 0, "", nil
	parts := []any{step, binding.Tool, binding.Role, binding.Instructions}
	for _, name := range binding.Skills {
		parts = append(parts, w.Skills[name].Body)
	}
	if step.Workflow != "" {
		parts = append(parts, w.flow(step.Workflow))
	}
	return workDigest(parts)
}

func (w workload) flow(name string) string {
	if flow := w.Flows[name]; flow != nil && w.flows[name] == "" {
		var steps []string
		for _, step := range flow.Definition.Steps {
			steps = append(steps, w.step(flow, step))
		}
		w.flows[name] = workDigest(steps)
	}
	return w.flows[name]
}

func workDigest(value any) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(canonical(value)))) }

// refuseRepeats lists the writes that these steps sent, in this run and in those that it retried.
func (e *Executor) refuseRepeats(ctx context.Context, row *journal.Run, steps []string) error {
	if row.Code == ontology.CodeJournalBehind {
		return ontology.Failf(ontology.CodeRepeatsWrites, "the journal was restored from a backup, so this retry may repeat any write that %s sent after the backup was made", row.ID)
	}
	counts := map[string]int{}
	for len(steps) > 0 {
		calls, err := e.Journal.Calls(ctx, row.ID, "")
		if err != nil {
			return err
		}
		for _, call := range calls {
			if call.Write && (call.Sent || call.Status == ontology.CallUnknown) && slices.Contains(steps, call.Step) {
				counts[fmt.Sprintf("%s/%s in step %s", call.Server, call.Tool, call.Step)]++
			}
		}
		if row, err = e.Journal.Run(ctx, row.Predecessor); ontology.CodeOf(err) == ontology.CodeNotFound {
			break
		} else if err != nil {
			return err
		}
	}
	if len(counts) == 0 {
		return nil
	}
	var lines []string
	for _, write := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("  %s (%d)", write, counts[write]))
	}
	return ontology.Failf(ontology.CodeRepeatsWrites, "this retry may repeat writes that were already sent:\n%s", strings.Join(lines, "\n"))
}
