package provenance

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/seal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Verification is the result of checking a trace's seals.
type Verification struct {
	TraceID string `json:"trace_id"`
	// OK is true when there is no problem.
	OK bool `json:"ok"`
	// Closed is false while the run goes on. Until then, a dropped call or step may go unnoticed.
	Closed    bool      `json:"closed"`
	Steps     int       `json:"steps"`
	ToolCalls int       `json:"tool_calls"`
	Problems  []Problem `json:"problems"`
}

// Problem is one difference between the graph and what was recorded.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Node is the id of the node at fault or, for a dropped step, of its run's trace.
	Node    string `json:"node"`
	Message string `json:"message"`
}

// ProblemKind is what happened to a node.
type ProblemKind string

// The kinds of problem.
const (
	Edited  ProblemKind = "edited"
	Dropped ProblemKind = "dropped"
	Added   ProblemKind = "added"
)

func (p Problem) String() string { return p.Message }

// Verify checks a trace, its outcome, its calls and its steps against their seals.
// It needs only the graph and the key that sealed them.
func (r *Recorder) Verify(ctx context.Context, traceID string) (Verification, error) {
	root, err := r.traceNode(ctx, traceID)
	if err != nil {
		return Verification{}, err
	}
	key, err := r.keys.Find(root.Props.String("key_id"))
	if err != nil {
		return Verification{}, o.Failf(o.CodeConflict, "cannot verify %s: %v", traceID, err)
	}
	v := &verifier{key: key, children: map[parent][]graph.Node{}, problems: map[Problem]bool{}}
	if err := v.load(ctx, r.store, traceID); err != nil {
		return Verification{}, err
	}
	steps := v.children[parent{traceID, o.HasRun}]
	stepIDs := slices.DeleteFunc(graph.IDs(steps), func(id string) bool { return id == traceID })
	if err := v.load(ctx, r.store, stepIDs...); err != nil {
		return Verification{}, err
	}
	if v.intact(root) {
		v.check(root)
	} else {
		v.report(Edited, root.ID, "the trace")
	}
	problems := slices.AppendSeq([]Problem{}, maps.Keys(v.problems))
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Message, b.Message)) })
	return Verification{
		TraceID: traceID, OK: len(problems) == 0, Closed: closed(root), Problems: problems,
		Steps: len(steps), ToolCalls: len(v.children[parent{traceID, o.UsedTool}]),
	}, nil
}

func closed(trace graph.Node) bool { return trace.Props.String("status") != string(o.Running) }

// parent is a trace and one type of its edges.
type parent struct {
	id       string
	relation o.Relation
}

type verifier struct {
	key      *seal.Key
	children map[parent][]graph.Node
	// problems is a set, because a call is reached from both its step and its run.
	problems map[Problem]bool
}

// ownEdges lead from a trace to the nodes that belong to it.
var ownEdges = []o.Relation{o.HasRun, o.UsedTool, o.ProducedOutcome}

func (v *verifier) load(ctx context.Context, store graph.Store, traceIDs ...string) error {
	links, err := store.Neighbours(ctx, graph.Walk{IDs: traceIDs, Types: ownEdges})
	for _, link := range links {
		from := parent{link.Edge.From, link.Edge.Type}
		v.children[from] = append(v.children[from], link.Node)
	}
	return err
}

func (v *verifier) report(kind ProblemKind, id, what string) {
	v.problems[Problem{Kind: kind, Node: id, Message: what + " was " + string(kind)}] = true
}

func (v *verifier) intact(node graph.Node) bool {
	props := maps.Clone(node.Props)
	delete(props, "seal")
	delete(props, permanent)
	return hmac.Equal([]byte(node.Props.String("seal")), []byte(sealOf(v.key, node.ID, props)))
}

// check compares what hangs under an intact trace with what the trace lists.
func (v *verifier) check(trace graph.Node) {
	v.checkOutcome(trace)
	v.checkCalls(trace)
	listed := map[string]bool{}
	for _, step := range trace.Props.Strings("step_ids") {
		listed[step] = true
	}
	for _, node := range v.children[parent{trace.ID, o.HasRun}] {
		step := node.Props.String("step")
		if v.admit(trace, node, o.LabelTrace, listed[step], fmt.Sprintf("step %q", step)) {
			v.check(node)
		}
		delete(listed, step)
	}
	for step := range listed {
		v.report(Dropped, trace.ID, fmt.Sprintf("step %q", step))
	}
}

func (v *verifier) checkCalls(trace graph.Node) {
	listed := map[string]int{}
	for _, sequence := range parseRanges(trace.Props.String("call_sequences")) {
		listed[callID(trace.Props.String("run_id"), sequence)] = sequence
	}
	seen := map[string]bool{}
	for _, node := range v.children[parent{trace.ID, o.UsedTool}] {
		sequence, isListed := listed[node.ID]
		what := "a call"
		if isListed {
			what = fmt.Sprint("call ", sequence)
		}
		if seen[node.ID] {
			v.report(Added, node.ID, "a second edge to "+what)
		}
		seen[node.ID] = true
		v.admit(trace, node, o.LabelCall, isListed, what)
	}
	for id, sequence := range listed {
		if !seen[id] {
			v.report(Dropped, id, fmt.Sprint("call ", sequence))
		}
	}
}

// admit reports whether a node is an intact call or step of the trace. One that
// is not listed may still be: a result can arrive after its step has settled.
func (v *verifier) admit(trace, node graph.Node, label o.Label, listed bool, what string) bool {
	step := trace.Props.String("step")
	belongs := node.Label == label && node.Props.String("run_id") == trace.Props.String("run_id") && node.ID != trace.ID
	if step != "" {
		belongs = belongs && label == o.LabelCall && node.Props.String("step") == step
	}
	switch intact := v.intact(node); {
	case intact && belongs:
		return true
	case !intact && (listed || belongs && !closed(trace)):
		v.report(Edited, node.ID, what)
	default:
		v.report(Added, node.ID, what)
	}
	return false
}

func (v *verifier) checkOutcome(trace graph.Node) {
	want := outcomeNode(trace)
	found := false
	for _, node := range v.children[parent{trace.ID, o.ProducedOutcome}] {
		if node.ID != want.ID {
			v.report(Added, node.ID, "an outcome")
			continue
		}
		// An open trace may have closed since it was read.
		if found = true; closed(trace) && !bytes.Equal(o.JSON(node.Props), o.JSON(want.Props)) {
			v.report(Edited, node.ID, "the outcome")
		}
	}
	if !found && closed(trace) {
		v.report(Dropped, want.ID, "the outcome")
	}
}
