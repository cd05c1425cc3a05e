package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/tidemark-run/tidemark/internal/api"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/console"
	"github.com/tidemark-run/tidemark/internal/mcpserver"
	"github.com/tidemark-run/tidemark/internal/telemetry"
)

// Serve runs the home's engine until ctx ends, and then drains it. It calls
// ready once the engine takes runs. One that Ensure started also ends when idle.
func Serve(ctx context.Context, home config.Home, version string, ready func(Info)) (err error) {
	defer tuneMemory()()
	starter := starter()
	var out io.Writer = os.Stderr
	if starter != nil {
		out = boundedLog{os.Stderr, filepath.Join(home.Data, logFile), maxLogBytes}
	}
	e := &engine{home: home, version: version, log: newLog(out), info: Info{PID: os.Getpid(), Background: starter != nil}}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err := e.start(ctx, fail); err != nil {
		err = errors.Join(err, e.stop())
		tell(starter, Info{}, err) // only now is the home free for another try
		return err
	}
	e.log.Info("ready", "api", e.info.Listen, "temporal", e.info.Temporal, "version", version)
	tell(starter, e.info, nil)
	ready(e.info)
	go guard(ctx, home, fail)

	if e.info.Background {
		err = e.awaitIdle(ctx, e.config.Worker.IdleExit.Std())
	} else {
		<-ctx.Done()
	}
	e.log.Info("stopping")
	return errors.Join(err, failure(ctx), e.stop())
}

// start brings the parts up in order. A listener that breaks later calls fail.
func (e *engine) start(ctx context.Context, fail func(error)) (err error) {
	if e.config, err = config.Load(e.home.Config); err != nil {
		return err
	}
	if e.info.Fingerprint, err = fingerprint(e.config); err != nil {
		return err
	}
	e.info.Tracing = telemetry.Fingerprint()
	release, err := lock(ctx, e.home)
	if err != nil {
		return err
	}
	e.atStop(func() error { release(); return nil })
	sockets, err := listen(e.config)
	if err != nil {
		return err
	}
	e.atStop(sockets.close)
	e.info.API, e.info.Listen = sockets.local, sockets.configured

	if err := e.startWorker(ctx); err != nil {
		return err
	}
	handler := api.New(e.service, e.auth, api.Options{
		MCP:        mcpserver.Handler(e.service, e.version),
		Console:    console.New(e.service, e.consoleOptions()),
		Metrics:    e.telemetry.Metrics,
		TemporalUI: e.temporalUI,
		Ready:      e.worker.Ready,
	})
	e.atStop(serveHTTP(e.traffic.count(handler), e.log, fail, sockets.all...))
	e.atStop(func() error { withdraw(e.home); return nil })
	return e.info.publish(e.home)
}
