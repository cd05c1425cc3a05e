package provenance

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// sample is what one call or outcome tells about one reward key.
type sample struct {
	key        string
	reward     float64
	success    bool
	durationMS int64
	usage      o.Usage
}

// callSamples is empty for a call that was never sent, which says nothing about its tool.
func callSamples(call *o.CallRecord) []sample {
	if !call.Sent {
		return nil
	}
	s := sample{key: "tool:" + call.Tool, durationMS: call.DurationMS}
	if call.Server != "" {
		s.key = "tool:" + call.Server + "/" + call.Tool
	}
	if call.Status == o.CallOK {
		s.reward, s.success = 1, true
	}
	return []sample{s}
}

// traceSamples has a run feed what it resolved to, and a step that ran feed its
// skills. No key is fed twice for one piece of work: a skill's own run speaks
// for its steps, and a tool is fed by its calls.
func traceSamples(trace *o.TraceRecord) []sample {
	rewards := map[string]float64{}
	switch {
	case trace.Step == "":
		if trace.Kind != "tool" && trace.Name != "" {
			rewards[trace.Kind+":"+trace.Name] = trace.Status.Reward()
		}
	case trace.Status == o.Completed, trace.Status == o.Degraded, trace.Status == o.Failed:
		for _, skill := range trace.Skills {
			if trace.Kind != "skill" || skill != trace.Name {
				rewards["skill:"+skill] = trace.Status.Reward()
			}
		}
	}
	maps.Copy(rewards, trace.Rewards)
	var samples []sample
	for key, reward := range rewards {
		samples = append(samples, sample{key, reward, trace.Status == o.Completed, trace.DurationMS, trace.Usage})
	}
	return samples
}

// feed ties samples to the first creation of a node, which makes each count once.
func (b *batch) feed(cause graph.Node, samples []sample) {
	for _, s := range samples {
		id := o.RewardNode(s.key)
		if len(id) > graph.MaxID {
			continue // the store would refuse the batch, and hold up every record behind it
		}
		successes := 0.0
		if s.success {
			successes = 1
		}
		b.core.Updates = append(b.core.Updates, graph.Update{
			ID: id, Label: o.LabelReward, IfCreated: cause.ID,
			Set: graph.Props{"last_used": cause.Props["timestamp"]},
			Changes: []graph.Change{
				graph.Average("reward", o.InitialReward, o.RewardWeight, s.reward),
				graph.Count("use_count", 1),
				graph.Count("success_count", successes),
				graph.Count("duration_ms", float64(s.durationMS)),
				graph.Count("input_tokens", float64(s.usage.InputTokens)),
				graph.Count("output_tokens", float64(s.usage.OutputTokens)),
			},
		})
	}
}

// Rewards returns the moving average of every key given; see ontology.InitialReward. Keys
// are tool:SERVER/TOOL, skill:NAME, workflow:NAME, agent:NAME, and those of TraceRecord.Rewards.
func (r *Recorder) Rewards(ctx context.Context, keys ...string) (map[string]float64, error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = o.RewardNode(key)
	}
	nodes, err := r.store.Get(ctx, ids, "reward")
	if err != nil {
		return nil, err
	}
	rewards := make(map[string]float64, len(keys))
	for i, key := range keys {
		rewards[key] = o.InitialReward
		if node, ok := nodes[ids[i]]; ok {
			rewards[key] = node.Props.Float("reward")
		}
	}
	return rewards, nil
}

// Stat sums up every use of one workflow, skill, tool or other reward key.
type Stat struct {
	// Kind and Name are the two parts of the key.
	Kind           string  `json:"kind"`
	Name           string  `json:"name"`
	Count          int64   `json:"count"`
	Successes      int64   `json:"successes"`
	SuccessRate    float64 `json:"success_rate"`
	MeanDurationMS float64 `json:"mean_duration_ms"`
	// Usage is the total.
	o.Usage
	Reward   float64 `json:"reward"`
	LastUsed string  `json:"last_used"`
}

// Stats lists the keys of some kinds, or of all, in order. It reads counters, so
// its cost does not grow with the number of runs, and retention does not change it.
func (r *Recorder) Stats(ctx context.Context, kinds ...string) ([]Stat, error) {
	stats := []Stat{}
	err := graph.Each(ctx, r.store, graph.Query{Label: o.LabelReward, Limit: batchRecords}, func(page []graph.Node) error {
		for _, node := range page {
			if stat := statOf(node); len(kinds) == 0 || slices.Contains(kinds, stat.Kind) {
				stats = append(stats, stat)
			}
		}
		return nil
	})
	return stats, err
}

func statOf(node graph.Node) Stat {
	kind, name, _ := strings.Cut(strings.TrimPrefix(node.ID, o.RewardNode("")), ":")
	props := node.Props
	count := max(props.Float("use_count"), 1)
	return Stat{
		Kind: kind, Name: name, Count: props.Int("use_count"), Successes: props.Int("success_count"),
		SuccessRate: props.Float("success_count") / count, MeanDurationMS: props.Float("duration_ms") / count,
		Usage:  o.Usage{InputTokens: props.Int("input_tokens"), OutputTokens: props.Int("output_tokens")},
		Reward: props.Float("reward"), LastUsed: props.String("last_used"),
	}
}
