package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

// backlog is a definition of independent steps whose model never answers.
func backlog(steps int) string {
	definition, stuck := "name: backlog\nsteps:\n", rig.Token(rig.Turn{DelayMS: int(time.Hour.Milliseconds())})
	for i := range steps {
		definition += fmt.Sprintf("  - {id: s%d, task: %q}\n", i, stuck)
	}
	return definition
}

func TestBackgroundStepsCannotFillAWorkerOrAModel(t *testing.T) {
	t.Parallel()
	// Background work may hold all four of its slots in the worker, and two of the model's three.
	h := newHome(t, "worker: {max_steps: 4}\nmodels: {default: {base_url: '$RIG/v1', max_concurrency: 3, send_priority: true}}")
	crowd := h.start(backlog(12), "--priority", "background")
	eventually(t, "the background steps fill their slots", func() bool {
		running := slices.DeleteFunc(h.status(crowd).Steps, func(step ontology.StepState) bool { return step.Status != ontology.Running })
		return len(running) == 4 && h.rig.Counts().Model == 2
	})

	for _, priority := range []string{"interactive", "orchestration"} {
		envelope := h.envelope("ask", lookingUp(priority, 1, 0, "served"), "--allow", "rig/lookup", "--priority", priority)
		assert.Equal(t, "served", envelope.Output)
		assert.Equal(t, ontology.Completed, cliJSON[provenance.Trace](h, "trace", string(envelope.RunID)).Status)
		assert.NotEmpty(t, h.closedHistory(string(envelope.RunID)).Events, "its bookkeeping gets a slot too")
	}
	var sent []string
	for _, request := range h.rig.Log().Model {
		sent = append(sent, string(request.Priority))
	}
	assert.Equal(t, "3 3 0 0 1 1", strings.Join(sent, " "))

	h.cli("cancel", string(crowd))
	keys := map[int32]int{}
	for _, event := range h.closedHistory(string(crowd)).Events {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled.GetActivityType().GetName() == ontology.ActivityRunAgent {
			keys[scheduled.GetPriority().GetPriorityKey()]++
		}
	}
	assert.Equal(t, map[int32]int{5: 12}, keys)
}

// BenchmarkInteractiveBehindBackgroundSteps measures from a REST request to its
// arrival at the model, while 2,000 background steps wait for that model.
func BenchmarkInteractiveBehindBackgroundSteps(b *testing.B) {
	h := newHome(b, "models: {default: {base_url: '$RIG/v1', max_concurrency: 8}}")
	crowds := []ontology.RunID{h.start(backlog(1000), "--priority", "background"), h.start(backlog(1000), "--priority", "background")}
	eventually(b, "the worker holds all the background steps that it may", func() bool {
		steps := slices.Concat(h.status(crowds[0]).Steps, h.status(crowds[1]).Steps)
		return len(slices.DeleteFunc(steps, func(step ontology.StepState) bool { return step.Status != ontology.Running })) >= 1000
	})
	var waits []int64
	for b.Loop() {
		h.rig.Reset()
		began := time.Now().UnixMilli()
		status, answer := h.rest(http.MethodPost, "/api/graph/orchestrate", `{"task": "Hello", "priority": "interactive"}`)
		require.Equal(b, http.StatusOK, status, answer)
		requests := h.rig.Log().Model
		waits = append(waits, requests[slices.IndexFunc(requests, func(request rig.ModelEntry) bool { return request.Token == "" })].AtMS-began)
	}
	slices.Sort(waits)
	b.ReportMetric(float64(waits[len(waits)/2]), "median-ms")
	b.ReportMetric(float64(waits[len(waits)*95/100]), "p95-ms")
	b.ReportMetric(float64(waits[len(waits)-1]), "worst-ms")
}
