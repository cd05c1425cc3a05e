package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/cluster"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/embedded"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/worker"
)

// engine is one process's parts.
type engine struct {
	home      config.Home
	config    *config.Config
	version   string
	log       *slog.Logger
	info      Info
	worker    *worker.Worker
	service   *service.Service
	auth      *auth.Authenticator
	telemetry *telemetry.Telemetry
	// temporalUI is nil with an outside Temporal.
	temporalUI http.Handler
	traffic    traffic
	// undo stops the parts that have started, last first.
	undo []func() error
}

func (e *engine) token() (string, error) {
	if e.config.Token != "" {
		return e.config.Token, nil
	}
	lines, err := e.home.Secret(tokenFile, rand.Text)
	if err != nil {
		return "", err
	}
	return lines[0], nil
}

// startWorker opens the stores before Temporal, so that a wrong key is refused at once.
func (e *engine) startWorker(ctx context.Context) (err error) {
	if e.info.Token, err = e.token(); err != nil {
		return err
	}
	if e.telemetry, err = telemetry.Start(ctx, e.config.Telemetry, e.log); err != nil {
		return err
	}
	e.atStop(e.flushSpans)
	links := cmp.Or(e.config.PublicURL, e.info.Listen)
	if e.worker, err = worker.Open(ctx, worker.Options{Config: e.config, DataDir: e.home.Data, Log: e.log, BaseURL: links}); err != nil {
		return err
	}
	temporal, err := e.connect(ctx)
	e.atStop(e.worker.Stop) // before Temporal, which hears how its steps end
	if err != nil {
		return err
	}
	e.service = e.worker.Service()
	if e.auth, err = auth.New(e.config, e.info.Token, e.service.Journal, e.service.Keys); err != nil {
		return err
	}
	if err := telemetry.WatchBacklog(e.backlog); err != nil {
		return err
	}
	return e.worker.Start(ctx, temporal)
}

// flushSpans cannot fail a stop, or hold it up for long: the collector may be down.
func (e *engine) flushSpans() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if err := e.telemetry.Stop(ctx); err != nil {
		e.log.Warn("spans were lost", "error", err)
	}
	return nil
}

// connect returns a client of the outside Temporal, or of an embedded one that it starts.
func (e *engine) connect(ctx context.Context) (client.Client, error) {
	options, err := e.worker.ClientOptions()
	if err != nil {
		return nil, err
	}
	e.info.Temporal, e.info.Namespace, e.info.UI = options.HostPort, options.Namespace, e.config.Temporal.UI
	dial := cluster.Dial
	if e.info.Embedded = e.config.Temporal.Embedded(); e.info.Embedded {
		server, err := embedded.Start(ctx, embedded.Options{
			Path: filepath.Join(e.home.Data, temporalFile), Namespace: options.Namespace, Listen: e.config.Temporal.Listen,
			Token: e.info.Token, Retention: e.config.Retention.History.Std(), Log: e.log,
		})
		if err != nil {
			return nil, err
		}
		e.atStop(server.Stop)
		dial, e.temporalUI = server.Dial, server.UI()
		e.info.Temporal, e.info.UI = server.Address(), e.info.API+embedded.UIPath+"/"
	}
	temporal, err := dial(ctx, options)
	if err == nil {
		e.atStop(func() error { temporal.Close(); return nil })
	}
	return temporal, err
}

func (e *engine) atStop(undo func() error) { e.undo = append(e.undo, undo) }

func (e *engine) stop() (err error) {
	for _, undo := range slices.Backward(e.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
