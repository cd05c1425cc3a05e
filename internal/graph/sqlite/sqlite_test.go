package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openAt(t testing.TB, path string) *Store {
	store, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func empty(t testing.TB) *Store { return openAt(t, filepath.Join(t.TempDir(), "graph.db")) }

var oneSkill = graph.Batch{Put: []graph.Node{{ID: "a", Label: ontology.LabelSkill}}}

func TestReopensAPrivateFileAtAnOddPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a graph?#%20.db")
	first := openAt(t, path)
	require.NoError(t, first.Commit(t.Context(), oneSkill))
	require.NoError(t, first.Close())

	nodes, err := openAt(t, path).Get(t.Context(), []string{"a"})
	require.NoError(t, err)
	assert.Len(t, nodes, 1)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Positive(t, info.Size())
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}

func TestRefusesANewerSchema(t *testing.T) {
	path := filepath.Join(t.TempDir(), "graph.db")
	_, err := openAt(t, path).file.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`)
	require.NoError(t, err)
	_, err = Open(path)
	assert.ErrorContains(t, err, "version 999")
}

func TestReadsDoNotWaitForTheWriter(t *testing.T) {
	store := empty(t)
	require.NoError(t, store.Commit(t.Context(), oneSkill))
	tx, err := store.file.Begin()
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback()) }()
	_, err = tx.Exec(`DELETE FROM nodes`)
	require.NoError(t, err)

	nodes, err := store.Get(t.Context(), []string{"a"})
	require.NoError(t, err)
	assert.Len(t, nodes, 1)
}

func TestAFailedCommitLeavesNothing(t *testing.T) {
	store := empty(t)
	_, err := store.file.Exec(`CREATE TRIGGER broken BEFORE INSERT ON edges BEGIN SELECT raise(ABORT, 'disk full'); END`)
	require.NoError(t, err)
	batch := oneSkill
	batch.Edges = []graph.Edge{{From: "a", Type: ontology.HasStep, To: "a"}}
	require.ErrorContains(t, store.Commit(t.Context(), batch), "disk full")

	nodes, err := store.Get(t.Context(), []string{"a"})
	require.NoError(t, err)
	assert.Empty(t, nodes)
}
