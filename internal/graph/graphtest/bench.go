package graphtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Benchmark stores 10,000 skills, each with a 500-word body and a vector of
// 384 numbers, then searches them. Words follow Zipf's law, as in prose.
func Benchmark(b *testing.B, open Open) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 20, 30_000)
	words := func(n int) string {
		var text strings.Builder
		for range n {
			fmt.Fprintf(&text, "w%x ", zipf.Uint64()*2654435761%(1<<24))
		}
		return text.String()
	}
	vector := func() []float32 {
		values := make([]float32, 384)
		for i := range values {
			values[i] = float32(random.NormFloat64())
		}
		return values
	}
	nodes := make([]graph.Node, 10_000)
	for i := range nodes {
		node := described(fmt.Sprint("skill:", i), words(3), words(30), words(500))
		node.Props = graph.Props{"name": node.Text.Name, "description": node.Text.Description, "body": node.Text.Body}
		node.Vector = vector()
		nodes[i] = node
	}
	s := subject{b, open(b)}
	start := time.Now()
	for chunk := range slices.Chunk(nodes, 500) {
		s.put(chunk...)
	}
	ingest := time.Since(start)

	for name, next := range map[string]func() graph.Search{
		"text":   func() graph.Search { return graph.Search{Text: words(8)} },
		"vector": func() graph.Search { return graph.Search{Vector: vector()} },
	} {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				search := next()
				search.Limit, search.Labels, search.Properties = 24, []o.Label{o.LabelSkill}, []string{"name", "description"}
				start := time.Now()
				hits, err := s.store.Search(b.Context(), search)
				times = append(times, time.Since(start))
				require.NoError(b, err)
				require.Len(b, hits, search.Limit)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
			b.ReportMetric(ingest.Seconds(), "ingest-s")
		})
	}
}
