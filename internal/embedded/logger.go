package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"
	"go.temporal.io/server/service/history/shard"
)

// logger passes the server's warnings and errors to slog.
type logger struct {
	out  *slog.Logger
	tags []tag.Tag
	// stopping mutes the complaints of services whose peers have just stopped.
	stopping *atomic.Bool
}

func newLogger(out *slog.Logger) *logger {
	return &logger{out: out.With("component", "temporal"), stopping: new(atomic.Bool)}
}

func (l *logger) With(tags ...tag.Tag) log.Logger {
	return &logger{out: l.out, tags: append(slices.Clip(l.tags), tags...), stopping: l.stopping}
}

func (*logger) Debug(string, ...tag.Tag) {}

func (*logger) Info(string, ...tag.Tag) {}

func (l *logger) Warn(msg string, tags ...tag.Tag) {
	if !strings.HasPrefix(msg, "HTTP API port has not been set") { // on purpose
		l.write(slog.LevelWarn, msg, tags)
	}
}

func (l *logger) Error(msg string, tags ...tag.Tag) {
	// At start, a queue's reader may be ahead of its shard. It reads again at once.
	early := msg == "Queue reader unable to retrieve tasks" &&
		slices.ContainsFunc(tags, func(t tag.Tag) bool { return fmt.Sprint(t.Value()) == shard.ErrShardStatusUnknown.Error() })
	if !early {
		l.write(slog.LevelError, msg, tags)
	}
}

func (l *logger) DPanic(msg string, tags ...tag.Tag) { l.write(slog.LevelError, msg, tags) }

func (l *logger) Panic(msg string, tags ...tag.Tag) {
	l.write(slog.LevelError, msg, tags)
	panic(msg)
}

// Fatal must not return: the server's code counts on that.
func (l *logger) Fatal(msg string, tags ...tag.Tag) {
	l.stopping.Store(false)
	l.write(slog.LevelError, msg, tags)
	os.Exit(1)
}

func (l *logger) write(level slog.Level, msg string, tags []tag.Tag) {
	if l.stopping.Load() {
		return
	}
	var attrs []slog.Attr
	for _, t := range slices.Concat(l.tags, tags) {
		attrs = append(attrs, slog.Any(t.Key(), t.Value()))
	}
	l.out.LogAttrs(context.Background(), level, msg, attrs...)
}
