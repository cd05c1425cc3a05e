package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Each order is read, charged and read again, over two steps.
const (
	orderWorkflow = `
name: %s
inputs: {first: {type: string}, second: {type: string}}
steps:
  - {id: charge, task: "{{ inputs.first }}", tools: [rig/lookup, rig/charge]}
  - {id: confirm, task: "{{ inputs.second }}", tools: [rig/lookup], depends_on: [charge]}
`
	callsPerOrder = 3
)

func orderRequest(workflow, order string, delayMS int) ontology.RunRequest {
	lookup := rig.Calling("lookup", `{"key": "k"}`)
	lookup.DelayMS = delayMS
	charge := rig.Calling("charge", fmt.Sprintf(`{"order": %q, "delay_ms": %d}`, order, 4*delayMS))
	return ontology.RunRequest{Workflow: workflow, Key: order, Inputs: map[string]json.RawMessage{
		"first":  ontology.JSON(rig.Script{Turns: []rig.Turn{lookup, charge}}.Token()),
		"second": ontology.JSON(rig.Script{Turns: []rig.Turn{lookup}}.Token()),
	}}
}

// load starts orders one after another, through outages, and remembers their runs.
type load struct {
	c    *cluster
	stop func()
	runs map[string]ontology.RunID // by order; read it after stop
}

func (c *cluster) load(prefix string) *load {
	l, api := &load{c: c, runs: map[string]ontology.RunID{}}, c.api()
	var enough atomic.Bool
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for n := 0; !enough.Load(); n++ {
			order := fmt.Sprintf("%s-%d.", prefix, n)
			for c.t.Context().Err() == nil { // the key makes a repeat harmless
				ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
				envelope, err := api.Start(ctx, orderRequest(c.name, order, 250))
				cancel()
				time.Sleep(250 * time.Millisecond)
				if err == nil {
					l.runs[order] = envelope.RunID
					break
				}
			}
		}
	})
	l.stop = func() { enough.Store(true); feeding.Wait() }
	c.t.Cleanup(l.stop)
	return l
}

// progress waits for some more charges, so that the next fault meets runs under way.
func (l *load) progress() {
	before := l.c.rig.Counts().ByTool["charge"]
	eventually(l.c.t, "orders are being charged", func() bool { return l.c.rig.Counts().ByTool["charge"] >= before+4 })
}

// settle ends the load and checks each run from outside. It answers an unknown
// outcome as an operator would, by asking the tool server, and counts those.
func (l *load) settle() (unknown int) {
	l.stop()
	c, api := l.c, l.c.api()
	var traces []string
	for order, run := range l.runs {
		var envelope *ontology.Envelope
		eventually(c.t, "the run of "+order+" has ended", func() bool {
			envelope = c.status(run)
			if request := envelope.ApprovalRequest; envelope.Status == ontology.Waiting {
				require.Equal(c.t, ontology.RequestUnknown, request.Kind)
				decision := ontology.Decision{Verdict: ontology.VerdictAgain}
				if len(c.calls("charge", order)) > 0 {
					decision.Verdict = ontology.VerdictDone
				}
				if _, err := api.Decide(c.t.Context(), request.ApprovalID, decision); err == nil {
					unknown++
				}
			}
			return envelope.Status.Settled()
		})
		require.Equal(c.t, ontology.Completed, envelope.Status, "%s: %+v", order, envelope.Error)
		assert.Len(c.t, c.calls("charge", order), 1, "charges of %s", order)
		traces = append(traces, envelope.TraceID)
	}
	want := callsPerOrder * len(traces)
	eventually(c.t, "the graph has every call", func() bool { return recordedCalls(c.t, traces...) >= want })
	for _, run := range l.runs {
		var seals provenance.Verification
		eventually(c.t, "the graph has the end of "+string(run), func() bool {
			return api.Get(c.t.Context(), apiclient.Path("runs", run, "verify"), nil, &seals) == nil && seals.Closed
		})
		assert.True(c.t, seals.OK && seals.ToolCalls == callsPerOrder, "%+v", seals)
	}
	assert.Equal(c.t, want, recordedCalls(c.t, traces...))
	c.t.Logf("%d runs, %d unknown outcomes", len(l.runs), unknown)
	return unknown
}

func (c *cluster) readiness() int {
	status, _ := c.rest(http.MethodGet, "/readyz", "")
	return status
}

