package journal

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestTheOutboxLagsByItsOldestUndeliveredRecord(t *testing.T) {
	ctx := t.Context()
	keys, err := seal.NewKeyring(seal.GenerateKey())
	require.NoError(t, err)
	j, err := OpenSQLite(ctx, filepath.Join(t.TempDir(), "journal.db"), keys)
	require.NoError(t, err)
	defer j.Close()

	var runs []ontology.RunID
	for _, age := range []time.Duration{3 * time.Hour, time.Hour} {
		id := ontology.NewRunID()
		_, err := j.Admit(ctx, Admission{ID: id, Header: &Header{}})
		require.NoError(t, err)
		require.NoError(t, j.Finish(ctx, id, &Outcome{Status: ontology.Completed}, func(*Run, Step) *ontology.TraceRecord {
			return &ontology.TraceRecord{At: time.Now().Add(-age)}
		}))
		runs = append(runs, id)
	}
	lag := func() time.Duration {
		_, record, err := j.Lags(ctx)
		require.NoError(t, err)
		return record.Round(time.Hour)
	}
	require.Equal(t, 3*time.Hour, lag())
	for i, left := range []time.Duration{time.Hour, 0} {
		records, err := j.Pending(ctx, runs[i], 10)
		require.NoError(t, err)
		require.NoError(t, j.Delivered(ctx, records))
		require.Equal(t, left, lag())
	}
}
