// Package worker runs Tidemark's workflows and activities inside another Go
// program, as `tidemark worker` does. It links the Temporal SDK, not the server.
//
// [Run] is enough for most programs. [Open] and [Worker.Start] suit one that
// also wants the client, or the worker's readiness.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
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

// Config is a checked config.yaml. Get one from LoadConfig, which fills in the defaults.
type Config = config.Config

// LoadConfig reads a config file, and resolves its references to variables and files.
func LoadConfig(file string) (*Config, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return config.Parse(file, data)
}

// Options says where a worker's settings and files are.
type Options struct {
	// Config is required.
	Config *Config
	// DataDir holds the key and the stores that the config does not place elsewhere.
	// It is needed unless the config has keys, journal.url and graph.url, and it serves one process.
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

// Run takes work from the config's Temporal cluster until ctx ends, and then stops as Stop does.
func Run(ctx context.Context, options Options) error {
	w, err := Open(ctx, options)
	if err != nil {
		return err
	}
	temporal, err := w.Dial(ctx)
	if err == nil {
		defer temporal.Close()
		err = w.Start(ctx, temporal)
	}
	if err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, w.Stop())
}

// Open opens the stores. A missing or wrong key is an error. Call Stop even if Start is never called.
func Open(ctx context.Context, options Options) (*Worker, error) {
	if err := options.prepare(); err != nil {
		return nil, err
	}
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

// ClientOptions are the settings of the config's Temporal cluster. With none, its address is localhost:7233.
func (w *Worker) ClientOptions() (client.Options, error) {
	options, err := cluster.Options(w.options.Config.Temporal)
	options.Identity, options.Logger = w.member.Identity(), sdklog.NewStructuredLogger(w.service.Log)
	return options, err
}

// Dial connects with ClientOptions, and registers the search attributes that runs need.
func (w *Worker) Dial(ctx context.Context) (client.Client, error) {
	options, err := w.ClientOptions()
	if err != nil {
		return nil, err
	}
	return cluster.Dial(ctx, options)
}

// Start begins to take work. The client must outlive the worker. A task queue
// whose workers have another journal or other keys is refused.
func (w *Worker) Start(ctx context.Context, temporal client.Client) error {
	s, cfg := w.service, w.options.Config
	s.Temporal = temporal
	if err := w.member.Admit(ctx, temporal, cfg.Temporal.TaskQueue); err != nil {
		return err
	}
	if err := s.Journal.Reseal(ctx); err != nil { // only now is it known that the others have this key
		return err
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
	if s.Temporal == nil {
		return errors.New("the worker has not started")
	}
	if err := s.Journal.Ping(ctx); err != nil {
		return fmt.Errorf("the journal: %w", err)
	}
	if _, err := s.Temporal.CheckHealth(ctx, nil); err != nil {
		return fmt.Errorf("the Temporal frontend: %w", err)
	}
	_, err := s.Graph.Get(ctx, []string{ontology.ModelNode(config.DefaultRoute)})
	return err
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
