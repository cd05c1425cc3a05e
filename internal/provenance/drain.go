package provenance

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// batchRecords is the most records in one transaction.
const batchRecords = 1000

// Drain delivers a run's pending records, or every run's when run is empty.
// Drains may overlap, on any worker: each node and reward still comes once.
func (r *Recorder) Drain(ctx context.Context, run o.RunID) error {
	for {
		records, err := r.outbox.Pending(ctx, run, batchRecords)
		if err != nil || len(records) == 0 {
			return err
		}
		b, err := r.build(ctx, records)
		if err != nil {
			return err
		}
		if err := r.store.Commit(ctx, b.core); err != nil {
			return err
		}
		if err := r.enrich(ctx, b.enrichment); err != nil {
			// Only the code: the error may quote a target, which is content.
			r.log.WarnContext(ctx, "provenance was recorded without its links to the catalog", "code", o.CodeOf(err))
		}
		if err := r.outbox.Delivered(ctx, records); err != nil || len(records) < batchRecords {
			return err
		}
	}
}

// enrich adds the edges whose far ends exist, with one read and at most one commit.
func (r *Recorder) enrich(ctx context.Context, edges []graph.Edge) error {
	if len(edges) == 0 {
		return nil
	}
	ends := map[string]bool{}
	for _, edge := range edges {
		ends[edge.To] = true
	}
	found, err := r.store.Get(ctx, slices.Collect(maps.Keys(ends)), graph.NoProperties...)
	if err != nil || len(found) == 0 {
		return err
	}
	edges = slices.DeleteFunc(edges, func(edge graph.Edge) bool { return found[edge.To].ID == "" })
	return r.store.Commit(ctx, graph.Batch{Edges: edges})
}

// batch is what some records add to the graph.
type batch struct {
	core       graph.Batch
	enrichment []graph.Edge
}

// part is one run's share of a batch.
type part struct {
	*run
	records []o.Record
	// closes holds the steps that the records close, and "" if they close the run.
	closes map[string]bool
	// steps are those that earlier batches put in the graph. It is read only for a run that closes.
	steps []string
}

func (r *Recorder) build(ctx context.Context, records []o.Record) (*batch, error) {
	parts, err := r.split(ctx, records)
	if err != nil {
		return nil, err
	}
	if err := r.readSteps(ctx, parts); err != nil {
		return nil, err
	}
	b := &batch{}
	for _, p := range parts {
		sequences, err := r.sequences(ctx, p)
		if err != nil {
			return nil, err
		}
		b.add(p, sequences)
	}
	return b, nil
}

func (r *Recorder) split(ctx context.Context, records []o.Record) ([]*part, error) {
	var parts []*part
	byRun := map[o.RunID]*part{}
	for _, record := range records {
		p := byRun[record.Run]
		if p == nil {
			key, err := r.outbox.Key(ctx, record.Run)
			if err != nil {
				return nil, err
			}
			_, _, by := describe(record)
			p = &part{run: newRun(record.Run, key, by), closes: map[string]bool{}}
			byRun[record.Run], parts = p, append(parts, p)
		}
		p.records = append(p.records, record)
		if record.Trace != nil {
			p.closes[record.Trace.Step] = true
		}
	}
	return parts, nil
}

func describe(record o.Record) (step string, at time.Time, by o.Attribution) {
	if record.Call != nil {
		return record.Call.Step, record.Call.At, record.Call.Attribution
	}
	return record.Trace.Step, record.Trace.At, record.Trace.Attribution
}

// readSteps relies on the outbox's order: whatever came before a run's last
// record is either in this batch or already in the graph.
func (r *Recorder) readSteps(ctx context.Context, parts []*part) error {
	closing := map[string]*part{}
	for _, p := range parts {
		if p.closes[""] {
			closing[p.traceID("")] = p
		}
	}
	if len(closing) == 0 {
		return nil
	}
	links, err := r.store.Neighbours(ctx, graph.Walk{
		IDs: slices.Collect(maps.Keys(closing)), Types: []o.Relation{o.HasRun}, Properties: []string{"step"},
	})
	for _, link := range links {
		p := closing[link.Edge.From]
		p.steps = append(p.steps, link.Node.Props.String("step"))
	}
	return err
}

// sequences returns the calls of each trace that the part closes, by step.
func (r *Recorder) sequences(ctx context.Context, p *part) (map[string][]int, error) {
	asked := p.closes
	if p.closes[""] {
		asked = map[string]bool{"": true}
	}
	sequences := map[string][]int{}
	for step := range asked {
		calls, err := r.outbox.Sequences(ctx, p.id, step)
		if err != nil {
			return nil, err
		}
		for i := range calls {
			if call := &calls[i]; call.Step != "" {
				sequences[call.Step] = append(sequences[call.Step], call.Sequence)
			}
			sequences[""] = append(sequences[""], calls[i].Sequence)
		}
	}
	return sequences, nil
}

func (b *batch) add(p *part, sequences map[string][]int) {
	seen := map[string]bool{}
	for _, record := range p.records {
		own, at, _ := describe(record)
		for _, step := range []string{"", own} {
			if !seen[step] {
				seen[step] = true
				b.open(p, step, at)
			}
		}
		if record.Call != nil {
			b.addCall(p, record.Call)
		} else {
			b.addTrace(p, record.Trace, sequences[own])
		}
	}
}

// open makes sure that a trace exists and, if it is a step's, hangs under the run's.
func (b *batch) open(p *part, step string, at time.Time) {
	if !p.closes[step] {
		b.core.Create = append(b.core.Create, p.openNode(step, at))
	}
	if step != "" {
		p.steps = append(p.steps, step)
		b.link(p.traceID(""), o.HasRun, p.traceID(step))
	}
}

func (b *batch) addCall(p *part, call *o.CallRecord) {
	node := p.callNode(call)
	b.core.Create = append(b.core.Create, node)
	b.link(p.traceID(""), o.UsedTool, node.ID)
	if call.Step != "" {
		b.link(p.traceID(call.Step), o.UsedTool, node.ID)
	}
	b.feed(node, callSamples(call))
	for _, target := range call.Targets {
		b.enrich(node.ID, o.ActedOn, target)
	}
}

func (b *batch) addTrace(p *part, trace *o.TraceRecord, sequences []int) {
	var steps []string
	if trace.Step == "" {
		steps = slices.Compact(slices.Sorted(slices.Values(p.steps)))
	}
	node := p.traceNode(trace, sequences, steps)
	outcome := outcomeNode(node)
	b.core.Put = append(b.core.Put, node)
	b.core.Create = append(b.core.Create, outcome)
	b.link(node.ID, o.ProducedOutcome, outcome.ID)
	b.feed(outcome, traceSamples(trace))
	for _, server := range trace.Servers {
		b.enrich(node.ID, o.ExecutedOn, o.ServerNode(server))
	}
	for _, skill := range trace.Skills {
		b.enrich(node.ID, o.UsesSkill, o.SkillResourceNode(skill))
	}
	if trace.Process != "" {
		b.enrich(node.ID, o.ExecutedProcess, o.ProcessNode(trace.Process))
	}
}

func (b *batch) link(from string, relation o.Relation, to string) {
	b.core.Edges = append(b.core.Edges, graph.Edge{From: from, Type: relation, To: to})
}

func (b *batch) enrich(from string, relation o.Relation, to string) {
	b.enrichment = append(b.enrichment, graph.Edge{From: from, Type: relation, To: to})
}
