package worker_test

import (
	"context"
	"fmt"
	"log"
	"os/signal"
	"syscall"

	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/starter"
	"github.com/tidemark-run/tidemark/worker"
)

// One more worker for a cluster, until SIGTERM.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := worker.LoadConfig("/etc/tidemark/config.yaml")
	if err == nil {
		err = worker.Run(ctx, worker.Options{Config: config})
	}
	if err != nil {
		log.Print(err)
	}
}

// A program that is a worker, and starts a stored workflow through the same client.
func ExampleOpen() {
	run := func(ctx context.Context) error {
		config, err := worker.LoadConfig("/etc/tidemark/config.yaml")
		if err != nil {
			return err
		}
		w, err := worker.Open(ctx, worker.Options{Config: config})
		if err != nil {
			return err
		}
		temporal, err := w.Dial(ctx)
		if err == nil {
			defer temporal.Close()
			err = w.Start(ctx, temporal)
		}
		defer func() { _ = w.Stop() }() // before the client closes
		if err != nil {
			return err
		}
		runs := starter.Starter{Client: temporal, TaskQueue: config.Temporal.TaskQueue}
		started, err := runs.Start(ctx, ontology.RunRequest{Workflow: "release-notes"})
		if err != nil {
			return err
		}
		envelope, err := started.Result(ctx)
		if err == nil {
			fmt.Println(envelope.Status, envelope.Output)
		}
		return err
	}
	if err := run(context.Background()); err != nil {
		log.Print(err)
	}
}
