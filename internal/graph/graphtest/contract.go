// Package graphtest holds the promises of graph.Store as tests and benchmarks,
// which every store runs.
package graphtest

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Open returns an empty store, and closes it when the test ends.
type Open func(testing.TB) graph.Store

// Exercise runs the contract, one test at a time.
func Exercise(t *testing.T, open Open) {
	for _, promise := range []struct {
		name string
		test func(subject)
	}{
		{"values come back as written", values},
		{"put replaces and create does not", putAndCreate},
		{"edges", edges},
		{"delete", deletion},
		{"a refused batch changes nothing", refusal},
		{"updates", updates},
		{"overlapping batches update once", overlap},
		{"find", find},
		{"text search", textSearch},
		{"search text is never syntax", hostileSearch},
		{"search among common words", commonWords},
		{"vector search", vectorSearch},
	} {
		t.Run(promise.name, func(t *testing.T) { promise.test(subject{t, open(t)}) })
	}
}

// subject is a store under test. Its methods fail the test on any error.
type subject struct {
	testing.TB
	store graph.Store
}

func (s subject) commit(batch graph.Batch) {
	s.Helper()
	require.NoError(s, s.store.Commit(s.Context(), batch))
}

func (s subject) put(nodes ...graph.Node) { s.commit(graph.Batch{Put: nodes}) }

func (s subject) get(id string, properties ...string) graph.Node {
	s.Helper()
	nodes, err := s.store.Get(s.Context(), []string{id, "no such node"}, properties...)
	require.NoError(s, err)
	require.NotContains(s, nodes, "no such node")
	return nodes[id]
}

// walk lists edges as "from TYPE to".
func (s subject) walk(walk graph.Walk) (edges []string) {
	s.Helper()
	links, err := s.store.Neighbours(s.Context(), walk)
	require.NoError(s, err)
	for _, link := range links {
		edges = append(edges, fmt.Sprint(link.Edge.From, " ", link.Edge.Type, " ", link.Edge.To))
	}
	return edges
}

func (s subject) find(query graph.Query) (ids []string) {
	s.Helper()
	require.NoError(s, graph.Each(s.Context(), s.store, query, func(page []graph.Node) error {
		assert.LessOrEqual(s, len(page), graph.Limit(query.Limit))
		ids = append(ids, graph.IDs(page)...)
		return nil
	}))
	return ids
}

func skill(id string, props graph.Props) graph.Node {
	return graph.Node{ID: id, Label: o.LabelSkill, Props: props}
}

func values(s subject) {
	const id = "skill:'\"`}) é\\"
	body := strings.Repeat("<long> \"é\" ", 1000)
	props := graph.Props{
		"text": "a\"b\\c\n", "empty": "", "yes": true, "big": int64(9007199254740993), "half": 0.5,
		"list": []string{"a", "b"}, "none": []string{}, "body": body, "odd.name `x`": "v",
	}
	s.put(skill(id, props))
	assert.Equal(s, skill(id, props), s.get(id))
	assert.Equal(s, graph.Props{"yes": true}, s.get(id, "yes", "absent").Props)
	assert.Equal(s, graph.Props{"body": body, "half": 0.5}, s.get(id, "body", "half").Props)
	assert.Equal(s, skill(id, graph.Props{}), s.get(id, graph.NoProperties...))
	assert.Equal(s, []string{id}, s.find(graph.Query{Where: graph.Props{"body": body, "odd.name `x`": "v"}}))
}

func putAndCreate(s subject) {
	s.commit(graph.Batch{Create: []graph.Node{skill("a", graph.Props{"v": "1", "old": true}), skill("a", nil)}})
	s.commit(graph.Batch{Create: []graph.Node{skill("a", graph.Props{"v": "2"})}})
	assert.Equal(s, graph.Props{"v": "1", "old": true}, s.get("a").Props)
	s.put(skill("a", graph.Props{"v": "3"}), graph.Node{ID: "a", Label: o.LabelTool, Props: graph.Props{"v": "4"}})
	assert.Equal(s, skill("a", graph.Props{"v": "4"}), s.get("a"))
	assert.Empty(s, s.find(graph.Query{Label: o.LabelTool}))
}

