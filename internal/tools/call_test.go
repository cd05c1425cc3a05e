package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/tools/toolstest"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestValuesSurviveACall(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, _ toolstest.Ledger) {
		c := connect(t, settings)
		result := c.call("echo", "{\n\"id\": 9007199254740993}")
		assert.Equal(t, `{"id":9007199254740993}`, result.Text)
		assert.Equal(t, `{"id":9007199254740993}`, string(result.Structured))

		result, err := c.Call(t.Context(), Call{Tool: c.tool("meta"), IdempotencyKey: "k1"})
		require.NoError(t, err)
		assert.Contains(t, result.Text, `"idempotency_key":"k1"`)

		result = c.call("image", "")
		assert.Equal(t, []Image{{"image/png", toolstest.PNG()}}, result.Images)
		assert.Less(t, len(result.Text), 100)
	})
}

func TestAResultOverTheLimitFailsOnlyItsCall(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, ledger toolstest.Ledger) {
		c := connect(t, settings)
		result := c.call("big", fmt.Sprintf(`{"bytes":%d}`, ontology.MaxValueBytes+1<<20))
		assert.True(t, result.IsError)
		assert.Contains(t, result.Text, "16 MiB")
		assert.Len(t, c.call("big", `{"bytes":200000}`).Text, 200000)
		assert.LessOrEqual(t, ledger.Count("start"), 1)
	})
}

func TestAServerThatDiesMidCallLeavesTheOutcomeUnknown(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, ledger toolstest.Ledger) {
		settings.Timeout = ontology.Duration(time.Hour) // the death itself must be noticed
		c := connect(t, settings)
		_, err := c.try(c.tool("die"), "")
		failed(t, err, ontology.CodeServerUnavailable, true)
		if web := c.servers["s"].web; web != nil { // the next call must not meet a connection that is still going down
			eventually(t, func() bool { return ledger.Count("crashed") == 1 })
			web.close()
			eventually(t, func() bool { _, err := c.Refresh(t.Context(), "s"); return err == nil })
		}
		assert.Equal(t, "{}", c.call("write", "").Text)
		assert.Equal(t, 1, ledger.Count("die"))
	})
}

func TestSilenceMeetsTheDeadline(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, ledger toolstest.Ledger) {
		settings.Timeout = ontology.Duration(200 * time.Millisecond)
		c := connect(t, settings)
		_, err := c.try(c.tool("hang"), "")
		failed(t, err, ontology.CodeTimeout, true)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		c.tool("echo")
		assert.LessOrEqual(t, ledger.Count("hang"), 1)
	})
}

func TestCancellationReachesTheTool(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, ledger toolstest.Ledger) {
		c := connect(t, settings)
		ctx, cancel := context.WithCancel(t.Context())
		tool, ended := c.tool("hang"), make(chan error)
		go func() {
			_, err := c.Call(ctx, Call{Tool: tool})
			ended <- err
		}()
		eventually(t, func() bool { return ledger.Count("hang") == 1 })
		cancel()
		failed(t, <-ended, ontology.CodeCancelled, true)
		eventually(t, func() bool { return ledger.Count("cancelled") == 1 })
	})
}

func TestAChangedToolIsNotCalledUnderItsOldDefinition(t *testing.T) {
	onEachTransport(t, func(t *testing.T, settings config.Server, ledger toolstest.Ledger) {
		c := connect(t, settings)
		echo, write := c.tool("echo"), c.tool("write")
		eventually(t, func() bool { // until the stream of notifications is open
			c.call("change", "")
			return c.tool("echo") != echo
		})
		assert.False(t, c.tool("echo").ReadOnly)
		assert.Same(t, write, c.tool("write"))
		_, err := c.try(echo, "")
		failed(t, err, ontology.CodeServerUnavailable, false)
		assert.Zero(t, ledger.Count("echo"))
	})
}

