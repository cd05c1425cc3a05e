package graphtest

import (
	"fmt"
	"math"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

func (s subject) search(search graph.Search) (ids []string) {
	s.Helper()
	hits, err := s.store.Search(s.Context(), search)
	require.NoError(s, err, "%q", search.Text)
	for i, hit := range hits {
		ids = append(ids, hit.Node.ID)
		if i > 0 {
			assert.LessOrEqual(s, hit.Score, hits[i-1].Score)
		}
	}
	return ids
}

func described(id, name, description, body string) graph.Node {
	return graph.Node{ID: id, Label: o.LabelSkill, Text: graph.Text{Name: name, Description: description, Body: body}}
}

func textSearch(s subject) {
	tool := described("tool", "git/read_commit", "Shows an invoice.", "")
	tool.Label = o.LabelTool
	s.put(
		described("body", "plain-one", "Does some things.", "Reviewing comes last."),
		described("description", "plain-two", "Reviews some things.", "Nothing comes last."),
		described("name", "review-three", "Does some things.", "Nothing comes last."),
		tool, skill("unindexed", graph.Props{"name": "review"}),
	)
	for i := range 6 {
		s.put(described(fmt.Sprint("filler", i), "other-thing", "Does some things.", "Nothing comes last."))
	}
	assert.Equal(s, []string{"name", "description", "body"}, s.search(graph.Search{Text: "Please, the REVIEWED zebra"}))
	assert.Equal(s, []string{"name"}, s.search(graph.Search{Text: "review", Limit: 1}))
	assert.Equal(s, []string{"tool"}, s.search(graph.Search{Text: "commits"}), "punctuation parts words")
	assert.Equal(s, []string{"tool"}, s.search(graph.Search{Text: "review three invoice", Labels: []o.Label{o.LabelTool}, Limit: 1}))
	assert.Empty(s, s.search(graph.Search{Text: "the of and"}))

	s.put(described("name", "audit", "", ""))
	assert.Equal(s, []string{"description", "body"}, s.search(graph.Search{Text: "review"}))
	assert.Equal(s, []string{"name"}, s.search(graph.Search{Text: "auditing"}))
}

func hostileSearch(s subject) {
	s.put(described("a", "walrus", "", ""), described("b", "other", "", ""))
	for _, text := range []string{
		"", `"`, `what's a-b`, `*`, `*:*`, `oth*`, `othe~2`, `AND OR NOT`, `NEAR(x y)`, `_name:/.*/`, `{name}: ^x`,
		`\`, `') RETURN 1 //`, "\x00\xff", "日本語 \u0301", strings.Repeat("x", 100_000), strings.Repeat("語", 5000),
	} {
		assert.Empty(s, s.search(graph.Search{Text: text}))
		assert.Equal(s, []string{"a"}, s.search(graph.Search{Text: text + " NOT -walrus"}))
	}
}

func commonWords(s subject) {
	var nodes []graph.Node
	for i := range 2400 {
		nodes = append(nodes, described(fmt.Sprint(i), "skill", []string{"red", "green"}[i%2], "everywhere"))
	}
	s.put(append(nodes, described("both", "skill", "red green", "everywhere"))...)
	assert.Equal(s, []string{"both"}, s.search(graph.Search{Text: "red green skill everywhere", Limit: 1}))
	assert.Len(s, s.search(graph.Search{Text: "everywhere", Limit: 5}), 5)
}

func vectorSearch(s subject) {
	at := func(id string, label o.Label, vector ...float32) graph.Node {
		return graph.Node{ID: id, Label: label, Props: graph.Props{"name": id, "x": 1}, Vector: vector}
	}
	east := graph.Search{Vector: []float32{2, 0, 0, 0, 0}, Properties: []string{"name"}}
	assert.Empty(s, s.search(east))
	s.put(at("north", o.LabelTool, 0, 0, 0, 0, 1), at("east", o.LabelSkill, 5, 0, 0, 0, 0), at("between", o.LabelSkill, 1, 1, 0, 0, 0),
		at("shorter", o.LabelSkill, 1, 0), at("zero", o.LabelSkill, 0, 0, 0, 0, 0), at("none", o.LabelSkill))
	hits, err := s.store.Search(s.Context(), east)
	require.NoError(s, err)
	require.Len(s, hits, 3)
	assert.Equal(s, skill("east", graph.Props{"name": "east"}), hits[0].Node)
	for i, cosine := range []float64{1, math.Sqrt(0.5), 0} {
		assert.InDelta(s, cosine, hits[i].Score, 1e-4)
	}
	assert.Equal(s, []string{"north"}, s.search(graph.Search{Vector: east.Vector, Labels: []o.Label{o.LabelTool}, Limit: 1}))
	assert.Empty(s, s.search(graph.Search{Vector: []float32{0, 0}}))
	assert.Empty(s, s.search(graph.Search{Vector: []float32{1, 2, 3}}))
	s.put(at("east", o.LabelSkill))
	assert.Equal(s, []string{"between", "north"}, s.search(east))
}
