package agent

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// invokeAll makes one turn's calls: neighbouring reads at once, all others in order.
func (p *Place) invokeAll(ctx context.Context, calls []Call) ([]Result, error) {
	results := make([]Result, len(calls))
	for from := 0; from < len(calls); {
		to := from + 1
		for to < len(calls) && calls[from].reads() && calls[to].reads() {
			to++
		}
		if !calls[from].reads() {
			// A write may queue for long, and the turn that asked for it must not be lost meanwhile.
			if err := p.Commit(ctx, journal.Batch{}); err != nil {
				return nil, err
			}
		}
		err := p.invokeTogether(ctx, calls[from:to], results[from:to])
		if pause, ok := errors.AsType[*Pause](err); ok {
			return nil, p.askAhead(ctx, calls[to:], pause)
		} else if err != nil {
			return nil, err
		}
		from = to
	}
	return results, nil
}

func (c *Call) reads() bool { return c.Tool == nil || c.Tool.ReadOnly }

// invokeTogether starts each call once the one before it has its number, so that provenance keeps the model's order.
func (p *Place) invokeTogether(ctx context.Context, calls []Call, results []Result) (err error) {
	if len(calls) == 1 {
		results[0], err = p.Invoke(ctx, calls[0])
		return err
	}
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, call := range calls {
		begun := make(chan struct{})
		call.begun = sync.OnceFunc(func() { close(begun) })
		group.Go(func() {
			defer call.begun()
			results[i], errs[i] = p.Invoke(ctx, call)
		})
		<-begun
	}
	group.Wait()
	var all Pause
	for _, failure := range errs {
		if pause, ok := errors.AsType[*Pause](failure); ok {
			all.Requests = append(all.Requests, pause.Requests...)
		} else {
			err = cmp.Or(err, failure)
		}
	}
	if err == nil && all.Requests != nil {
		return &all
	}
	return err
}

// askAhead opens the requests of a paused turn's later calls, so that a reviewer sees them together.
func (p *Place) askAhead(ctx context.Context, calls []Call, pause *Pause) error {
	for _, call := range calls {
		v := &invocation{Place: p, Call: call}
		if v.check() != nil || v.ruling.Tier != ontology.TierApproval {
			continue
		}
		_, err := v.approval(ctx)
		if more, ok := errors.AsType[*Pause](err); ok {
			pause.Requests = append(pause.Requests, more.Requests...)
		} else if err != nil {
			return err
		}
	}
	return pause
}
