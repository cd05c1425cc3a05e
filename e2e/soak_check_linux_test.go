package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// check holds the promises against what the rig saw and what is stored.
func (s *soak) check() {
	t, envelopes := s.t, map[*soakJob]*ontology.Envelope{}
	require.NotEmpty(t, s.jobs)
	for _, job := range s.jobs {
		eventually(t, job.name+" has ended", func() bool {
			envelopes[job] = s.status(job.run)
			return envelopes[job].Status.Settled()
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	log, written := s.rig.Log(), map[string]int{}
	for _, call := range log.Tools {
		if label := labelOf(call.Args); label != "" {
			written[label]++
			assert.Equal(t, 1, written[label], "%s was written again", label)
			assert.True(t, call.Name != "charge" || s.approved[string(call.Args)], "%s ran without approval", call.Args)
		}
	}
	reached := map[string]int{}
	for _, request := range log.Model {
		assert.GreaterOrEqual(t, request.Turn, reached[request.Token], "a step went back to an earlier turn")
		reached[request.Token] = request.Turn
	}
	for job, envelope := range envelopes {
		s.checkJob(job, envelope, written)
	}
	for _, p := range s.logs {
		assert.False(t, strings.Contains(p.stderr.String(), soakMarker), "a log holds content")
	}
	requireNotStored(t, s.dir, soakMarker)
	t.Logf("%d kills, %d runs, %d writes, %d answers about unknown outcomes", *soakKills, len(s.jobs), len(written), s.unknown)
}

func (s *soak) checkJob(job *soakJob, envelope *ontology.Envelope, written map[string]int) {
	t := s.t
	var trace provenance.Trace
	var seals provenance.Verification
	require.NoError(t, s.api().Get(t.Context(), apiclient.Path("runs", job.run, "trace"), nil, &trace))
	require.NoError(t, s.api().Get(t.Context(), apiclient.Path("runs", job.run, "verify"), nil, &seals))
	assert.True(t, seals.OK && seals.Closed, "%s: %+v", job.name, seals)
	happened, recorded := 0, 0
	for _, label := range job.writes {
		happened += written[label]
	}
	for _, call := range trace.ToolCalls {
		if call.Write && call.Sent {
			recorded++
		}
	}
	assert.GreaterOrEqual(t, recorded, happened, "%s made a write that the graph lacks", job.name)
	if job.cancel && envelope.Status == ontology.Cancelled {
		return
	}
	if assert.Equal(t, ontology.Completed, envelope.Status, "%s: %+v", job.name, envelope.Error) {
		assert.Equal(t, len(job.writes), happened, "the writes of %s", job.name)
		assert.Len(t, trace.ToolCalls, job.calls, "the calls of %s", job.name)
	}
}

// footprint is what an engine holds on to.
type footprint struct{ goroutines, files, children, heapMB int }

func (h *home) footprint() (f footprint) {
	proc := fmt.Sprintf("/proc/%d/", h.engine().PID)
	files, err := os.ReadDir(proc + "fd")
	require.NoError(h.t, err)
	lists, err := filepath.Glob(proc + "task/*/children")
	require.NoError(h.t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		f.children += len(strings.Fields(string(children)))
	}
	_, metrics := h.rest("GET", "/metrics", "")
	gauge := func(name string) int {
		found := regexp.MustCompile(`(?m)^tidemark_` + name + ` (\S+)`).FindStringSubmatch(metrics)
		require.NotNil(h.t, found, name)
		value, err := strconv.ParseFloat(found[1], 64)
		require.NoError(h.t, err)
		return int(value)
	}
	f.files, f.goroutines, f.heapMB = len(files), gauge("go_goroutines"), gauge("go_gc_heap_live_bytes")>>20
	return f
}

func TestSoakLeavesNothingBehind(t *testing.T) {
	h := newHome(t, "mcpServers: {rig: {url: '$RIG/mcp'}, files: {command: '$TIDEMARK', args: [files, '$WORK']}}", rig.Options{})
	h.define(fmt.Sprintf(`
name: busy
steps:
  - {id: think, task: "%s", tools: [rig/lookup]}
  - {id: list, tool: files/list_directory, args: {path: .}, for_each: "[1, 2]"}
  - {id: fail, tool: rig/broken, on_failure: continue}
`, lookingUp("busy", 2, 0, "ok")))
	runs := 25 * *soakKills
	work := func() footprint {
		for range runs {
			_, answer := h.rest("POST", "/api/runs", `{"workflow": "busy", "wait_seconds": 60}`)
			require.Equal(t, ontology.Completed, decode[ontology.Envelope](t, answer).Status, answer)
		}
		return h.footprint()
	}
	before, after := work(), work()
	t.Logf("after %d runs: %+v; after %d: %+v", runs, before, 2*runs, after)
	eventually(t, "the engine holds no more than before", func() bool {
		now := h.footprint()
		return now.goroutines < before.goroutines+50 && now.files < before.files+20 && now.children <= before.children
	})
	assert.Less(t, after.heapMB, before.heapMB+48)
}
