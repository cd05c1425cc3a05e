package embedded

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"

	"github.com/tidemark-run/tidemark/internal/sqlitefile"
)

func TestPagesOfTimersAndHistoriesStartWithASeek(t *testing.T) {
	var last string
	file, err := sqlitefile.Open(filepath.Join(t.TempDir(), "temporal.db"), sqlitefile.Options{Rewrite: func(query string) string {
		if query = lowerBounds.Replace(query); strings.HasPrefix(query, "SELECT") {
			last = query
		}
		return query
	}})
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, migrate(t.Context(), file.DB))
	_, plugin, err := adopt(file.DB)
	require.NoError(t, err)
	plan := func() (detail string) {
		var ignored any
		require.NoError(t, file.QueryRow("EXPLAIN QUERY PLAN "+last, make([]any, strings.Count(last, "?"))...).Scan(&ignored, &ignored, &ignored, &detail))
		return detail
	}

	var timers []sqlplugin.TimerTasksRow
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	for i, second := range []int64{2, 2, 1, 3, 4} {
		timers = append(timers, sqlplugin.TimerTasksRow{VisibilityTimestamp: at(second), TaskID: []int64{4, 5, 6, 1, 7}[i], Data: []byte{0}})
	}
	_, err = plugin.InsertIntoTimerTasks(t.Context(), timers)
	require.NoError(t, err)
	page, err := plugin.RangeSelectFromTimerTasks(t.Context(), sqlplugin.TimerTasksRangeFilter{
		InclusiveMinVisibilityTimestamp: at(2), InclusiveMinTaskID: 5, ExclusiveMaxVisibilityTimestamp: at(4), PageSize: 10,
	})
	require.NoError(t, err)
	require.Len(t, page, 2)
	assert.Equal(t, []int64{5, 1}, []int64{page[0].TaskID, page[1].TaskID})
	assert.Contains(t, plan(), "visibility_timestamp>?")

	_, err = plugin.RangeSelectFromHistoryNode(t.Context(), sqlplugin.HistoryNodeSelectFilter{PageSize: 10})
	require.NoError(t, err)
	assert.Contains(t, plan(), "node_id>?")
}
