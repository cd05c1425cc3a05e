package tools

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/internal/config"
)

// grace is how long a server gets at each stage of being stopped.
const grace = time.Second

// inherited names the variables that a server gets from the worker's environment.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
	"APPDATA", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
}

// process is a stdio server and everything that it starts.
type process struct {
	cmd    *exec.Cmd
	tree   *tree
	stdin  io.WriteCloser
	stdout *os.File
	stderr tail
	// exited is closed once the command has exited and the rest of its tree has been killed.
	exited chan struct{}
}

func startProcess(settings config.Server, log *slog.Logger) (*process, error) {
	p := &process{cmd: exec.Command(locate(settings), settings.Args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = settings.Cwd, []string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	for name, value := range settings.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	if settings.Cwd != "" {
		if _, err := os.Stat(settings.Cwd); err != nil {
			return nil, fmt.Errorf("its cwd: %w", err) // exec would blame the command
		}
	}

	// The pipes are our own, so that Wait neither closes them nor waits for a descendant that holds them.
	var childEnds, ownEnds [3]*os.File
	var errs [3]error
	childEnds[0], ownEnds[0], errs[0] = os.Pipe()
	ownEnds[1], childEnds[1], errs[1] = os.Pipe()
	ownEnds[2], childEnds[2], errs[2] = os.Pipe()
	defer closeAll(childEnds)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = childEnds[0], childEnds[1], childEnds[2]
	err := errors.Join(errs[:]...)
	if err == nil {
		p.tree, err = startTree(p.cmd, log)
	}
	if err != nil {
		closeAll(ownEnds)
		return nil, err
	}
	p.stdin, p.stdout = ownEnds[0], ownEnds[1]
	p.stderr.reading.Go(func() {
		defer ownEnds[2].Close()
		_, _ = io.Copy(&p.stderr, ownEnds[2]) // any error is the stream's end
	})
	go func() {
		_ = p.cmd.Wait() // lastWords reports the status
		p.tree.kill()
		// A descendant that left the tree may keep the pipes open.
		_ = p.stdout.SetReadDeadline(time.Now().Add(5 * grace))
		_ = ownEnds[2].SetReadDeadline(time.Now().Add(grace))
		close(p.exited)
	}()
	return p, nil
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// locate looks a bare command up on the server's own PATH, if it sets one.
func locate(settings config.Server) string {
	if filepath.Base(settings.Command) == settings.Command {
		for _, dir := range filepath.SplitList(settings.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, settings.Command)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return settings.Command
}

// stop closes the server's input, then asks its tree to end, then kills it.
func (p *process) stop() {
	p.stdin.Close()
	for _, insist := range []func(){p.tree.terminate, p.tree.kill} {
		select {
		case <-p.exited:
		case <-time.After(grace):
			insist()
		}
	}
	<-p.exited
	p.stderr.reading.Wait()
	p.stdout.Close()
}

// lastWords describes a stopped process. It may hold content, so it is never logged.
func (p *process) lastWords() string {
	words := p.cmd.ProcessState.String()
	if text := strings.TrimSpace(strings.ToValidUTF8(string(p.stderr.kept), "")); text != "" {
		words += "; its stderr ends:\n" + text
	}
	return words
}

// tail keeps the end of a stream. It may be read once reading is over.
type tail struct {
	reading sync.WaitGroup
	kept    []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 2 << 10
	t.kept = append(t.kept, p[max(0, len(p)-size):]...)
	t.kept = t.kept[max(0, len(t.kept)-size):]
	return len(p), nil
}
