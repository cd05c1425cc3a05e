package graphtest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/neo4j"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/rig"
)

// SQLite opens a store in a temporary file.
func SQLite(t testing.TB) graph.Store {
	store, err := sqlite.Open(filepath.Join(t.TempDir(), "graph.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

// Neo4jConfig points at the server that .ci/setup.d/services.sh starts. It skips the test as rig.Real does.
func Neo4jConfig(t testing.TB) config.Graph {
	rig.Real(t)
	cfg := config.Graph{URL: os.Getenv("TIDEMARK_TEST_NEO4J"), Username: "neo4j", Password: os.Getenv("TIDEMARK_TEST_NEO4J_PASSWORD")}
	require.NotEmpty(t, cfg.URL, "run .ci/setup.d/services.sh and source the services.env that it writes")
	return cfg
}

// Neo4j opens stores under a common label, emptied before and after each test.
// Tests that run at the same time need different labels.
func Neo4j(label string) Open {
	return func(t testing.TB) graph.Store {
		store, err := neo4j.OpenUnder(t.Context(), Neo4jConfig(t), label)
		require.NoError(t, err)
		wipe := func() {
			Cypher(t, "MATCH (n:"+label+") CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 5000 ROWS", nil)
		}
		wipe()
		t.Cleanup(func() {
			assert.NoError(t, store.Close())
			wipe()
		})
		return store
	}
}

// Cypher runs a statement on the Neo4j server as any other client would, and returns its rows.
func Cypher(t testing.TB, statement string, params map[string]any) (rows [][]any) {
	cfg, ctx := Neo4jConfig(t), context.Background()
	client, err := driver.NewDriverWithContext(cfg.URL, driver.BasicAuth(cfg.Username, cfg.Password, ""))
	require.NoError(t, err)
	defer client.Close(ctx)
	session := client.NewSession(ctx, driver.SessionConfig{})
	defer session.Close(ctx)
	result, err := session.Run(ctx, statement, params)
	records, err := driver.CollectWithContext(ctx, result, err)
	require.NoError(t, err)
	for _, record := range records {
		rows = append(rows, record.Values)
	}
	return rows
}
