package journal

import (
	"context"
	"time"
)

// Unbound lists open runs that no workflow execution has taken on, oldest first.
func (j *Journal) Unbound(ctx context.Context) ([]*Run, error) {
	return all(j.db.reader(ctx), scanRun, `SELECT `+runColumns+` FROM runs
		WHERE status = 'running' AND execution IS NULL ORDER BY created_at LIMIT 1000`)
}

// Aborted lists the runs that were closed since a time by someone other than their workflow, which may not know.
func (j *Journal) Aborted(ctx context.Context, since time.Time) ([]*Run, error) {
	// Naming every level of erasure lets runs_by_retention serve.
	return all(j.db.reader(ctx), scanRun, `SELECT `+runColumns+` FROM runs
		WHERE erased IN (0, 1, 2) AND closed_at > $1 AND code IN ('cancelled', 'unavailable')`, toMicros(since))
}
