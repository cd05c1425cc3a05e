package journal

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

type watcher struct{ fn func(ontology.Status) }

type watchers struct {
	mu    sync.Mutex
	byRun map[ontology.RunID]map[*watcher]struct{}
}

func (w *watchers) notify(id ontology.RunID, status ontology.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for watcher := range w.byRun[id] {
		watcher.fn(status)
	}
}

// OnStatus calls fn, which must not block, whenever this process changes the run's status.
func (j *Journal) OnStatus(id ontology.RunID, fn func(ontology.Status)) (stop func()) {
	w, added := &j.watchers, &watcher{fn}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRun == nil {
		w.byRun = map[ontology.RunID]map[*watcher]struct{}{}
	}
	if w.byRun[id] == nil {
		w.byRun[id] = map[*watcher]struct{}{}
	}
	w.byRun[id][added] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byRun[id], added); len(w.byRun[id]) == 0 {
			delete(w.byRun, id)
		}
	}
}

// Await calls done with the run's tally now, whenever its status may have
// changed, and at least once every interval if that is set, until done says so.
func (j *Journal) Await(ctx context.Context, id ontology.RunID, every time.Duration, done func(Tally) (bool, error)) error {
	moved := make(chan struct{}, 1)
	defer j.OnStatus(id, func(ontology.Status) {
		select {
		case moved <- struct{}{}:
		default:
		}
	})()
	if every == 0 {
		every = j.db.pollEvery()
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		tally, err := j.Tally(ctx, id)
		if err != nil {
			return err
		}
		if finished, err := done(tally); finished || err != nil {
			return err
		}
		select {
		case <-moved:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
