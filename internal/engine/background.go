package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// backgroundVariable tells `serve` that Ensure started it, and waits on reportFD.
	backgroundVariable = "TIDEMARK_BACKGROUND"
	reportFD           = 3
)

// report is how a background engine's start ended.
type report struct {
	Info    Info              `json:"info"`
	Failure *ontology.Failure `json:"failure"`
}

// Ensure returns the home's engine, and starts one in the background if none
// runs. With restartIfChanged it replaces a background engine whose binary,
// config or secrets have changed, provided that the new config is usable.
func Ensure(ctx context.Context, home config.Home, restartIfChanged bool) (Info, error) {
	usable := func() (info Info, running, current bool) {
		info, running = Running(home)
		return info, running, running && (!restartIfChanged || !outdated(home, &info))
	}
	if info, _, current := usable(); current {
		return info, nil
	}
	done, err := takeTurn(ctx, home)
	if err != nil {
		return Info{}, err
	}
	defer done()
	for {
		info, running, current := usable()
		var err error
		if current {
			return info, nil
		} else if running {
			_, err = Stop(ctx, home)
		} else if _, held := holder(home); held {
			err = sleep(ctx, pollEvery) // an engine is starting or draining
		} else {
			return spawn(ctx, home)
		}
		if err != nil {
			return Info{}, err
		}
	}
}

// takeTurn orders the commands that start or replace an engine, so that the later ones find the first one's.
func takeTurn(ctx context.Context, home config.Home) (done func(), err error) {
	if err := os.MkdirAll(home.Data, 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(filepath.Join(home.Data, startFile))
	_, err = turn.TryLockContext(ctx, pollEvery)
	return func() { _ = turn.Close() }, err
}

// outdated reports whether the engine is to be restarted. If it is behind but must stay, info says why.
func outdated(home config.Home, info *Info) bool {
	cfg, err := config.Load(home.Config)
	var now string
	if err == nil {
		now, err = fingerprint(cfg)
	}
	// A shell with no OTEL_* variables has no opinion, and leaves the engine's tracing as it is.
	changed := now != info.Fingerprint || !slices.Contains([]string{"", info.Tracing}, telemetry.Fingerprint())
	if err == nil && changed {
		err = checkUsable(cfg)
	}
	switch {
	case err != nil:
		info.Stale = "The engine keeps its old config, because the new one does not load:\n" + err.Error()
	case changed && !info.Background:
		info.Stale = fmt.Sprintf("The config, the binary or an OTEL_* variable has changed since `tidemark serve` (pid %d) started. Restart it to use them.", info.PID)
	default:
		return changed
	}
	return false
}

func spawn(ctx context.Context, home config.Home) (Info, error) {
	if _, err := config.Load(home.Config); err != nil {
		return Info{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return Info{}, err
	}
	logPath := filepath.Join(home.Data, logFile)
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return Info{}, err
	}
	defer log.Close()
	from, to, err := os.Pipe()
	if err != nil {
		return Info{}, err
	}
	defer from.Close()

	child := exec.Command(self, "serve")
	if filepath.Dir(home.Config) == home.Data { // otherwise the XDG variables say where both are
		child.Args = append(child.Args, "--home", home.Data)
	}
	child.Env = append(os.Environ(), backgroundVariable+"=1")
	child.Stderr, child.ExtraFiles = log, []*os.File{to}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it outlives this command and its terminal
	if err := errors.Join(child.Start(), to.Close()); err != nil {
		return Info{}, fmt.Errorf("start the engine: %w", err)
	}
	go func() { _ = child.Wait() }() // so that a long-lived caller keeps no zombie

	defer context.AfterFunc(ctx, func() { _ = from.Close() })()
	var outcome report
	switch err := json.NewDecoder(from).Decode(&outcome); {
	case ctx.Err() != nil:
		return Info{}, ctx.Err()
	case err != nil:
		return Info{}, ontology.Failf(ontology.CodeUnavailable, "the engine exited while it was starting: see %s", logPath)
	case outcome.Failure != nil:
		return Info{}, outcome.Failure
	}
	return outcome.Info, nil
}

// starter returns the pipe to the command that started this process in the background, or nil.
func starter() *os.File {
	if os.Getenv(backgroundVariable) == "" {
		return nil
	}
	// Stdio servers must inherit neither.
	_ = os.Unsetenv(backgroundVariable)
	syscall.CloseOnExec(reportFD)
	return os.NewFile(reportFD, "starter")
}

// tell sends the starter its one report. Later reports, and those to no starter, go nowhere.
func tell(starter *os.File, info Info, err error) {
	outcome := report{Info: info}
	if err != nil {
		outcome.Failure = ontology.Failf(ontology.CodeUnavailable, "the engine did not start: %v", err)
		if cause, ok := errors.AsType[*ontology.Failure](err); ok {
			outcome.Failure.Code, outcome.Failure.Faults = cause.Code, cause.Faults
		}
	}
	_ = json.NewEncoder(starter).Encode(outcome)
	_ = starter.Close()
}

// Stop asks the home's engine to drain, and waits until it has let go of the home.
func Stop(ctx context.Context, home config.Home) (stopped bool, err error) {
	for signalled := 0; ; {
		pid, held := holder(home)
		switch {
		case !held, signalled != 0 && pid != 0 && pid != signalled:
			return signalled != 0, nil
		case signalled == 0 && pid > 0:
			if err := syscall.Kill(pid, syscall.SIGTERM); err != nil && !errors.Is(err, syscall.ESRCH) {
				return false, fmt.Errorf("stop the engine (pid %d): %w", pid, err)
			}
			signalled = pid
		}
		if err := sleep(ctx, pollEvery); err != nil {
			return false, err
		}
	}
}
