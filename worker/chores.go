package worker

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// deliverEvery is how often provenance goes to the graph while steps run.
const deliverEvery = 2 * time.Second

// startChores starts what a worker does beside its steps.
func (w *Worker) startChores() {
	ctx, stop := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() { w.notifier.Run(ctx, w.options.BaseURL) })
	group.Go(func() { w.recordConfig(ctx) })
	group.Go(func() { w.deliver(ctx) })
	group.Go(func() { w.scheduleJanitor(ctx) })
	w.recall(ctx) // before the first goal
	group.Go(func() { w.recallRewards(ctx) })
	w.atStop(func() error { stop(); group.Wait(); return nil })
}

// recordConfig puts the servers, their tools and the model routes in the graph, and gives entries the vectors that they lack.
func (w *Worker) recordConfig(ctx context.Context) {
	s := w.service
	for s.Catalog.SyncConfig(ctx, s.Config) != nil {
		select {
		case <-time.After(deliverEvery):
		case <-ctx.Done():
			return
		}
	}
	_, _ = s.Tools(ctx, ontology.Home()) // it logs what it cannot record
	if err := s.Catalog.Reindex(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn("some entries have no vector, and are found by text alone until the next start", "code", ontology.CodeOf(err))
	}
}

// scheduleJanitor lets the worker's first run go first, and tries until Temporal has the schedule.
func (w *Worker) scheduleJanitor(ctx context.Context) {
	for pause := deliverEvery; ; pause = time.Minute {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		err := w.service.ScheduleJanitor(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		w.service.Log.Warn("cannot schedule the janitor", "error", err)
	}
}

// deliver drains the outbox, and logs an outage of the graph once.
func (w *Worker) deliver(ctx context.Context) {
	ticker := time.NewTicker(deliverEvery)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		err := w.service.Recorder.Drain(ctx, "")
		if err != nil && !failing && ctx.Err() == nil {
			w.service.Log.Warn("provenance waits in the outbox", "error", err)
		}
		failing = err != nil
	}
}

const (
	// recallEvery is how soon the planner hears of the outcomes that other workers have seen.
	recallEvery    = 30 * time.Second
	recallPatience = 3 * time.Second
)

// recallRewards keeps the planner's copy of the rewards up to date.
func (w *Worker) recallRewards(ctx context.Context) {
	for {
		select {
		case <-time.After(recallEvery):
			w.recall(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (w *Worker) recall(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, recallPatience)
	defer cancel()
	_ = w.service.Planner.Outcomes.Recall(ctx, w.service.Recorder.Rewards) // deliver logs an outage of the graph
}
