package provenance

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	o "github.com/tidemark-run/tidemark/ontology"
)

var storedRuns = flag.Int("stored", 0, "runs to record before a benchmark starts")

// BenchmarkDrain commits one short run at a time, and full batches of long ones.
func BenchmarkDrain(b *testing.B) {
	for _, store := range []struct {
		name string
		open graphtest.Open
	}{{"sqlite", graphtest.SQLite}, {"neo4j", onNeo4j}} {
		b.Run(store.name, func(b *testing.B) {
			f, at := newFixture(b, store.open(b)), noon
			record := func(runs, calls int) {
				for range runs {
					run := o.NewRunID()
					at = at.Add(time.Second)
					for range calls {
						f.call(run, "a", func(call *o.CallRecord) { call.At = at })
					}
					f.end(run, "a", endedAt(at))
					f.end(run, "", endedAt(at))
				}
				require.NoError(b, f.Drain(b.Context(), ""))
				clear(f.box.calls)
			}
			for range *storedRuns / 250 {
				record(250, 2)
			}
			measure := func(runs, calls int) func(*testing.B) {
				return func(b *testing.B) {
					record(runs, calls)
					for b.Loop() {
						record(runs, calls)
					}
					b.ReportMetric(float64(b.N*runs)/b.Elapsed().Seconds(), "runs/s")
					b.ReportMetric(float64(b.N*runs*calls)/b.Elapsed().Seconds(), "calls/s")
				}
			}
			b.Run("runs=1,calls=2", measure(1, 2))
			b.Run("runs=50,calls=2", measure(50, 2))
			b.Run("runs=10,calls=98", measure(10, 98))
		})
	}
}
