package provenance

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Trace is a RunTrace with its calls, by sequence, and its steps, oldest first.
type Trace struct {
	RunTrace
	Steps     []RunTrace `json:"steps"`
	ToolCalls []ToolCall `json:"tool_calls"`
}

// Stamp holds what traces and calls have in common.
type Stamp struct {
	// RunID is the id of the run's RunTrace, not the public run id.
	RunID                string `json:"run_id"`
	Step                 string `json:"step,omitempty"`
	Code                 o.Code `json:"code,omitempty"`
	Timestamp            string `json:"timestamp"`
	DurationMS           int64  `json:"duration_ms"`
	ResultDigest         string `json:"result_digest"`
	ResultCharacterCount int    `json:"result_character_count"`
	ErrorDigest          string `json:"error_digest"`
	ErrorCharacterCount  int    `json:"error_character_count"`
	DecidedBy            string `json:"decided_by,omitempty"`
	TenantRef            string `json:"tenant_ref,omitempty"`
	ActorRef             string `json:"actor_ref,omitempty"`
	CorrelationRef       string `json:"correlation_ref,omitempty"`
}

// RunTrace is a run or a step. Until it ends its Status is running, and most other fields are empty.
type RunTrace struct {
	TraceID       string   `json:"trace_id"`
	Status        o.Status `json:"status"`
	Kind          string   `json:"kind,omitempty"`
	Name          string   `json:"name,omitempty"`
	ExecutionMode o.Mode   `json:"execution_mode"`
	Stamp
	FailedStep         string `json:"failed_step,omitempty"`
	TaskDigest         string `json:"task_digest"`
	TaskCharacterCount int    `json:"task_character_count"`
	ToolCallCount      int    `json:"tool_call_count"`
	o.Usage
	AttributionRef string   `json:"attribution_ref"`
	SkillRef       string   `json:"skill_ref"`
	ServerRef      string   `json:"server_ref"`
	ModelRef       string   `json:"model_ref"`
	ModelClass     string   `json:"model_class"`
	Skills         []string `json:"skills,omitempty"`
	Servers        []string `json:"servers,omitempty"`
	Route          string   `json:"route,omitempty"`
	Process        string   `json:"process,omitempty"`
	PlannedMode    o.Mode   `json:"planned_mode,omitempty"`
	Shape          string   `json:"shape,omitempty"`
	TaskClass      string   `json:"task_class,omitempty"`
	ShapeOrigin    string   `json:"shape_origin,omitempty"`
	Confidence     float64  `json:"confidence,omitempty"`
	PlanningMS     float64  `json:"planning_ms,omitempty"`
	// Reward is that of the trace's OutcomeEvaluation. Rewards is TraceRecord.Rewards.
	Reward      float64            `json:"reward"`
	Rewards     map[string]float64 `json:"rewards,omitempty"`
	IsPermanent bool               `json:"is_permanent,omitempty"`
}

// ToolCall is one call, sent or refused.
type ToolCall struct {
	ID       string       `json:"id"`
	Sequence int          `json:"sequence"`
	Server   string       `json:"server,omitempty"`
	ToolName string       `json:"tool_name"`
	Status   o.CallStatus `json:"status"`
	Stamp
	Place              string `json:"place,omitempty"`
	Sent               bool   `json:"sent"`
	Write              bool   `json:"write"`
	Tier               o.Tier `json:"tier,omitempty"`
	ArgsDigest         string `json:"args_digest"`
	ArgsCharacterCount int    `json:"args_character_count"`
}

// Trace reads a run's or a step's trace, open or closed. It shows what has been
// drained so far, and fails with CodeNotFound when that is nothing.
func (r *Recorder) Trace(ctx context.Context, traceID string) (Trace, error) {
	root, err := r.traceNode(ctx, traceID)
	if err != nil {
		return Trace{}, err
	}
	links, err := r.store.Neighbours(ctx, graph.Walk{IDs: []string{traceID}, Types: []o.Relation{o.HasRun, o.UsedTool}})
	if err != nil {
		return Trace{}, err
	}
	trace := Trace{RunTrace: readTrace(root), Steps: []RunTrace{}, ToolCalls: []ToolCall{}}
	calls := map[string]int{}
	for _, link := range links {
		if link.Edge.Type == o.HasRun {
			trace.Steps = append(trace.Steps, readTrace(link.Node))
			continue
		}
		call := ToolCall{ID: link.Node.ID}
		read(o.JSON(link.Node.Props), &call)
		trace.ToolCalls = append(trace.ToolCalls, call)
		calls[call.Step]++
	}
	trace.ToolCallCount = len(trace.ToolCalls)
	for i, step := range trace.Steps {
		trace.Steps[i].ToolCallCount = calls[step.Step]
	}
	slices.SortFunc(trace.ToolCalls, func(a, b ToolCall) int { return cmp.Compare(a.Sequence, b.Sequence) })
	slices.SortFunc(trace.Steps, func(a, b RunTrace) int {
		return cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), cmp.Compare(a.Step, b.Step))
	})
	return trace, nil
}

func (r *Recorder) traceNode(ctx context.Context, traceID string) (graph.Node, error) {
	nodes, err := r.store.Get(ctx, []string{traceID})
	if err == nil && nodes[traceID].Label != o.LabelTrace {
		err = o.Failf(o.CodeNotFound, "the graph has no trace %s: nothing is recorded yet, or it has expired", traceID)
	}
	return nodes[traceID], err
}

func readTrace(node graph.Node) RunTrace {
	trace := RunTrace{TraceID: node.ID}
	read(o.JSON(node.Props), &trace)
	read([]byte(node.Props.String("rewards_json")), &trace.Rewards)
	trace.Reward = trace.Status.Reward()
	return trace
}

// read leaves out a property of the wrong type. Only an edit of the graph can
// cause one, and Verify reports that.
func read(properties []byte, into any) { _ = json.Unmarshal(properties, into) }
