package neo4j_test

import (
	"net"
	"strings"
	"sync"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/graphtest"
	"github.com/tidemark-run/tidemark/internal/graph/neo4j"
	o "github.com/tidemark-run/tidemark/ontology"
)

const label = "StoreTest"

var empty = graphtest.Neo4j(label)

func TestContract(t *testing.T) { graphtest.Exercise(t, empty) }

func TestCopyFromSQLite(t *testing.T) { graphtest.ExerciseCopy(t, empty(t), graphtest.SQLite(t)) }

func TestCopyToSQLite(t *testing.T) { graphtest.ExerciseCopy(t, graphtest.SQLite(t), empty(t)) }

func BenchmarkSearch(b *testing.B) { graphtest.Benchmark(b, empty) }

func TestOpenRefusesABadURL(t *testing.T) {
	for _, url := range []string{"", "localhost", "http://127.0.0.1:1", "neo4j://user:hunter2@127.0.0.1:1", "neo4j://user:hunter2@[x"} {
		_, err := neo4j.Open(t.Context(), config.Graph{URL: url})
		require.ErrorContains(t, err, "graph.url", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOpenRefusesBadCredentialsAndDatabases(t *testing.T) {
	cfg := graphtest.Neo4jConfig(t)
	cfg.Database = "missing"
	_, err := neo4j.Open(t.Context(), cfg)
	assert.ErrorContains(t, err, "DatabaseNotFound")
	// Another user, so that failed logins cannot lock out the real one.
	cfg.Username, cfg.Database = "nobody", ""
	_, err = neo4j.Open(t.Context(), cfg)
	assert.ErrorContains(t, err, "Unauthorized")
}

func TestOpenReturnsWhenTheServerIsSilent(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	store, err := neo4j.Open(t.Context(), config.Graph{URL: "bolt://" + silent.Addr().String()})
	require.NoError(t, err)
	assert.NoError(t, store.Close())
}

func TestWorkersMayMakeTheSchemaTogether(t *testing.T) {
	graphtest.Cypher(t, "DROP CONSTRAINT SchemaTest_id IF EXISTS", nil)
	graphtest.Cypher(t, "DROP INDEX SchemaTest_text IF EXISTS", nil)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			store, err := neo4j.OpenUnder(t.Context(), graphtest.Neo4jConfig(t), "SchemaTest")
			if assert.NoError(t, err) {
				defer store.Close()
				_, err = store.Search(t.Context(), graph.Search{Text: "walrus"})
				assert.NoError(t, err)
			}
		})
	}
	group.Wait()
}

func TestComesBackAfterAnOutage(t *testing.T) {
	cfg := graphtest.Neo4jConfig(t)
	empty(t)
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "neo4j", "127.0.0.1:0", strings.TrimPrefix(cfg.URL, "bolt://"))
	require.NoError(t, proxy.Start())
	proxy.Stop()
	cfg.URL = "bolt://" + proxy.Listen
	store, err := neo4j.OpenUnder(t.Context(), cfg, label)
	require.NoError(t, err, "a server that is down does not stop a worker from starting")
	defer store.Close()
	count := graph.Batch{Updates: []graph.Update{{ID: "a", Label: o.LabelReward, Changes: []graph.Change{graph.Count("n", 1)}}}}

	require.NoError(t, proxy.Start())
	require.NoError(t, store.Commit(t.Context(), count))
	proxy.Stop()
	assert.Equal(t, o.CodeUnavailable, o.CodeOf(store.Commit(t.Context(), count)))
	require.NoError(t, proxy.Start())
	defer proxy.Stop()
	require.NoError(t, store.Commit(t.Context(), count))

	nodes, err := store.Get(t.Context(), []string{"a"})
	require.NoError(t, err)
	assert.EqualValues(t, 2, nodes["a"].Props.Int("n"))
}

func TestLeavesOtherNodesAlone(t *testing.T) {
	store := empty(t)
	graphtest.Cypher(t, "MERGE (:Skill:Foreign {id: 'theirs', _order: 'a'})", nil)
	defer graphtest.Cypher(t, "MATCH (n:Foreign) DELETE n", nil)
	require.NoError(t, store.Commit(t.Context(), graph.Batch{Delete: []string{"theirs"}}))
	nodes, _, err := store.Find(t.Context(), graph.Query{Label: o.LabelSkill})
	require.NoError(t, err)
	assert.Empty(t, nodes)
	assert.Len(t, graphtest.Cypher(t, "MATCH (n:Foreign) RETURN n.id", nil), 1)
}
