package executor

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// trace is what the records of a run and of its steps have in common.
func (r *run) trace(started time.Time, outcome *journal.Outcome) *ontology.TraceRecord {
	trace := &ontology.TraceRecord{
		Kind: r.header.Resolution.Kind, Name: r.header.Resolution.Name, Status: outcome.Status, Mode: r.header.Mode,
		Result: r.key.Fingerprint(ontology.Text(outcome.Output)), At: time.Now().UTC(), DurationMS: time.Since(started).Milliseconds(),
	}
	if outcome.Degraded && outcome.Status == ontology.Completed {
		trace.Status = ontology.Degraded
	}
	if failure := outcome.Failure; failure != nil {
		trace.Code, trace.FailedStep, trace.Error = failure.Code, failure.Step, r.key.Fingerprint(failure.Message)
	}
	if outcome.DecidedBy != "" {
		trace.DecidedBy = r.key.Ref("actor", outcome.DecidedBy)
	}
	if r.Request.Goal != nil {
		trace.ModelClass = r.Request.Goal.ModelClass
	}
	return trace
}

func (r *run) stepTrace(step string, started time.Time, outcome *journal.Outcome) *ontology.TraceRecord {
	trace := r.trace(started, outcome)
	trace.Step = step
	credit(trace, r.root.Bindings[step])
	return trace
}

func (r *run) runTrace(usage ontology.Usage, outcome *journal.Outcome) *ontology.TraceRecord {
	trace, def := r.trace(r.startedAt, outcome), r.root.Definition
	trace.Usage, trace.Task, trace.Process, trace.Shape = usage, r.key.Fingerprint(r.Request.Task), def.Realizes, r.header.Shape
	if len(def.Steps) == 1 {
		credit(trace, r.root.Bindings[def.Steps[0].ID])
	} else if r.header.Mode == ontology.ModeGraph || r.header.Mode == ontology.ModeParallel {
		credit(trace, r.root.Bindings[plan.GoalStep])
	}
	return trace
}

// credit names in a trace what its step was bound to.
func credit(trace *ontology.TraceRecord, binding plan.Binding) {
	trace.Skills, trace.Route = binding.Skills, binding.Model
	for _, tool := range append([]string{binding.Tool}, binding.Tools...) {
		if server, _, ok := strings.Cut(tool, "/"); ok && !slices.Contains(trace.Servers, server) {
			trace.Servers = append(trace.Servers, server)
		}
	}
}
