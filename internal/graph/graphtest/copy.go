package graphtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// ExerciseCopy fills one empty store with more than a page, and copies it into another twice.
func ExerciseCopy(t *testing.T, to, from graph.Store) {
	const calls = 600
	hub := graph.Node{
		ID: "hub", Label: o.LabelSkill, Props: graph.Props{"tags": []string{"a"}, "reward": 0.65}, Order: "first",
		Text: graph.Text{Name: "walrus", Body: "tusk"}, Vector: []float32{1, 2},
	}
	batch := graph.Batch{Put: []graph.Node{hub}}
	for i := range calls {
		id := fmt.Sprint("call:", i)
		batch.Put = append(batch.Put, graph.Node{ID: id, Label: o.LabelCall})
		batch.Edges = append(batch.Edges, graph.Edge{From: id, Type: o.ActedOn, To: hub.ID, Props: graph.Props{"n": int64(i)}})
	}
	subject{t, from}.commit(batch)
	for range 2 {
		nodes, edges, err := graph.Copy(t.Context(), to, from)
		require.NoError(t, err)
		assert.Equal(t, []int{calls + 1, calls}, []int{nodes, edges})
	}

	skills, _, err := to.Find(t.Context(), graph.Query{Label: o.LabelSkill, Whole: true})
	require.NoError(t, err)
	assert.Equal(t, []graph.Node{hub}, skills)
	assert.Equal(t, []string{hub.ID}, subject{t, to}.search(graph.Search{Text: "tusks"}))
	links, err := to.Neighbours(t.Context(), graph.Walk{IDs: []string{hub.ID}, Incoming: true})
	require.NoError(t, err)
	require.Len(t, links, calls)
	for _, link := range links {
		assert.Equal(t, batch.Edges[link.Edge.Props.Int("n")], link.Edge)
	}
}