// TestCluster runs one engine and three workers on the real services.
func TestCluster(t *testing.T) {
	root := newCluster(t, `
policy: [{tools: rig/charge, tier: auto}]
mcpServers: {rig: {url: '$RIG/mcp', timeout: 10s}}`)
	root.serve()
	workers := []*process{root.worker(), root.worker(), root.worker()}
	root.define(fmt.Sprintf(orderWorkflow, root.name))
	step := func(name string, test func(t *testing.T, c *cluster)) {
		t.Run(name, func(t *testing.T) {
			c := *root
			c.home = root.in(t)
			test(t, &c)
		})
	}

	step("a rolling restart leaves no unknown outcome", func(t *testing.T, c *cluster) {
		orders := c.load("rolling")
		for i, worker := range workers {
			orders.progress()
			worker.signal(syscall.SIGTERM)
			assert.Zero(t, worker.wait().code)
			workers[i] = root.worker()
		}
		assert.Zero(t, orders.settle())
	})

	step("a run finishes while Neo4j is down", func(t *testing.T, c *cluster) {
		started, err := c.api().Start(t.Context(), orderRequest(c.name, "graphless", 500))
		require.NoError(t, err)
		c.neo4j.Stop()
		assert.Equal(t, ontology.Completed, c.wait(started.RunID).Status)
		assert.Less(t, recordedCalls(t, started.TraceID), callsPerOrder)
		assert.Equal(t, http.StatusServiceUnavailable, c.readiness())
		assert.Regexp(t, `(?s)✓ store journal.*✗ store graph.*✓ store temporal`, c.expect(1, "doctor").stdout)
		require.NoError(t, c.neo4j.Start())
		eventually(t, "its provenance has arrived", func() bool { return recordedCalls(t, started.TraceID) == callsPerOrder })
		eventually(t, "the engine is ready", func() bool { return c.readiness() == http.StatusOK })
	})

	step("kills, a freeze and outages repeat no write and lose no run", func(t *testing.T, c *cluster) {
		orders, random := c.load("chaos"), rand.New(rand.NewPCG(8, 8))
		frozen := c.worker()
		orders.progress()
		frozen.signal(syscall.SIGSTOP) // for longer than a heartbeat's time-out, so that it wakes with stale attempts
		time.AfterFunc(12*time.Second, func() { _ = frozen.cmd.Process.Signal(syscall.SIGCONT) })
		for _, store := range []*toxiproxy.Proxy{c.neo4j, c.postgres, c.frontend} {
			for range 2 {
				orders.progress()
				victim := random.IntN(len(workers))
				workers[victim].signal(syscall.SIGKILL)
				workers[victim] = root.worker()
			}
			orders.progress()
			store.Stop()
			eventually(t, "readiness shows the outage", func() bool { return c.readiness() == http.StatusServiceUnavailable })
			time.Sleep(2 * time.Second) // the outage's length
			require.NoError(t, store.Start())
		}
		orders.progress()
		orders.settle()
	})

	step("a worker with another journal or key is refused", func(t *testing.T, c *cluster) {
		other := seal.GenerateKey()
		for want, env := range map[string][]string{
			"another journal":        {"JOURNAL=" + newDatabase(t).String()},
			"another deployment key": {"FIRST_KEY=" + other, "SECOND_KEY=" + other},
			"must list a key":        {"FIRST_KEY=" + other},
		} {
			assert.Contains(t, c.with(env...).refused("worker").Message, want)
		}
		orders := c.load("after-refusals")
		orders.progress()
		orders.settle()
	})
}

func TestClusterKeysRotateUnderAWaitingRun(t *testing.T) {
	c, next := newCluster(t, ""), seal.GenerateKey()
	waiting := c.run(gateThenStep)

	c.with("SECOND_KEY=" + next).worker()
	c.ok("stop")
	assert.Contains(t, c.with("FIRST_KEY="+next, "SECOND_KEY="+next).refused("worker").Message, "deployment key")
	c.with("FIRST_KEY=" + next).finishGate(waiting)
}

// BenchmarkWorkers runs steps whose model takes 400 ms, with four requests in
// flight from each worker. One worker can do 10 steps a second at most.
func BenchmarkWorkers(b *testing.B) {
	const runs, width = 4, 30
	c := newCluster(b, "models: {default: {base_url: '$RIG/v1', max_concurrency: 4}}")
	c.serve()
	definition := "name: " + c.name + "\nsteps:\n"
	for i := range width {
		definition += fmt.Sprintf("  - {id: s%d, task: %s}\n", i, rig.Token(rig.Turn{Text: "done", DelayMS: 400}))
	}
	c.define(definition)
	running := 1 // serve has one
	for _, count := range []int{1, 2, 4} {
		for ; running < count; running++ {
			c.worker()
		}
		b.Run(fmt.Sprintf("workers=%d", count), func(b *testing.B) {
			h := c.in(b)
			for b.Loop() {
				var started []ontology.RunID
				for range runs {
					envelope, err := h.api().Start(b.Context(), ontology.RunRequest{Workflow: c.name})
					require.NoError(b, err)
					started = append(started, envelope.RunID)
				}
				for _, run := range started {
					require.Equal(b, ontology.Completed, h.wait(run).Status)
				}
			}
			b.ReportMetric(float64(b.N*runs*width)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
