package sqlite_test

import (
	"testing"

	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
)

func TestContract(t *testing.T) { graphtest.Exercise(t, graphtest.SQLite) }

func TestCopy(t *testing.T) { graphtest.ExerciseCopy(t, graphtest.SQLite(t), graphtest.SQLite(t)) }

func BenchmarkSearch(b *testing.B) { graphtest.Benchmark(b, graphtest.SQLite) }
