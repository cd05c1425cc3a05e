package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// listening returns the addresses at which a process accepts connections, as the kernel writes them.
func listening(t *testing.T, pid int) (addresses []string) {
	t.Helper()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	own := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have closed since
		own[target] = true
	}
	const listen, acceptsConnections = "0A", "00010000"
	for _, table := range []string{"tcp", "tcp6", "unix"} {
		rows, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // a kernel may lack IPv6
		for row := range strings.Lines(string(rows)) {
			f := strings.Fields(row)
			if table == "unix" && f[3] == acceptsConnections && own["socket:["+f[6]+"]"] {
				addresses = append(addresses, row)
			} else if table != "unix" && f[3] == listen && own["socket:["+f[9]+"]"] {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

func kernelLoopback(t *testing.T, address string) string {
	t.Helper()
	port, err := strconv.Atoi(address[strings.LastIndexByte(address, ':')+1:])
	require.NoError(t, err)
	return fmt.Sprintf("0100007F:%04X", port)
}

func TestEveryListenerNeedsACredential(t *testing.T) {
	t.Parallel()
	h := shared(t)
	info := h.engine()
	require.Equal(t, info.API+"/temporal/", info.UI)
	const namespace = "/temporal/api/v1/namespaces/default"
	status, body := h.rest(http.MethodGet, namespace, "")
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, `"2592000s"`, "30 days of history")

	assert.ElementsMatch(t, []string{kernelLoopback(t, info.API), kernelLoopback(t, info.Temporal)}, listening(t, info.PID))
	for _, path := range []string{"/api/runs", "/temporal/", namespace} {
		status, _ = h.rest(http.MethodGet, path, "", "Authorization", "")
		assert.Equal(t, http.StatusUnauthorized, status, path)
	}
	for _, credentials := range []client.Credentials{nil, client.NewAPIKeyStaticCredentials("not-the-token")} {
		temporal, err := client.NewLazyClient(client.Options{
			HostPort: info.Temporal, Credentials: credentials, ConnectionOptions: client.ConnectionOptions{TLSDisabled: true},
			Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		})
		require.NoError(t, err)
		_, err = temporal.DescribeWorkflowExecution(t.Context(), "any", "")
		assert.ErrorAs(t, err, new(*serviceerror.PermissionDenied))
		temporal.Close()
	}
}

// BenchmarkEngineStart times a command that has to start the engine, and reports the idle engine's memory.
func BenchmarkEngineStart(b *testing.B) {
	for _, kind := range []string{"new", "used"} {
		b.Run(kind, func(b *testing.B) {
			h := newHome(b, "")
			h.run(oneStep)
			for b.Loop() {
				b.StopTimer()
				if h.ok("stop"); kind == "new" {
					h = newHome(b, "")
				}
				b.StartTimer()
				h.ok("runs")
			}
			b.ReportMetric(memoryMB(b, h.engine().PID, "VmRSS"), "MB-resident")
		})
	}
}

// memoryMB reads one of a process's memory figures.
func memoryMB(b testing.TB, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kilobytes / 1000
}
