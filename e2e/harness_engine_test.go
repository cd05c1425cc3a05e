package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/ontology"
)

// engineInfo is engine.json.
type engineInfo struct {
	PID      int    `json:"pid"`
	API      string `json:"api"`
	Temporal string `json:"temporal"`
	UI       string `json:"ui"`
	Token    string `json:"token"`
}

// alive reports whether a process runs. One that has ended and was never reaped does not.
func alive(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err == nil {
		tasks, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task") // its files close with its last thread
		return !bytes.Contains(stat, []byte(") Z ")) || len(tasks) > 1
	}
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !bytes.Contains(state, []byte("Z"))
}

// running returns the home's engine, if it has one now.
func (h *home) running() (info engineInfo, ok bool) {
	data, err := os.ReadFile(filepath.Join(h.dir, "engine.json"))
	ok = err == nil && json.Unmarshal(data, &info) == nil && info.PID > 0 && alive(info.PID)
	return info, ok
}

// engine returns the home's engine, which it starts in the background if none runs.
func (h *home) engine() engineInfo {
	h.t.Helper()
	info, ok := h.running()
	if !ok {
		h.ok("runs")
		info, ok = h.running()
		require.True(h.t, ok, "no engine runs after a command that needs one")
	}
	return info
}

// serve runs the engine in the foreground, and returns once it is ready. Its log is the process's stderr.
func (h *home) serve(flags ...string) *process {
	h.t.Helper()
	p := h.spawn(append([]string{"serve"}, flags...)...)
	eventually(h.t, "the engine is ready", func() bool {
		require.False(h.t, p.exited(), "serve ended: %s", p.stderr.String())
		info, ok := h.running()
		return ok && info.PID == p.cmd.Process.Pid
	})
	return p
}

// kill is kill -9 on the engine. The next command, or engine or serve, restarts it.
func (h *home) kill() { h.t.Helper(); h.end(syscall.SIGKILL) }

// terminate sends the engine SIGTERM and waits until it has drained.
func (h *home) terminate() { h.t.Helper(); h.end(syscall.SIGTERM) }

func (h *home) end(signal syscall.Signal) {
	h.t.Helper()
	info, ok := h.running()
	require.True(h.t, ok, "no engine is running")
	require.NoError(h.t, signalPID(info.PID, signal))
	eventually(h.t, "the engine has ended", func() bool { return !alive(info.PID) })
}

// discardEngine kills the engine, if there is one, so that its folder can be removed.
func (h *home) discardEngine() {
	if info, ok := h.running(); ok && signalPID(info.PID, syscall.SIGKILL) == nil {
		eventually(h.t, "the engine has ended", func() bool { return !alive(info.PID) })
	}
}

func signalPID(pid int, signal syscall.Signal) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Signal(signal)
}

// api returns a client of the engine as it runs now, with the home's token.
func (h *home) api() *apiclient.Client {
	h.t.Helper()
	info := h.engine()
	return apiclient.New(info.API, info.Token)
}

// status returns a run's envelope through REST, which costs less than a command.
func (h *home) status(run ontology.RunID) *ontology.Envelope {
	h.t.Helper()
	envelope, err := h.api().Status(h.t.Context(), run)
	require.NoError(h.t, err)
	return envelope
}

// rest makes one request with the home's token, and returns the status and the
// body. The path starts at the root: "/api/runs". An empty body sends none.
// Headers come as name and value, and may replace Authorization.
func (h *home) rest(method, path, body string, headers ...string) (int, string) {
	h.t.Helper()
	info := h.engine()
	request, err := http.NewRequestWithContext(h.t.Context(), method, info.API+path, bytes.NewBufferString(body))
	require.NoError(h.t, err)
	request.Header.Set("Authorization", "Bearer "+info.Token)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host") // net/http sends this one from the field; empty takes the URL's
	response, err := (&http.Client{Timeout: patience}).Do(request)
	require.NoError(h.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(h.t, err)
	return response.StatusCode, string(answer)
}

// temporal dials the embedded Temporal server of the engine as it runs now.
func (h *home) temporal() client.Client {
	h.t.Helper()
	info := h.engine()
	c, err := client.DialContext(h.t.Context(), client.Options{
		HostPort:          info.Temporal,
		Credentials:       client.NewAPIKeyStaticCredentials(info.Token),
		ConnectionOptions: client.ConnectionOptions{TLSDisabled: true},
		Logger:            log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(h.t, err)
	h.t.Cleanup(c.Close)
	return c
}
