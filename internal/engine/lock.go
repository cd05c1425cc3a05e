package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	pollEvery = 5 * time.Millisecond
	// lockPatience outlasts another command's look at the lock, and the exit of a killed engine.
	lockPatience = time.Second
)

// lock claims the home for this process, until release or the process's end.
func lock(ctx context.Context, home config.Home) (release func(), err error) {
	if err := os.MkdirAll(home.Data, 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(home.Data, lockFile))
	patient, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if _, err := file.TryLockContext(patient, pollEvery); errors.Is(err, context.DeadlineExceeded) {
		pid, _ := holder(home)
		return nil, ontology.Failf(ontology.CodeConflict,
			"an engine (pid %d) is already running on %s: stop it with `tidemark stop`, or use another --home", pid, home.Data)
	} else if err != nil {
		return nil, fmt.Errorf("lock the home: %w", err)
	}
	_ = os.Remove(filepath.Join(home.Data, infoFile)) // a killed engine's
	release = func() {
		if ours(home) {
			_ = os.Truncate(file.Path(), 0) // only a hint for messages is lost
		}
		_ = file.Close()
	}
	if err := os.WriteFile(file.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// holder reports whether a process holds the home, and which. The pid is 0 for an instant after it locks.
func holder(home config.Home) (pid int, held bool) {
	probe := flock.New(filepath.Join(home.Data, lockFile), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	if free, err := probe.TryRLock(); free || err != nil {
		return 0, false
	}
	text, _ := os.ReadFile(probe.Path())
	pid, _ = strconv.Atoi(string(text))
	return pid, true
}

// ours is false once the home has been deleted or moved, whether or not another has taken its place.
func ours(home config.Home) bool {
	pid, _ := holder(home)
	return pid == os.Getpid()
}

// guard calls fail when the home is no longer this process's. Its files would be out of everyone's reach.
func guard(ctx context.Context, home config.Home, fail func(error)) {
	path := filepath.Join(home.Data, lockFile)
	locked, err := os.Stat(path)
	for now := locked; !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(locked, now)); now, err = os.Stat(path) {
		if sleep(ctx, time.Second) != nil {
			return
		}
	}
	fail(fmt.Errorf("%w: %s was deleted or moved", errBroken, home.Data))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