func TestWritesToAStdioServerTakeTurns(t *testing.T) {
	ledger := toolstest.NewLedger(t)
	c := connect(t, ledger.Stdio())
	var calls sync.WaitGroup
	for range 16 {
		calls.Go(func() { c.call("write", "") })
	}
	calls.Wait()
	assert.Equal(t, 16, ledger.Count("write"))
	assert.Zero(t, ledger.Count("overlap"))
	assert.Equal(t, 1, ledger.Count("start"))

	calls.Go(func() { c.call("hang", "") })
	calls.Go(func() { c.call("hang_read", "") })
	eventually(t, func() bool { return ledger.Count("hang")+ledger.Count("hang_read") == 2 })
	queue, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := c.Call(t.Context(), Call{Tool: c.tool("write"), Queue: queue, BeforeSend: func(time.Time) error {
		return errors.New("BeforeSend ran without a slot")
	}})
	failed(t, err, ontology.CodeTimeout, false)
	ledger.Add("release")
	calls.Wait()
}

func TestMaxConcurrencyBoundsReadsToo(t *testing.T) {
	host := toolstest.NewHost(t)
	settings := host.Settings()
	settings.MaxConcurrency = 2
	c := connect(t, settings)
	var calls sync.WaitGroup
	for range 2 {
		calls.Go(func() { c.call("hang", "") })
	}
	eventually(t, func() bool { return host.Count("hang") == 2 })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := c.Call(ctx, Call{Tool: c.tool("echo")})
	failed(t, err, ontology.CodeTimeout, false)
	host.Add("release")
	calls.Wait()
}

func TestWhatStopsACallBeforeItLeaves(t *testing.T) {
	ledger := toolstest.NewLedger(t)
	c := connect(t, ledger.Stdio())
	write, stale := c.tool("write"), errors.New("stale epoch")
	_, err := c.Call(t.Context(), Call{Tool: write, BeforeSend: func(time.Time) error { return stale }})
	assert.Same(t, stale, err)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = c.Call(ctx, Call{Tool: write, BeforeSend: func(time.Time) error { cancel(); return nil }})
	failed(t, err, ontology.CodeCancelled, false)

	_, err = c.try(write, `[1]`)
	failed(t, err, ontology.CodeBadArguments, false)

	c.call("write", "")
	require.NoError(t, c.Close())
	_, err = c.try(write, "")
	failed(t, err, ontology.CodeServerUnavailable, false)
	assert.Equal(t, 1, ledger.Count("write"))
}

func TestResolve(t *testing.T) {
	a, b := toolstest.NewHost(t), toolstest.NewHost(t)
	f, err := NewFleet(map[string]config.Server{"alpha": a.Settings(), "beta": b.Settings()}, nil)
	require.NoError(t, err)
	defer f.Close()
	found, err := f.Resolve(t.Context(), []string{"beta/search", "alpha/search", "beta/search"})
	require.NoError(t, err)
	require.Len(t, found, 2)
	assert.NotEqual(t, found[0].Digest, found[1].Digest)
	for i, host := range []*toolstest.Host{a, b} {
		result, err := f.Call(t.Context(), Call{Tool: found[i]})
		require.NoError(t, err)
		assert.Equal(t, string(host.Ledger), result.Text)
	}
	all, err := f.Resolve(t.Context(), []string{"alpha/*", "alpha/echo"})
	require.NoError(t, err)
	assert.Len(t, all, len(a.Ledger.Server(nil).ListTools()))
	assert.Equal(t, []int{1, 1}, []int{a.Count("initialize"), a.Count("tools/list")})

	for pattern, want := range map[string]string{"alpha/serch": `"search"?`, "alpah/search": `"alpha"?`, "search": "server/tool"} {
		_, err = f.Resolve(t.Context(), []string{pattern})
		assert.Contains(t, failed(t, err, ontology.CodeToolUnresolved, false), want)
	}
	assert.Equal(t, 2, a.Count("tools/list"))
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for want, settings := range map[string]config.Server{
		"either":    {},
		"http://":   {URL: "localhost:80"},
		"headers.A": {URL: "http://a.example", Headers: map[string]string{"A": "secret\n"}},
		"tls.ca":    {URL: "https://a.example", TLS: config.TLS{CA: "ca.pem"}},
	} {
		_, err := NewFleet(map[string]config.Server{"s": settings}, nil)
		require.ErrorContains(t, err, want)
		assert.True(t, strings.HasPrefix(err.Error(), "mcpServers.s: "))
		assert.NotContains(t, err.Error(), "secret")
	}
}
