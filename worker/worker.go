// Package worker runs Tidemark's workflows and activities on a Temporal client.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/worker"

	"github.com/tidemark-run/tidemark/activities"
	"github.com/tidemark-run/tidemark/internal/cluster"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/notify"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/workflows"
)

// stopPatience bounds a drain. It outlasts any tool call's usual deadline.
const stopPatience = 10 * time.Minute

// Options says where a worker's settings and files are.
type Options struct {
	Config *config.Config
	// DataDir holds the key and the stores that the config does not place elsewhere.
	DataDir string
	// BaseURL starts the links in notices. Empty leaves them out.
	BaseURL string
	// Log defaults to slog.Default.
	Log *slog.Logger
}

// Worker is one process's stores, clients and pollers.
type Worker struct {
	options  Options
	service  *service.Service
	notifier *notify.Notifier
	member   cluster.Member
	// undo stops the parts that have started, last first.
	undo []func() error
}

// Open opens the stores. A missing or wrong key is an error.
func Open(ctx context.Context, options Options) (*Worker, error) {
	w := &Worker{options: options, service: &service.Service{Parts: service.Parts{Config: options.Config, Log: cmp.Or(options.Log, slog.Default())}}}
	if err := w.open(ctx); err != nil {
		return nil, errors.Join(err, w.Stop())
	}
	s := w.service
	id, err := s.Journal.ID(ctx)
	if err != nil {
		return nil, errors.Join(err, w.Stop())
	}
	w.member, w.notifier = cluster.NewMember(id, s.Keys), notify.New(s.Config.Notify, s.Journal, s.Keys, s.Log)
	return w, nil
}

// ClientOptions are the settings of the client that Start needs.
func (w *Worker) ClientOptions() (client.Options, error) {
	options, err := cluster.Options(w.options.Config.Temporal)
	options.Identity, options.Logger = w.member.Identity(), sdklog.NewStructuredLogger(w.service.Log)
	return options, err
}

// Start begins to take work. The client must outlive the worker.
func (w *Worker) Start(ctx context.Context, temporal client.Client) error {
	s, cfg := w.service, w.options.Config
	s.Temporal = temporal
	if !cfg.Temporal.Embedded() {
		if err := w.member.Admit(ctx, temporal, cfg.Temporal.TaskQueue); err != nil {
			return err
		}
	}
	w.startChores()
	options := sdk.Options{
		Identity: w.member.Identity(), MaxConcurrentActivityExecutionSize: cfg.Worker.MaxSteps, WorkerStopTimeout: stopPatience,
		MaxHeartbeatThrottleInterval: activities.HeartbeatEvery, DefaultHeartbeatThrottleInterval: activities.HeartbeatEvery,
		Interceptors: []interceptor.WorkerInterceptor{&activities.JoinCallers{}},
	}
	urgent := sdk.New(temporal, cfg.Temporal.TaskQueue, options)
	workflows.Register(urgent)
	w.member.Register(urgent)
	// Background steps have their own queue and slots, so they cannot fill the worker.
	options.DisableWorkflowWorker = true
	pollers := []sdk.Worker{urgent, sdk.New(temporal, cfg.Temporal.TaskQueue+ontology.BackgroundSuffix, options)}
	w.atStop(func() error { w.drain(pollers); return nil })
	adapters := &activities.Activities{Executor: s.Executor, Recorder: s.Recorder, Sweep: s.Sweep}
	for _, poller := range pollers {
		adapters.Register(poller)
		if err := poller.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) drain(pollers []sdk.Worker) {
	var group sync.WaitGroup
	for _, poller := range pollers {
		group.Go(poller.Stop)
	}
	w.service.Executor.Drain()
	group.Wait()
}

// Service holds the use cases, for the engine's front doors.
func (w *Worker) Service() *service.Service { return w.service }

// Ready is nil while the journal, the graph and Temporal answer.
func (w *Worker) Ready(ctx context.Context) error {
	s := w.service
	_, graph := s.Graph.Get(ctx, []string{ontology.ModelNode(config.DefaultRoute)})
	_, temporal := s.Temporal.CheckHealth(ctx, nil)
	return errors.Join(s.Journal.Ping(ctx), graph, temporal)
}

func (w *Worker) atStop(undo func() error) { w.undo = append(w.undo, undo) }

// Stop lets nothing new start, waits for the calls under way, and stops stdio servers and the stores last.
func (w *Worker) Stop() (err error) {
	for _, undo := range slices.Backward(w.undo) {
		err = errors.Join(err, undo())
	}
	w.undo = nil
	return err
}
