package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

// command prepares tidemark to run in the home.
func (h *home) command(args ...string) *exec.Cmd {
	command := exec.Command(binary(h.t), args...)
	command.Dir, command.Env = h.work, h.environ()
	return command
}

// cli runs a command to its end, whatever its exit code.
func (h *home) cli(args ...string) result {
	h.t.Helper()
	return h.spawn(args...).wait()
}

// expect runs a command that must exit with code.
func (h *home) expect(code int, args ...string) result {
	h.t.Helper()
	got := h.cli(args...)
	require.Equal(h.t, code, got.code, "exit code of tidemark %s\nstdout: %s\nstderr: %s", strings.Join(args, " "), got.stdout, got.stderr)
	return got
}

// ok runs a command that must succeed, and returns its stdout.
func (h *home) ok(args ...string) string {
	h.t.Helper()
	return h.expect(0, args...).stdout
}

// cliJSON runs a command that must succeed, with --json, and decodes its answer.
func cliJSON[T any](h *home, args ...string) T {
	h.t.Helper()
	return decode[T](h.t, h.ok(append([]string{"--json"}, args...)...))
}

// refused runs a command that must be refused, and returns the reason.
func (h *home) refused(args ...string) ontology.Failure {
	h.t.Helper()
	answer := h.expect(2, append([]string{"--json"}, args...)...)
	failure := decode[struct{ Error ontology.Failure }](h.t, answer.stdout).Error
	require.NotEmpty(h.t, failure.Code, answer.stdout)
	return failure
}

// envelope runs run, ask, wait, status or retry, and checks that the exit code goes with the run's status.
func (h *home) envelope(args ...string) *ontology.Envelope {
	h.t.Helper()
	got := h.cli(append([]string{"--json"}, args...)...)
	require.NotEqual(h.t, 2, got.code, "tidemark %s was refused: %s", strings.Join(args, " "), got.stderr)
	envelope := decode[*ontology.Envelope](h.t, got.stdout)
	if got.code != 0 { // with --detach it is 0 whatever the status
		codes := map[ontology.Status]int{ontology.Failed: 1, ontology.Cancelled: 1, ontology.Waiting: 3}
		require.Equal(h.t, codes[envelope.Status], got.code, "%s%s", got.stdout, got.stderr)
	}
	return envelope
}

// define stores a definition, given as YAML.
func (h *home) define(definition string) {
	h.t.Helper()
	h.ok("ingest", h.write("definition.yaml", definition))
}

// run runs a definition, given as YAML, until it ends or waits.
func (h *home) run(definition string, flags ...string) *ontology.Envelope {
	h.t.Helper()
	return h.envelope(append([]string{"run", h.write("definition.yaml", definition)}, flags...)...)
}

// start starts a definition, given as YAML, and leaves it running.
func (h *home) start(definition string, flags ...string) ontology.RunID {
	h.t.Helper()
	return h.run(definition, append(flags, "--detach")...).RunID
}

// wait returns a run's envelope when it ends or waits.
func (h *home) wait(run ontology.RunID) *ontology.Envelope {
	h.t.Helper()
	return h.envelope("wait", string(run))
}

// process is a command under way. It never outlives its test.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	ended          chan struct{}
	// keyboard is the terminal's input, and seen how much of the screen await has passed.
	keyboard io.Writer
	seen     int
}

// spawn starts a command and returns at once.
func (h *home) spawn(args ...string) *process {
	h.t.Helper()
	return launch(h.t, h.command(args...))
}

// launch starts any program, and collects its output.
func launch(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: command}
	command.Stdout, command.Stderr, command.WaitDelay = &p.stdout, &p.stderr, 5*time.Second
	require.NoError(t, command.Start())
	p.reap(func() {})
	return p
}

// terminal starts a command on a terminal of 100 by 30. All that it shows is its stdout.
func (h *home) terminal(args ...string) *process {
	h.t.Helper()
	p := &process{t: h.t, cmd: h.with("TERM=xterm", "NO_COLOR=1").command(args...)}
	screen, err := pty.StartWithSize(p.cmd, &pty.Winsize{Cols: 100, Rows: 30})
	require.NoError(h.t, err)
	p.keyboard = screen
	p.reap(func() {
		_, _ = io.Copy(&p.stdout, screen) // ends in an error when the command closes the terminal
		screen.Close()
	})
	return p
}

func (p *process) reap(first func()) {
	p.ended = make(chan struct{})
	go func() {
		defer close(p.ended)
		first()
		_ = p.cmd.Wait() // wait reports the exit code
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it has usually ended
		<-p.ended
	})
}

// wait returns once the command has ended.
func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		require.FailNow(p.t, "the command did not end", "%v\nstdout: %s\nstderr: %s", p.cmd.Args, p.stdout.String(), p.stderr.String())
	}
	return result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

func (p *process) exited() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
}

// await waits until stdout shows text, after whatever the last await found.
func (p *process) await(text string) {
	p.t.Helper()
	eventually(p.t, "the command shows "+text, func() bool {
		over := p.exited()
		at := strings.Index(p.stdout.String()[p.seen:], text)
		require.True(p.t, at >= 0 || !over, "the command ended without showing %q:\n%s%s", text, p.stdout.String(), p.stderr.String())
		if at >= 0 {
			p.seen += at + len(text)
		}
		return at >= 0
	})
}

// answer waits for a question on the terminal and types keys.
func (p *process) answer(question, keys string) {
	p.t.Helper()
	p.await(question)
	_, err := io.WriteString(p.keyboard, keys)
	require.NoError(p.t, err)
}

// syncBuffer may be read while it is written.
type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
