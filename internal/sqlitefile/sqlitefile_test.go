package sqlitefile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T) *File {
	path := filepath.Join(t.TempDir(), "a file?#%20.db")
	f, err := Open(path, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	_, err = f.Exec(`CREATE TABLE t (n INTEGER PRIMARY KEY, filler)`)
	require.NoError(t, err)
	info, err := os.Stat(path + "-wal")
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	return f
}

type step = func() error

func (f *File) insert(n int, then error) step {
	return func() error {
		_, err := f.Within.Exec(`INSERT INTO t (n) VALUES (?)`, n)
		return errors.Join(err, then)
	}
}

func (f *File) stored(t *testing.T) (numbers string) {
	assert.NoError(t, f.QueryRow(`SELECT coalesce(group_concat(n), '') FROM t`).Scan(&numbers))
	return numbers
}

// together has the writes join one group, in order.
func (f *File) together(writes ...step) []error {
	errs, next := make([]error, len(writes)), make(chan struct{})
	var group sync.WaitGroup
	for i, write := range writes {
		group.Go(func() {
			errs[i] = f.Write(func() error {
				next <- struct{}{}
				for i < len(writes)-1 && f.writer.waiting.Load() == 0 {
					runtime.Gosched()
				}
				return write()
			})
		})
		<-next
	}
	group.Wait()
	return errs
}

func TestWritesShareACommitAndFailAlone(t *testing.T) {
	f, refused := open(t), errors.New("refused")
	errs := f.together(f.insert(1, nil), f.insert(2, refused), f.insert(3, nil), func() error {
		assert.Empty(t, f.stored(t), "nothing is committed before the last write ends")
		return nil
	})
	assert.ErrorIs(t, errs[1], refused)
	assert.NoError(t, errors.Join(errs[0], errs[2], errs[3]))
	assert.Equal(t, "1,3", f.stored(t))

	errs = f.together(f.insert(4, refused), f.insert(5, nil))
	assert.ErrorIs(t, errs[0], refused)
	assert.NoError(t, errs[1])
	assert.Equal(t, "1,3,5", f.stored(t))
}

func TestEveryWriteHearsThatItsGroupWasLost(t *testing.T) {
	f := open(t)
	errs := f.together(f.insert(1, nil), f.insert(2, nil), func() error {
		_, err := f.Within.Exec(`INSERT OR ROLLBACK INTO t (n) VALUES (1)`) // ends the transaction, as a full disk may
		return err
	}, f.insert(4, nil))
	for _, err := range errs[:3] {
		assert.ErrorContains(t, err, "UNIQUE")
	}
	assert.NoError(t, errs[3])
	assert.Equal(t, "4", f.stored(t))
}

func TestNothingIsWrittenOnceItsTransactionIsLost(t *testing.T) {
	f := open(t)
	require.Error(t, f.Write(func() error {
		_, err := f.Within.Exec(`INSERT OR ROLLBACK INTO t (n) VALUES (1), (1)`)
		assert.Error(t, err)
		return f.insert(2, nil)()
	}))
	assert.Empty(t, f.stored(t))
}

func TestAPanicUndoesItsWrite(t *testing.T) {
	f := open(t)
	assert.Panics(t, func() {
		_ = f.Write(func() error { panic(f.insert(1, nil)()) })
	})
	require.NoError(t, f.Write(f.insert(2, nil)))
	assert.Equal(t, "2", f.stored(t))
}

func TestOnlyWriteSoonSkipsTheSync(t *testing.T) {
	const normal, full = 1, 2
	f := open(t)
	var level int
	note := func() error {
		return f.Within.QueryRow(`SELECT * FROM pragma_synchronous`).Scan(&level)
	}
	for range 2 {
		require.NoError(t, f.WriteSoon(note))
		assert.Equal(t, normal, level)
		require.NoError(t, f.Write(note))
		assert.Equal(t, full, level)
		require.NoError(t, f.WriteSoon(note))
		tx, err := f.Begin()
		require.NoError(t, err)
		require.NoError(t, tx.QueryRow(`SELECT * FROM pragma_synchronous`).Scan(&level))
		assert.Equal(t, full, level)
		require.NoError(t, tx.Commit())
	}
}

func TestAWriteThatChangesNothingStillSyncsThoseBeforeIt(t *testing.T) {
	f := open(t)
	var path string
	require.NoError(t, f.QueryRow(`SELECT file FROM pragma_database_list`).Scan(&path))
	logged := func() int64 {
		info, err := os.Stat(path + "-wal")
		require.NoError(t, err)
		return info.Size()
	}
	nothing := func() error { return nil }
	start := logged()
	require.NoError(t, f.Write(f.insert(1, nil)))
	oneCommit := logged() - start
	require.NoError(t, f.WriteSoon(f.insert(2, nil)))
	for range 2 {
		require.NoError(t, f.Write(nothing))
		assert.Equal(t, 3*oneCommit, logged()-start, "one more commit carries the sync")
	}
}

func TestAWriteNeverJoinsAnUnsyncedGroup(t *testing.T) {
	f := open(t)
	var later sync.WaitGroup
	require.NoError(t, f.WriteSoon(func() error {
		later.Go(func() {
			assert.NoError(t, f.Write(func() error {
				assert.Equal(t, "1", f.stored(t))
				assert.False(t, f.writer.unsynced)
				return nil
			}))
		})
		for f.writer.waiting.Load() == 0 {
			runtime.Gosched()
		}
		return f.insert(1, nil)()
	}))
	later.Wait()
}

func TestAWriteReadsItsResultWhileAnotherWaits(t *testing.T) {
	f := open(t)
	var other sync.WaitGroup
	require.NoError(t, f.Write(func() error {
		result, err := f.Within.Exec(`INSERT INTO t (n) VALUES (1)`)
		require.NoError(t, err)
		other.Go(func() {
			_, err := f.Exec(`INSERT INTO t (n) VALUES (2)`)
			assert.NoError(t, err)
		})
		for f.writer.waiting.Load() == 0 {
			runtime.Gosched()
		}
		_, err = result.RowsAffected() // would never return if the two shared a session
		return err
	}))
	other.Wait()
	assert.Equal(t, "1,2", f.stored(t))
}

func TestAQueryMayRunInsideItself(t *testing.T) {
	tx, err := open(t).Begin()
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback()) }()
	const query = `SELECT value FROM json_each(?) LIMIT ?`
	outer, err := tx.Query(query, `[1, 2, 3]`, 2)
	require.NoError(t, err)
	var got []int
	for outer.Next() {
		var a, b int
		require.NoError(t, outer.Scan(&a))
		require.NoError(t, tx.QueryRow(query, `[7]`, 1).Scan(&b))
		got = append(got, a, b)
	}
	require.NoError(t, outer.Err())
	assert.Equal(t, []int{1, 7, 2, 7}, got)
}

func TestAStringThatLooksLikeALimitStaysAsItIs(t *testing.T) {
	var text string
	require.NoError(t, open(t).QueryRow(`SELECT 'LIMIT $5' LIMIT ?`, 1).Scan(&text))
	assert.Equal(t, "LIMIT $5", text)
}

func TestAClosedFileRefuses(t *testing.T) {
	f := open(t)
	require.NoError(t, f.Close())
	assert.ErrorIs(t, f.Write(f.insert(1, nil)), errClosed)
	assert.Error(t, f.QueryRow(`SELECT 1`).Scan(new(int)))
}
