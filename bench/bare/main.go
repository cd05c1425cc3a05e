// Command bare is the floor under Tidemark's figures: the same embedded Temporal
// server, running a workflow with as many activities as Tidemark's, all empty.
//
//	bare PORT FILE
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/internal/embedded"
)

const queue = "bare"

type step struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs"`
}

func empty(context.Context) error { return nil }

// dag takes steps in dependency order. Its last activity stands for commit_provenance.
func dag(ctx workflow.Context, steps []step) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	started := map[string]workflow.Future{}
	for _, s := range steps {
		for _, need := range s.Needs {
			if err := started[need].Get(ctx, nil); err != nil {
				return err
			}
		}
		started[s.ID] = workflow.ExecuteActivity(ctx, empty)
	}
	if err := started[steps[len(steps)-1].ID].Get(ctx, nil); err != nil {
		return err
	}
	return workflow.ExecuteActivity(ctx, empty).Get(ctx, nil)
}

func main() {
	ctx, quiet := context.Background(), slog.New(slog.DiscardHandler)
	server, err := embedded.Start(ctx, embedded.Options{Path: os.Args[2], Namespace: "default", Token: rand.Text(), Retention: 24 * time.Hour, Log: quiet})
	if err != nil {
		log.Fatal(err)
	}
	temporal, err := server.Dial(ctx, client.Options{Logger: sdklog.NewStructuredLogger(quiet)})
	if err != nil {
		log.Fatal(err)
	}
	w := worker.New(temporal, queue, worker.Options{})
	w.RegisterWorkflow(dag)
	w.RegisterActivity(empty)
	if err := w.Start(); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := map[string]any{"result": struct{}{}}
		if err := run(r, temporal); err != nil {
			answer = map[string]any{"error": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(answer)
	})))
}

func run(r *http.Request, temporal client.Client) error {
	var job struct {
		ID    string `json:"id"`
		Steps []step `json:"steps"`
	}
	if err := json.NewDecoder(r.Body).Decode(&job); err != nil {
		return err
	}
	started, err := temporal.ExecuteWorkflow(r.Context(), client.StartWorkflowOptions{ID: job.ID, TaskQueue: queue, EnableEagerStart: true}, dag, job.Steps)
	if err != nil {
		return err
	}
	return started.Get(r.Context(), nil)
}
