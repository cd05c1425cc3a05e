package engine

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/console"
	"github.com/tidemark-run/tidemark/internal/embedded"
	"github.com/tidemark-run/tidemark/internal/telemetry"
)

// backlog is what a scrape reads from the journal.
func (e *engine) backlog(ctx context.Context) (b telemetry.Backlog, err error) {
	open, err := e.service.Journal.Backlog(ctx)
	if err != nil {
		return b, err
	}
	b = telemetry.Backlog{Running: open.Running, Waiting: open.Waiting, Requests: open.Requests, Records: open.Records, Notices: open.Notices}
	b.OldestRequest, b.OldestRecord, err = e.service.Journal.Lags(ctx)
	return b, err
}

func (e *engine) consoleOptions() console.Options {
	options := console.Options{TemporalUI: e.info.UI, Namespace: e.info.Namespace, Embedded: e.info.Embedded}
	if options.Embedded {
		options.TemporalUI = embedded.UIPath // under whichever name the browser reached the engine
	}
	return options
}
