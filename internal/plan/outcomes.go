package plan

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// pickBonus is the head start of the planner's own pick.
	pickBonus = 0.15
	// ailing is the reward below which a pick counts as failing: two failures from the start, or four after a perfect record.
	ailing = 0.25
	// deliveryLag is longer than an outcome takes to reach the graph.
	deliveryLag = 10 * time.Second
)

// dimension is one thing that is chosen for a goal.
type dimension struct {
	name    string
	options []string
	// exploreEvery is how many choices make one that is not the best. The periods differ, so that trials seldom coincide.
	exploreEvery int
	// loyal keeps the planner's pick, with no trials, for as long as it is not ailing.
	loyal bool
}

// Options of reasoning and sampling.
const (
	reasoningOff    = "off"
	reasoningOn     = "on"
	samplingRoute   = "route"
	samplingPrecise = "precise"
	samplingVaried  = "varied"
)

var (
	// A shape changes what a run costs and does, so a healthy goal never gets another.
	byShape     = dimension{"shape", []string{ontology.ShapeLean, ontology.ShapeFull}, 8, true}
	byReasoning = dimension{"reasoning", []string{reasoningOff, reasoningOn}, 17, false}
	bySampling  = dimension{"sampling", []string{samplingRoute, samplingPrecise, samplingVaried}, 19, false}
)

// key is the reward key of an option within a pool of like goals.
func (d *dimension) key(pool, option string) string { return d.name + ":" + pool + ":" + option }

// OutcomeRouter chooses among options by their rewards. It mirrors the graph's
// averages in memory, so that a choice does no I/O. It is safe for concurrent use.
type OutcomeRouter struct {
	mu      sync.Mutex
	rewards map[string]estimate
	// choices counts, under its pick's key, how often each choice was open.
	choices map[string]int
}

type estimate struct {
	reward float64
	// observed is when this process last fed the key.
	observed time.Time
}

func newOutcomeRouter() *OutcomeRouter {
	return &OutcomeRouter{rewards: map[string]estimate{}, choices: map[string]int{}}
}

func (r *OutcomeRouter) reward(key string) float64 {
	if known, ok := r.rewards[key]; ok {
		return known.reward
	}
	return ontology.InitialReward
}

// choose returns the option with the highest reward, counting the pick's bonus, or now and then another.
func (r *OutcomeRouter) choose(d *dimension, pool, pick string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	picked := d.key(pool, pick)
	if d.loyal && r.reward(picked) >= ailing {
		return pick
	}
	best, lead := pick, r.reward(picked)+pickBonus
	for _, option := range d.options {
		if reward := r.reward(d.key(pool, option)); reward > lead {
			best, lead = option, reward
		}
	}
	if r.choices[picked]++; r.choices[picked]%d.exploreEvery != 0 {
		return best
	}
	trial := r.choices[picked] / d.exploreEvery % (len(d.options) - 1)
	return d.options[(slices.Index(d.options, best)+1+trial)%len(d.options)]
}

func (r *OutcomeRouter) observe(rewards map[string]float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, reward := range rewards {
		r.rewards[key] = estimate{(1-ontology.RewardWeight)*r.reward(key) + ontology.RewardWeight*reward, time.Now()}
	}
}

// Recall takes over the stored averages, which hold what earlier processes and other workers have seen.
func (r *OutcomeRouter) Recall(ctx context.Context, read func(context.Context, ...string) (map[string]float64, error)) error {
	var keys []string
	add := func(d *dimension, pool string) {
		for _, option := range d.options {
			keys = append(keys, d.key(pool, option))
		}
	}
	for _, class := range classes {
		add(&byShape, class.name)
		for _, shape := range byShape.options {
			add(&byReasoning, class.name+":"+shape)
			add(&bySampling, class.name+":"+shape)
		}
	}
	stored, err := read(ctx, keys...)
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, reward := range stored {
		if time.Since(r.rewards[key].observed) > deliveryLag {
			r.rewards[key] = estimate{reward: reward}
		}
	}
	return err
}
