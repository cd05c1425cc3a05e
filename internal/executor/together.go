package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// pollEvery is how often a step looks for decisions while other parts of it are still running.
const pollEvery = 250 * time.Millisecond

// pollSpacing keeps looks this many times their own length apart. Each reads all of
// the step's requests, so at a fixed rate thousands of them would cost quadratic time.
const pollSpacing = 20

// crew runs the numbered parts of a step side by side: its items, or a sub-workflow's steps.
type crew struct {
	limit int
	// next hands out a part that may start. It and settle are never called concurrently.
	next func() (part int, ok bool)
	do   func(ctx context.Context, part int) (*journal.Outcome, error)
	// settle takes a part's outcome, and says whether more parts may start.
	settle func(part int, outcome *journal.Outcome) (more bool)
}

type ended struct {
	part    int
	outcome *journal.Outcome
	err     error
}

// together returns when no part can go on, with a Pause if some wait for decisions. A part that waits
// holds no slot, unless a call of its has an unknown outcome: later writes must not overtake that one.
func (a *attempt) together(ctx context.Context, c crew) (interrupt error) {
	ends, paused := make(chan ended), map[int]*agent.Pause{}
	var resumed []int
	holding := map[int]bool{}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for running, more := 0, true; ; {
		for ; more && interrupt == nil && running+len(holding) < c.limit; running++ {
			if len(resumed) > 0 {
				go c.run(ctx, resumed[0], ends)
				resumed = resumed[1:]
			} else if part, ok := c.next(); ok {
				go c.run(ctx, part, ends)
			} else {
				break
			}
		}
		if running == 0 && (!more || interrupt != nil) {
			return interrupt
		} else if running == 0 {
			return allOf(paused)
		}
		select {
		case end := <-ends:
			running--
			if pause, ok := errors.AsType[*agent.Pause](end.err); ok {
				if paused[end.part] = pause; slices.ContainsFunc(pause.Requests, isUnknown) {
					holding[end.part] = true
				}
			} else if interrupt = cmp.Or(interrupt, end.err); end.err == nil {
				more = c.settle(end.part, end.outcome) && more
			}
		case <-ticker.C:
			began := time.Now()
			if len(paused) > 0 && a.Attempt.Reload(ctx) == nil {
				resumed = append(resumed, a.takeAnswered(paused)...)
				maps.DeleteFunc(holding, func(part int, _ bool) bool { return paused[part] == nil })
			}
			ticker.Reset(max(pollEvery, pollSpacing*time.Since(began)))
		}
	}
}

func isUnknown(request *journal.Request) bool { return request.Kind == ontology.RequestUnknown }

func (c *crew) run(ctx context.Context, part int, ends chan<- ended) {
	end := ended{part: part}
	defer func() {
		if recover() != nil { // the value may hold content
			end.err = fmt.Errorf("panic: %s", debug.Stack())
		}
		ends <- end
	}()
	end.outcome, end.err = c.do(ctx, part)
}

// takeAnswered removes the parts that can go on from paused, and returns them in order.
func (a *attempt) takeAnswered(paused map[int]*agent.Pause) (parts []int) {
	for part, pause := range paused {
		if slices.ContainsFunc(pause.Requests, func(request *journal.Request) bool {
			now := a.Attempt.Asked(request.ApprovalID)
			return now == nil || now.Status != ontology.VerdictPending || a.expired(now)
		}) {
			parts = append(parts, part)
			delete(paused, part)
		}
	}
	slices.Sort(parts)
	return parts
}

// allOf joins pauses into one, or returns nil for none.
func allOf(paused map[int]*agent.Pause) error {
	if len(paused) == 0 {
		return nil
	}
	requests := map[string]*journal.Request{}
	for _, pause := range paused {
		for _, request := range pause.Requests {
			requests[request.ApprovalID] = request
		}
	}
	return &agent.Pause{Requests: slices.Collect(maps.Values(requests))}
}