func edges(s subject) {
	batch := graph.Batch{
		Create: []graph.Node{skill("a", nil), skill("b", graph.Props{"name": "B", "x": 1}), skill("c", nil)},
		Edges: []graph.Edge{
			{From: "a", Type: o.HasStep, To: "b", Props: graph.Props{"old": 1}},
			{From: "a", Type: o.HasStep, To: "c"}, {From: "a", Type: o.HasStep, To: "c"},
			{From: "a", Type: o.UsesTool, To: "c"}, {From: "b", Type: o.UsesTool, To: "c"},
			{From: "a", Type: o.UsesTool, To: "missing"}, {From: "missing", Type: o.UsesTool, To: "a"},
		},
	}
	s.commit(batch)
	s.commit(batch)
	s.put(skill("a", nil))
	from := graph.Walk{IDs: []string{"a", "a", "missing"}}
	assert.ElementsMatch(s, []string{"a HAS_STEP b", "a HAS_STEP c", "a USES_TOOL c"}, s.walk(from))
	assert.ElementsMatch(s, []string{"a USES_TOOL c", "b USES_TOOL c"},
		s.walk(graph.Walk{IDs: []string{"c"}, Types: []o.Relation{o.UsesTool, o.Serves}, Incoming: true}))
	assert.Empty(s, s.walk(graph.Walk{}))

	edge := graph.Edge{From: "a", Type: o.HasStep, To: "b", Props: graph.Props{"step_order": int64(2)}}
	s.commit(graph.Batch{Unlink: []graph.Edge{{From: "a", Type: o.HasStep, To: "c"}}, Edges: []graph.Edge{edge}})
	links, err := s.store.Neighbours(s.Context(), graph.Walk{IDs: []string{"a"}, Types: []o.Relation{o.HasStep}, Properties: []string{"name"}})
	require.NoError(s, err)
	assert.Equal(s, []graph.Link{{Edge: edge, Node: skill("b", graph.Props{"name": "B"})}}, links)

	s.commit(graph.Batch{Unlink: []graph.Edge{{From: "a", Type: o.HasStep}}})
	assert.Equal(s, []string{"a USES_TOOL c"}, s.walk(from))
}

func deletion(s subject) {
	b := graph.Node{ID: "b", Label: o.LabelSkill, Text: graph.Text{Name: "walrus", Body: "tusk"}, Vector: []float32{1, 0}}
	s.commit(graph.Batch{
		Put:   []graph.Node{skill("a", nil), b},
		Edges: []graph.Edge{{From: "a", Type: o.HasStep, To: "b"}, {From: "b", Type: o.HasStep, To: "a"}},
	})
	require.Len(s, s.search(graph.Search{Vector: b.Vector}), 1)
	s.commit(graph.Batch{Delete: []string{"b", "b", "missing"}, Create: []graph.Node{skill("b", graph.Props{"new": true})}})
	assert.True(s, s.get("b").Props.Bool("new"))
	assert.Empty(s, s.walk(graph.Walk{IDs: []string{"a", "b"}}))
	assert.Empty(s, s.search(graph.Search{Text: "walrus tusk"}))
	assert.Empty(s, s.search(graph.Search{Vector: b.Vector}))
	s.commit(graph.Batch{Delete: []string{"b"}})
	assert.Equal(s, []string{"a"}, s.find(graph.Query{}))
}

func refusal(s subject) {
	for name, batch := range map[string]graph.Batch{
		"no id":     {Put: []graph.Node{skill("", nil)}},
		"long id":   {Put: []graph.Node{skill(strings.Repeat("x", graph.MaxID+1), nil)}},
		"label":     {Put: []graph.Node{{ID: "x", Label: "X) DETACH DELETE (n"}}},
		"no label":  {Put: []graph.Node{{ID: "x"}}},
		"edge type": {Edges: []graph.Edge{{From: "a", Type: "A-B", To: "a"}}},
		"reserved":  {Put: []graph.Node{skill("x", graph.Props{"id": "y"})}},
		"map":       {Put: []graph.Node{skill("x", graph.Props{"v": map[string]any{}})}},
		"NaN":       {Updates: []graph.Update{{ID: "a", Changes: []graph.Change{graph.Count("n", math.NaN())}}}},
	} {
		batch.Create = []graph.Node{skill("a", nil)}
		assert.Equal(s, o.CodeInvalid, o.CodeOf(s.store.Commit(s.Context(), batch)), name)
	}
	assert.Empty(s, s.find(graph.Query{}))
	_, _, err := s.store.Find(s.Context(), graph.Query{Cursor: "made up"})
	assert.Equal(s, o.CodeInvalid, o.CodeOf(err))
}

