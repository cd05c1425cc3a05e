package journal

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
)

func TestPostgresEndsTheTransactionOfASilentWorker(t *testing.T) {
	rig.Real(t)
	for option, want := range map[string]string{"": "10s", "&idle_in_transaction_session_timeout=1min": "1min"} {
		pool, err := postgresPool(os.Getenv("TIDEMARK_TEST_POSTGRES") + option)
		require.NoError(t, err)
		var limit string
		assert.NoError(t, pool.QueryRowContext(t.Context(), `SHOW idle_in_transaction_session_timeout`).Scan(&limit))
		assert.Equal(t, want, limit)
		require.NoError(t, pool.Close())
	}
}
