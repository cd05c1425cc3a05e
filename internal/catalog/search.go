package catalog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Query is a search.
type Query struct {
	Text string
	// Kinds is empty for workflows, skills and agents.
	Kinds []Kind
	// Limit defaults to 10.
	Limit int
	// Permits keeps an entry among the hits. Nil keeps all.
	Permits func(Entry) bool
}

// Hit is an entry that a search found.
type Hit struct {
	Entry
	// Score orders the hits of one search, and says nothing outside it.
	Score float64 `json:"score"`
	// Matched holds the words of the query that the entry's name, description or tags have.
	Matched []string `json:"matched,omitempty"`
	// Fit is the share of the query's words that Matched holds, from 0 to 1.
	Fit float64 `json:"fit"`
	// Similarity is the cosine of the vectors, or 0 without them.
	Similarity float64 `json:"similarity,omitempty"`
	Match      Match   `json:"match"`

	// nearness is how far Similarity lies from that of unrelated entries towards 1.
	nearness float64
}

const (
	defaultHits = 10
	// candidates is how many nodes each index is asked for. A caller who may run
	// too few of them is given a second look, at MaxPage.
	candidates = 48
	// queryTimeout bounds the wait for a query's vector.
	queryTimeout = 3 * time.Second
	// vectorWeight is the share of the vectors in a score, where there are any.
	vectorWeight = 0.7
	// rewardWeight is how far the best or the worst record moves a score: enough
	// to decide between close hits, never to beat a clearly better one.
	rewardWeight = 0.15
)

// Search ranks entries by full text and vectors together, and then by their rewards.
func (c *Catalog) Search(ctx context.Context, query Query) ([]Hit, error) {
	limit := min(cmp.Or(max(query.Limit, 0), defaultHits), MaxPage)
	search := graph.Search{Text: query.Text, Limit: max(limit, candidates), Properties: append([]string{propEmbedding}, entryProperties...)}
	if len(query.Kinds) == 0 {
		query.Kinds = storedKinds
	}
	for _, kind := range query.Kinds {
		search.Labels = append(search.Labels, kind.label())
	}
	byText, err := c.permitted(ctx, search, query.Permits, limit)
	if err != nil {
		return nil, err
	}
	var byVector []graph.Hit
	if c.options.Embed != nil && strings.TrimSpace(query.Text) != "" {
		if vectors := c.vectors(ctx, queryTimeout, []string{query.Text}); vectors != nil {
			search.Vector = vectors[0]
			if byVector, err = c.permitted(ctx, search, query.Permits, limit); err != nil {
				return nil, err
			}
			byVector = slices.DeleteFunc(byVector, func(hit graph.Hit) bool {
				return hit.Node.Props.String(propEmbedding) != c.options.EmbeddingModel
			})
		}
	}
	hits := fuse(byText, byVector)
	c.reward(ctx, hits)
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.ID, b.ID)) })
	hits = hits[:min(limit, len(hits))]
	explain(hits, query.Text)
	return hits, nil
}

// permitted returns an index's candidates that the caller may see.
func (c *Catalog) permitted(ctx context.Context, search graph.Search, permits func(Entry) bool, want int) ([]graph.Hit, error) {
	for {
		hits, err := c.store.Search(ctx, search)
		exhausted := len(hits) < search.Limit || search.Limit >= MaxPage
		if permits != nil {
			hits = slices.DeleteFunc(hits, func(hit graph.Hit) bool { return !permits(entryOf(hit.Node)) })
		}
		if err != nil || exhausted || len(hits) >= want {
			return hits, err
		}
		search.Limit = MaxPage
	}
}

// fuse scales each index's scores to the range 0 to 1, and takes their weighted sum.
func fuse(byText, byVector []graph.Hit) []Hit {
	hits := make([]Hit, 0, len(byText)+len(byVector))
	at := make(map[string]int, len(byText))
	textWeight := 1.0
	if len(byVector) > 0 {
		textWeight -= vectorWeight
	}
	for i, found := range byText {
		at[found.Node.ID] = i
		hits = append(hits, Hit{Entry: entryOf(found.Node), Score: textWeight * found.Score / byText[0].Score})
	}
	// Unrelated texts are not at a cosine of 0 in every model, so the last candidate stands for them.
	floor := 0.0
	if last := min(len(byVector), candidates) - 1; last > 0 && byVector[last].Score < byVector[0].Score {
		floor = max(byVector[last].Score, 0)
	}
	for _, found := range byVector {
		if found.Score <= floor {
			break
		}
		i, ok := at[found.Node.ID]
		if !ok {
			i, hits = len(hits), append(hits, Hit{Entry: entryOf(found.Node)})
		}
		hits[i].Similarity, hits[i].nearness = round(found.Score), (found.Score-floor)/(1-floor)
		hits[i].Score += vectorWeight * (found.Score - floor) / (byVector[0].Score - floor)
	}
	return hits
}

// reward moves each score by the entry's record. An entry that never ran counts as average.
func (c *Catalog) reward(ctx context.Context, hits []Hit) {
	if c.options.Rewards == nil || len(hits) == 0 {
		return
	}
	keys := make([]string, len(hits))
	for i, hit := range hits {
		keys[i] = string(hit.Kind) + ":" + hit.Name
	}
	rewards, err := c.options.Rewards(ctx, keys...)
	if err != nil {
		c.options.Log.Warn("rewards could not be read; ranking without them", "code", ontology.CodeOf(err))
	}
	for i, key := range keys {
		if reward, ok := rewards[key]; ok {
			hits[i].Score *= 1 + 2*rewardWeight*(reward-ontology.InitialReward)
		}
	}
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }
