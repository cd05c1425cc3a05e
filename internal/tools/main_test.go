package tools

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestMain(m *testing.M) {
	toolstest.ServeIfChild()
	if ledger := os.Getenv("TOOLS_TEST_WORKER"); ledger != "" {
		actAsWorker(toolstest.Ledger(ledger))
	}
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") != "" {
		actAsConformanceClient(os.Args[len(os.Args)-1])
	}
	goleak.VerifyTestMain(m)
}

// client is a fleet with one server, "s".
type client struct {
	*Fleet
	t testing.TB
}

func connect(t testing.TB, settings config.Server) client {
	t.Helper()
	f, err := NewFleet(map[string]config.Server{"s": settings}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return client{f, t}
}

func (c client) tool(name string) *Tool {
	c.t.Helper()
	found, err := c.Resolve(c.t.Context(), []string{"s/" + name})
	require.NoError(c.t, err)
	return found[0]
}

func (c client) try(tool *Tool, args string) (Result, error) {
	return c.Call(c.t.Context(), Call{Tool: tool, Arguments: json.RawMessage(args)})
}

func (c client) call(name, args string) Result {
	c.t.Helper()
	result, err := c.try(c.tool(name), args)
	require.NoError(c.t, err)
	return result
}

// failed checks an error's code, and that exactly the outages are transient. It returns the message.
func failed(t testing.TB, err error, code ontology.Code, sent bool) string {
	t.Helper()
	var failure *Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, code, ontology.CodeOf(err), failure.Message)
	require.Equal(t, sent, failure.Sent, "Sent, of: %s", failure.Message)
	require.Equal(t, code == ontology.CodeServerUnavailable, failure.Transient)
	return failure.Message
}

func eventually(t testing.TB, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 5*time.Millisecond)
}

func statelessHost(t testing.TB) *toolstest.Host {
	host := toolstest.NewHost(t)
	host.Stateless = true
	return host
}

// onEachTransport runs a test of a promise that every transport keeps.
func onEachTransport(t *testing.T, test func(*testing.T, config.Server, toolstest.Ledger)) {
	for _, kind := range []string{"stdio", "http", "stateless", "sse"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "stdio" {
				ledger := toolstest.NewLedger(t)
				test(t, ledger.Stdio(), ledger)
				return
			}
			host := toolstest.NewHost(t)
			host.Stateless = kind == "stateless"
			settings := host.Settings()
			if kind == "sse" {
				settings.URL = host.URL + "/sse" // with no type, so that the fallback finds it
			}
			test(t, settings, host.Ledger)
		})
	}
}
