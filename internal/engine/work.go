package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/tidemark-run/tidemark/internal/api"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// Work runs a worker with no API until ctx ends, and then drains it. Unless
// probes is empty, that address serves /healthz, /readyz and /metrics. It calls
// ready once it polls.
func Work(ctx context.Context, home config.Home, probes string, ready func(taskQueue string)) error {
	defer tuneMemory()()
	e := &engine{home: home, log: newLog(os.Stderr)}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := e.startAlone(ctx, probes, fail)
	if err == nil {
		ready(e.config.Temporal.TaskQueue)
		<-ctx.Done()
		e.log.Info("stopping")
	}
	return errors.Join(err, failure(ctx), e.stop())
}

func (e *engine) startAlone(ctx context.Context, probes string, fail func(error)) (err error) {
	if e.config, err = config.Load(e.home.Config); err != nil {
		return err
	}
	if e.config.Temporal.Embedded() {
		return ontology.Failf(ontology.CodeInvalid, "a worker alone needs a Temporal cluster: set temporal.address in %s, "+
			"or use `tidemark serve`, which embeds one", e.home.Config)
	}
	if e.config.Journal.URL == "" || e.config.Graph.URL == "" {
		release, err := lock(ctx, e.home)
		if err != nil {
			return fmt.Errorf("%w\nSQLite files serve one process. To add workers, set journal.url and graph.url", err)
		}
		e.atStop(func() error { release(); return nil })
	}
	if probes == "" {
		return e.startWorker(ctx)
	}
	socket, err := net.Listen("tcp", probes)
	if err != nil {
		return fmt.Errorf("--probes: %w", err)
	}
	if err := e.startWorker(ctx); err != nil {
		return errors.Join(err, socket.Close())
	}
	e.log.Info("serving probes", "address", socket.Addr().String())
	probed := api.Probes(e.service, e.auth, api.Options{Metrics: e.telemetry.Metrics, Ready: e.worker.Ready})
	e.atStop(serveHTTP(probed, e.log, fail, socket))
	return nil
}
