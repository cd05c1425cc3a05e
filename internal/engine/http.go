package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// requestGrace is how long requests under way may take to finish when the engine stops.
const requestGrace = time.Second

// errBroken marks the reasons for which a running engine stops unasked.
var errBroken = errors.New("the engine cannot go on")

// serveHTTP serves until stop. A listener that breaks before then calls fail.
func serveHTTP(handler http.Handler, log *slog.Logger, fail func(error), listeners ...net.Listener) (stop func() error) {
	requests, interrupt := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	for _, listener := range listeners {
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				fail(fmt.Errorf("%w: %w", errBroken, err))
			}
		}()
	}
	return func() error {
		defer interrupt()
		// Streams and waits never finish by themselves. Once interrupted, they get as long again to say so.
		defer time.AfterFunc(requestGrace, interrupt).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), 2*requestGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}
}

// failure is why ctx ended, unless it was asked to.
func failure(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, errBroken) {
		return cause
	}
	return nil
}
