package provenance

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// A RunTrace's Order is one of these and its timestamp, so that retention and
// export read a range of the store's index.
const (
	orderOpen = "open "
	orderRun  = "run "
	orderStep = "step "
)

// timestamp has a fixed width, so that text order is time order.
func timestamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000000Z") }

// run makes the nodes of one run.
type run struct {
	id          o.RunID
	key         *seal.Key
	attribution o.Attribution
	// attributionRef stands for the three parts of attribution together.
	attributionRef string
	traceIDs       map[string]string
}

func newRun(id o.RunID, key *seal.Key, by o.Attribution) *run {
	return &run{
		id: id, key: key, attribution: by, traceIDs: map[string]string{},
		attributionRef: key.Ref("attribution", by.Tenant, by.Actor, by.Correlation),
	}
}

func (r *run) traceID(step string) string {
	if r.traceIDs[step] == "" {
		r.traceIDs[step] = TraceID(r.key, r.id, step)
	}
	return r.traceIDs[step]
}

// stamp starts the properties of a trace or a call.
func (r *run) stamp(step string, at time.Time) graph.Props {
	props := make(graph.Props, 26)
	props["run_id"], props["timestamp"] = r.traceID(""), timestamp(at)
	optional(props, "step", step)
	optional(props, "tenant_ref", r.attribution.Tenant)
	optional(props, "actor_ref", r.attribution.Actor)
	optional(props, "correlation_ref", r.attribution.Correlation)
	return props
}

func (r *run) sealed(id string, label o.Label, order string, props graph.Props) graph.Node {
	props["seal"] = sealOf(r.key, id, props)
	return graph.Node{ID: id, Label: label, Props: props, Order: order + props.String("timestamp")}
}

// sealOf covers a node's id and properties. JSON is their canonical form: its
// keys are sorted, and it writes a whole number alike whatever its Go type.
func sealOf(key *seal.Key, id string, props graph.Props) string {
	return key.MAC("provenance", id, string(o.JSON(props)))
}

func (r *run) callNode(call *o.CallRecord) graph.Node {
	props := r.stamp(call.Step, call.At)
	props["sequence"], props["tool_name"], props["status"] = call.Sequence, call.Tool, string(call.Status)
	props["sent"], props["write"], props["duration_ms"] = call.Sent, call.Write, call.DurationMS
	fingerprint(props, "args_digest", "args_character_count", call.Args)
	fingerprint(props, "result_digest", "result_character_count", call.Result)
	fingerprint(props, "error_digest", "error_character_count", call.Error)
	optional(props, "place", call.Place)
	optional(props, "server", call.Server)
	optional(props, "code", string(call.Code))
	optional(props, "tier", string(call.Tier))
	optional(props, "decided_by", call.DecidedBy)
	return r.sealed(callID(r.traceID(""), call.Sequence), o.LabelCall, "", props)
}

func (r *run) traceProps(step string, status o.Status, at time.Time) graph.Props {
	props := r.stamp(step, at)
	props["status"], props["key_id"], props["attribution_ref"] = string(status), r.key.ID, r.attributionRef
	return props
}

// openNode stands for a run or step that has calls in the graph but has not ended.
func (r *run) openNode(step string, at time.Time) graph.Node {
	return r.sealed(r.traceID(step), o.LabelTrace, orderOpen, r.traceProps(step, o.Running, at))
}

// traceNode is a closed trace. It lists its calls and steps, which carry seals
// of their own, so its seal covers them too.
func (r *run) traceNode(trace *o.TraceRecord, sequences []int, steps []string) graph.Node {
	props := r.traceProps(trace.Step, trace.Status, trace.At)
	props["kind"], props["name"], props["execution_mode"] = trace.Kind, trace.Name, string(trace.Mode)
	props["duration_ms"], props["model_class"] = trace.DurationMS, trace.ModelClass
	props["input_tokens"], props["output_tokens"] = trace.Usage.InputTokens, trace.Usage.OutputTokens
	props["tool_call_count"], props["call_sequences"] = len(sequences), formatRanges(sequences)
	props["skill_ref"], props["server_ref"] = r.ref("skill", trace.Skills...), r.ref("server", trace.Servers...)
	props["model_ref"] = r.ref("model", trace.Route)
	fingerprint(props, "task_digest", "task_character_count", trace.Task)
	fingerprint(props, "result_digest", "result_character_count", trace.Result)
	fingerprint(props, "error_digest", "error_character_count", trace.Error)
	optional(props, "code", string(trace.Code))
	optional(props, "failed_step", trace.FailedStep)
	optional(props, "route", trace.Route)
	optional(props, "process", trace.Process)
	optional(props, "decided_by", trace.DecidedBy)
	optionalList(props, "skills", trace.Skills)
	optionalList(props, "servers", trace.Servers)
	optionalList(props, "step_ids", steps)
	if shape := trace.Shape; shape != nil {
		optional(props, "planned_mode", string(shape.ExecutionMode))
		optional(props, "shape", shape.Shape)
		optional(props, "task_class", shape.Class)
		optional(props, "shape_origin", shape.Origin)
		optional(props, "confidence", shape.Confidence)
		optional(props, "planning_ms", shape.PlanningMS)
	}
	if len(trace.Rewards) > 0 {
		props["rewards_json"] = string(o.JSON(trace.Rewards))
	}
	order := orderStep
	if trace.Step == "" {
		order = orderRun
	}
	return r.sealed(r.traceID(trace.Step), o.LabelTrace, order, props)
}

// outcomeNode follows from a closed trace, so it needs no seal of its own.
func outcomeNode(trace graph.Node) graph.Node {
	status := o.Status(trace.Props.String("status"))
	at := trace.Props.String("timestamp")
	return graph.Node{ID: outcomeID(trace.ID), Label: o.LabelOutcome, Order: at, Props: graph.Props{
		"trace_id": trace.ID, "status": string(status), "success": status == o.Completed, "reward": status.Reward(),
		"feedback_digest": cmp.Or(trace.Props.String("error_digest"), trace.Props.String("result_digest")), "timestamp": at,
	}}
}

// ref is empty when there is nothing to refer to.
func (r *run) ref(kind string, names ...string) string {
	if strings.Join(names, "") == "" {
		return ""
	}
	return r.key.Ref(kind, names...)
}

func fingerprint(props graph.Props, digest, count string, value o.Fingerprint) {
	props[digest], props[count] = value.Digest, value.Characters
}

func optional[T string | float64](props graph.Props, name string, value T) {
	var zero T
	if value != zero {
		props[name] = value
	}
}

func optionalList(props graph.Props, name string, values []string) {
	if len(values) > 0 {
		props[name] = values
	}
}
