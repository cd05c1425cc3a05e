package provenance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestExpire(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		for range expirePage + 2 {
			f.wholeRun()
		}
		kept, keptStep, recent, open := f.wholeRun(), f.wholeRun(), f.wholeRun(endedAt(noon.Add(time.Hour))), o.NewRunID()
		f.call(open, "a")
		f.end(open, "a")
		f.drain()
		keep := func(trace string, keep bool) {
			require.NoError(f, f.store.Commit(f.Context(), graph.Batch{Updates: []graph.Update{{ID: trace, Set: graph.Props{permanent: keep}}}}))
		}
		keep(f.id(kept, ""), true)
		keep(f.id(keptStep, "b"), true)
		stats := f.stats()
		expire := func() int {
			expired, err := f.Expire(f.Context(), noon.Add(time.Hour))
			require.NoError(f, err)
			return expired
		}

		assert.Equal(f, expirePage+2, expire())
		assert.Equal(f, map[o.Label]int{o.LabelTrace: 3*4 + 2, o.LabelOutcome: 3*4 + 1, o.LabelCall: 3*3 + 1, o.LabelReward: 3}, f.labels())
		for _, run := range []o.RunID{kept, keptStep, recent, open} {
			assert.Empty(f, f.problems(run, ""))
		}
		assert.Equal(f, stats, f.stats())
		assert.Zero(f, expire())
		keep(f.id(kept, ""), false)
		assert.Equal(f, 1, expire())
	})
}

func TestOutcomesComeInPagesByTime(t *testing.T) {
	onEachStore(t, func(f *fixture) {
		third, first, second := f.wholeRun(endedAt(noon.Add(time.Hour))), f.wholeRun(), f.wholeRun(endedAt(noon.Add(time.Millisecond)))
		f.call(o.NewRunID(), "open")
		f.drain()
		export := func(filter OutcomeFilter) (ids []string) {
			for {
				page, err := f.Outcomes(f.Context(), filter)
				require.NoError(f, err)
				for _, outcome := range page.Items {
					ids = append(ids, outcome.TraceID)
				}
				if filter.Cursor = page.Next; page.Next == "" {
					return ids
				}
			}
		}
		assert.Equal(f, []string{f.id(first, ""), f.id(second, ""), f.id(third, "")}, export(OutcomeFilter{Limit: 2}))
		assert.Equal(f, []string{f.id(third, "")}, export(OutcomeFilter{Since: noon.Add(time.Hour)}))
		assert.Len(f, export(OutcomeFilter{Steps: true, Limit: 4}), 9)
	})
}
