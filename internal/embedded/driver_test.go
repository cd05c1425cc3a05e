package embedded

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openTestDB(t *testing.T) *sql.DB {
	db := sql.OpenDB(connector{"file:" + filepath.Join(t.TempDir(), "test.db") + "?" + pragmas})
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	_, err := db.Exec(`CREATE TABLE history_node (n); CREATE TABLE executions (n)`)
	require.NoError(t, err)
	return db
}

func TestOnlyHistoryAppendsSkipTheSync(t *testing.T) {
	const normal, full = 1, 2
	type handle interface {
		Exec(string, ...any) (sql.Result, error)
		QueryRow(string, ...any) *sql.Row
	}
	levelOf := func(h handle, statement string) (level int) {
		_, err := h.Exec(statement)
		require.NoError(t, err)
		require.NoError(t, h.QueryRow(`SELECT * FROM pragma_synchronous`).Scan(&level))
		return level
	}
	db := openTestDB(t)
	for range 2 {
		assert.Equal(t, normal, levelOf(db, appendHistory+`VALUES (1)`))
		assert.Equal(t, full, levelOf(db, `INSERT INTO executions VALUES (1)`))
		assert.Equal(t, normal, levelOf(db, appendHistory+`VALUES (1)`))
		tx, err := db.Begin()
		require.NoError(t, err)
		assert.Equal(t, full, levelOf(tx, appendHistory+`VALUES (1)`))
		require.NoError(t, tx.Commit())
	}
}

func TestAQueryMayRunInsideItself(t *testing.T) {
	tx, err := openTestDB(t).Begin()
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback()) }()
	const query = `SELECT value FROM json_each(?)`
	outer, err := tx.Query(query, `[1, 2]`)
	require.NoError(t, err)
	var got []int
	for outer.Next() {
		var a, b int
		require.NoError(t, outer.Scan(&a))
		require.NoError(t, tx.QueryRow(query, `[7]`).Scan(&b))
		got = append(got, a, b)
	}
	require.NoError(t, outer.Err())
	assert.Equal(t, []int{1, 7, 2, 7}, got)
}
