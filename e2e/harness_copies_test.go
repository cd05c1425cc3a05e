package e2e

import (
	"database/sql"
	"errors"
	"path/filepath"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/tidemark-run/tidemark/ontology"
)

// storeCopies stops the engine and fills its journal with copies of a closed run's row, named
// common-0 to common-99. One in 10,000 is named rare-one instead, and one in 1,000 failed.
func (h *home) storeCopies(run ontology.RunID, copies int) {
	h.t.Helper()
	h.terminate()
	journal, err := sql.Open("sqlite", filepath.Join(h.dir, "journal.db"))
	require.NoError(h.t, err)
	defer journal.Close()
	_, err = journal.Exec(`
		CREATE TEMP TABLE copies AS
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) SELECT runs.* FROM runs, n WHERE id = $2;
		UPDATE copies SET id = 'run:' || lower(hex(randomblob(16))), execution = NULL, created_at = created_at - rowid,
			name = iif(rowid % 10000 = 0, 'rare-one', 'common-' || (rowid % 100)), status = iif(rowid % 1000 = 0, 'failed', status);
		INSERT INTO runs SELECT * FROM copies`, copies, run)
	require.NoError(h.t, err)
}

// snapshot copies one of the home's stores while the engine runs, and returns the paths of both.
func (h *home) snapshot(store string) (live, copied string) {
	h.t.Helper()
	live, copied = filepath.Join(h.dir, store), filepath.Join(h.work, "earlier-"+store)
	db, err := sql.Open("sqlite", live)
	require.NoError(h.t, err)
	_, err = db.Exec("VACUUM INTO $1", copied)
	require.NoError(h.t, errors.Join(err, db.Close()))
	return live, copied
}
