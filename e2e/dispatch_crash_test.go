package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	_ "modernc.org/sqlite"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

// One kill meets a dispatch at every line of its ledger: a trigger lets the nth
// run write n-1 lines, and fails the next until the engine is dead.
func TestDispatchSurvivesAKillAtEachEvent(t *testing.T) {
	t.Parallel()
	const lines = 25 // of a harbour, or one fewer if its first wave needs only one wait
	h := newHarbour(t)
	journal, err := sql.Open("sqlite", "file:"+filepath.Join(h.dir, "journal.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer journal.Close()
	_, err = journal.Exec(`CREATE TRIGGER hold BEFORE INSERT ON ledger
		WHEN (SELECT COUNT(*) + 1 FROM ledger WHERE run_id = NEW.run_id) >= (SELECT rowid FROM runs WHERE id = NEW.run_id)
		BEGIN SELECT RAISE(ABORT, 'held'); END`)
	require.NoError(t, err)

	runs := make([]dispatched, lines)
	for i := range runs {
		runs[i] = h.submit(harbour{clerk: []rig.Turn{rig.Calling("note", fmt.Sprintf(`{"path": "register/%d.md"}`, i))}})
	}
	for _, d := range runs {
		held := regexp.MustCompile(string(d.run) + ".*held")
		eventually(t, "the run is held", func() bool {
			log, err := os.ReadFile(filepath.Join(h.dir, "engine.log"))
			require.NoError(t, err)
			return held.Match(log) || h.status(d.run).Status == o.Completed
		})
	}
	require.Equal(t, o.Running, h.status(runs[lines-2].run).Status)
	h.kill()
	_, err = journal.Exec(`DROP TRIGGER hold`)
	require.NoError(t, err)

	temporal := h.temporal()
	for i, d := range runs {
		envelope := h.wait(d.run)
		cut := envelope.Status == o.Waiting // the kill met the write itself
		if cut {
			h.ok("resolve", envelope.ApprovalRequest.ApprovalID, "--done")
			h.wait(d.run)
		}
		assert.Equal(t, dispatch.Complete, d.report().State.State)
		_, counts := d.history(temporal, string(d.run))
		assert.Equal(t, 3, counts[enums.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED])
		if notes := len(h.calls("note", fmt.Sprintf("register/%d.md", i))); !cut || notes > 1 {
			assert.Equal(t, 1, notes)
		}
	}
}