func updates(s subject) {
	sample := func(value float64) graph.Update {
		return graph.Update{ID: "r", Label: o.LabelReward, Changes: []graph.Change{graph.Average("ema", 0.5, 0.3, value), graph.Count("n", 1)}}
	}
	s.commit(graph.Batch{Updates: []graph.Update{sample(1), sample(0), {ID: "missing", Set: graph.Props{"a": 1}}}})
	s.commit(graph.Batch{Updates: []graph.Update{sample(1), {ID: "r", Set: graph.Props{"last": "now"}}}})
	props := s.get("r").Props
	assert.InDelta(s, 0.7*(0.7*(0.7*0.5+0.3))+0.3, props.Float("ema"), 1e-12)
	assert.EqualValues(s, 3, props.Int("n"))
	assert.Equal(s, "now", props.String("last"))
	assert.Len(s, props, 3)
	assert.Equal(s, []string{"r"}, s.find(graph.Query{}))
	assert.Equal(s, []string{"r"}, s.find(graph.Query{Label: o.LabelReward}))

	s.put(graph.Node{ID: "s", Label: o.LabelSkill, Text: graph.Text{Name: "walrus"}})
	s.commit(graph.Batch{Updates: []graph.Update{{ID: "s", Changes: []graph.Change{graph.Count("uses", 1)}}}})
	assert.Equal(s, []string{"s"}, s.search(graph.Search{Text: "walrus"}), "an update keeps the node's text")
}

func overlap(s subject) {
	const writers, width, stride = 6, 20, 7
	var group sync.WaitGroup
	for writer := range writers {
		var batch graph.Batch
		for i := writer * stride; i < writer*stride+width; i++ {
			id := fmt.Sprint("call:", i)
			batch.Create = append(batch.Create, graph.Node{ID: id, Label: o.LabelCall})
			batch.Edges = append(batch.Edges, graph.Edge{From: "total", Type: o.UsedTool, To: id})
			batch.Updates = append(batch.Updates,
				graph.Update{ID: "total", Label: o.LabelReward, IfCreated: id, Changes: []graph.Change{graph.Count("n", 1)}})
		}
		for range 2 {
			group.Go(func() { assert.NoError(s, s.store.Commit(s.Context(), batch)) })
		}
	}
	group.Wait()
	const calls = (writers-1)*stride + width
	assert.EqualValues(s, calls, s.get("total").Props.Int("n"))
	assert.Len(s, s.find(graph.Query{Label: o.LabelCall}), calls)
	assert.Len(s, s.walk(graph.Walk{IDs: []string{"total"}}), calls)
}

func find(s subject) {
	trace := func(id, order string) graph.Node { return graph.Node{ID: id, Label: o.LabelTrace, Order: order} }
	whole := graph.Node{
		ID: "w", Label: o.LabelTool, Props: graph.Props{"a": "b"}, Order: "first",
		Text: graph.Text{Name: "n", Description: "d", Body: "b"}, Vector: []float32{0.1, -2},
	}
	s.put(skill("c", graph.Props{"on": true, "n": 1}), skill("a", graph.Props{"on": true, "n": 2}), skill("b", graph.Props{"on": false}),
		trace("t1", "3"), trace("t2", "2"), trace("t3", "2"), trace("t4", "2"), trace("t5", "1"), whole)
	for _, limit := range []int{0, 1, 2, 3} {
		assert.Equal(s, []string{"a", "b", "c"}, s.find(graph.Query{Label: o.LabelSkill, Limit: limit}))
		assert.Equal(s, []string{"t5", "t2", "t3", "t4", "t1"}, s.find(graph.Query{Label: o.LabelTrace, Limit: limit}))
		assert.Equal(s, []string{"t2", "t3", "t4"}, s.find(graph.Query{Label: o.LabelTrace, From: "2", Before: "3", Limit: limit}))
		assert.Equal(s, []string{"a", "c"}, s.find(graph.Query{Label: o.LabelSkill, Where: graph.Props{"on": true}, Limit: limit}))
		assert.Equal(s, []string{"a", "b", "c", "t1"}, s.find(graph.Query{Before: "t2", Limit: limit}))
	}
	assert.Equal(s, []string{"c"}, s.find(graph.Query{Where: graph.Props{"on": true, "n": 1}}))
	nodes, next, err := s.store.Find(s.Context(), graph.Query{Label: o.LabelTool, Whole: true, Limit: 1})
	require.NoError(s, err)
	assert.Equal(s, []graph.Node{whole}, nodes)
	assert.Empty(s, next)
}
