package tools

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

func needProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("counts processes through /proc")
	}
}

func send(t *testing.T, signal, pid string) {
	require.NoError(t, exec.Command("sh", "-c", "kill -"+signal+" "+pid).Run())
}

func TestReconnectsLeaveNoProcessBehind(t *testing.T) {
	needProc(t)
	ledger := toolstest.NewLedger(t)
	c := connect(t, ledger.Wrapped())
	for range 20 {
		_, err := c.try(c.tool("die"), "")
		failed(t, err, ontology.CodeServerUnavailable, true)
	}
	c.call("echo", "")
	assert.Equal(t, 21, ledger.Count("helper"))
	eventually(t, func() bool { return ledger.Alive() == 2 })
	require.NoError(t, c.Close())
	eventually(t, func() bool { return ledger.Alive() == 0 })
}

// actAsWorker holds a wrapped server in the middle of a call, until it is killed.
func actAsWorker(ledger toolstest.Ledger) {
	f, err := NewFleet(map[string]config.Server{"s": ledger.Wrapped()}, nil)
	if err != nil {
		panic(err)
	}
	found, err := f.Resolve(context.Background(), []string{"s/hang"})
	if err == nil {
		_, err = f.Call(context.Background(), Call{Tool: found[0]})
	}
	panic(err)
}

func TestServersDieWithAKilledWorker(t *testing.T) {
	needProc(t)
	ledger := toolstest.NewLedger(t)
	worker := exec.CommandContext(t.Context(), os.Args[0])
	worker.Env = append(os.Environ(), "TOOLS_TEST_WORKER="+string(ledger))
	require.NoError(t, worker.Start())
	eventually(t, func() bool { return ledger.Count("hang") == 1 })
	require.Equal(t, 2, ledger.Alive())
	require.NoError(t, worker.Process.Kill())
	require.Error(t, worker.Wait())
	eventually(t, func() bool { return ledger.Alive() == 0 })
}

func TestAServerThatDiedBeforeTheWriteIsStartedAgain(t *testing.T) {
	ledger := toolstest.NewLedger(t)
	c := connect(t, ledger.Stdio())
	_, err := c.Call(t.Context(), Call{Tool: c.tool("write"), BeforeSend: func(time.Time) error {
		send(t, "KILL", ledger.Events("start")[0])
		<-c.servers["s"].listing.Load().session.closed
		return nil
	}})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2}, []int{ledger.Count("write"), ledger.Count("start")})
}

func TestAServerThatStopsReadingIsReplaced(t *testing.T) {
	needProc(t)
	ledger := toolstest.NewLedger(t)
	settings := ledger.Stdio()
	settings.Timeout = ontology.Duration(200 * time.Millisecond)
	c := connect(t, settings)
	write := c.tool("write")
	send(t, "STOP", ledger.Events("start")[0])
	_, err := c.try(write, `{"more than a pipe holds":"`+strings.Repeat("x", 256<<10)+`"}`)
	failed(t, err, ontology.CodeTimeout, true)
	assert.Same(t, write, c.tool("write"))
	assert.Equal(t, []int{2, 1}, []int{ledger.Count("start"), ledger.Alive()})
}

func TestAServerGetsAMinimalEnvironment(t *testing.T) {
	t.Setenv("WORKER_SECRET", "x")
	settings := toolstest.NewLedger(t).Stdio()
	settings.Command, settings.Env["PATH"] = filepath.Base(settings.Command), filepath.Dir(settings.Command)
	env := connect(t, settings).call("env", "").Text
	assert.NotContains(t, env, "WORKER_SECRET")
	assert.Contains(t, strings.Split(env, "\n"), "PATH="+settings.Env["PATH"])
}

func TestStartFailuresSayWhyAndLogNothingOfIt(t *testing.T) {
	for want, settings := range map[string]config.Server{
		"no-such-command": {Command: "no-such-command"},
		"its cwd":         {Command: "sh", Cwd: filepath.Join(t.TempDir(), "missing")},
		"exit status 7; its stderr ends:\nMARKER": {Command: "sh", Args: []string{"-c", "echo MARKER >&2; exit 7"}},
		"xxMARKER": {Command: "sh", Args: []string{"-c", "head -c 1000000 /dev/zero | tr '\\0' x >&2; echo MARKER >&2"}},
	} {
		var log bytes.Buffer
		f, err := NewFleet(map[string]config.Server{"s": settings}, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
		require.NoError(t, err)
		_, err = f.List(t.Context(), "s")
		message := failed(t, err, ontology.CodeServerRefused, false)
		assert.Contains(t, message, want)
		assert.Less(t, len(message), 3000)
		require.NoError(t, f.Close())
		assert.NotContains(t, log.String(), "MARKER")
	}
}

func TestAnOversizedLineIsAnsweredUnderItsOwnID(t *testing.T) {
	huge := `{"id":9,"text":"` + strings.Repeat("x", maxMessageBytes+200<<10) + `","last":{"id":8}}`
	source := io.MultiReader(
		strings.NewReader(`{"result":`+huge+`,"jsonrpc":"2.0","id":4}`+"\n"),
		strings.NewReader(`{"method":"notifications/message","params":`+huge+"}\nnext"))
	passed, err := io.ReadAll(&lineLimiter{source: bufio.NewReader(source), ended: func() {}})
	require.NoError(t, err)
	assert.Equal(t, `{"jsonrpc":"2.0","id":4,"error":{"code":-32603,"message":"`+tooLarge+`"}}`+"\nnext", string(passed))
}
