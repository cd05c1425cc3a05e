package sqlite

import (
	"context"
	"database/sql"
	"math"
	"sync"
)

// vectorCache keeps every vector in memory, where an exact scan of tens of
// thousands takes milliseconds. It is read again after any change.
type vectorCache struct {
	mu      sync.Mutex
	version int64
	entries []vectorEntry
}

type vectorEntry struct {
	n      int64
	vector []float32
	length float64
}

func (s *Store) likeVector(ctx context.Context, vector []float32) ([]candidate, error) {
	entries, err := s.vectors.load(ctx, s)
	if err != nil {
		return nil, err
	}
	length := math.Sqrt(dot(vector, vector))
	candidates := make([]candidate, 0, len(entries))
	for _, entry := range entries {
		if scale := length * entry.length; scale > 0 && len(entry.vector) == len(vector) {
			candidates = append(candidates, candidate{entry.n, dot(vector, entry.vector) / scale})
		}
	}
	return candidates, nil
}

func (c *vectorCache) load(ctx context.Context, s *Store) ([]vectorEntry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var version int64
	if err := s.one(ctx, `SELECT version FROM vector_version`, nil, &version); err != nil || version == c.version {
		return c.entries, err
	}
	var entries []vectorEntry
	err := s.each(ctx, `SELECT n, vector FROM vectors`, nil, func(rows *sql.Rows) error {
		var n int64
		var blob sql.RawBytes
		err := rows.Scan(&n, &blob)
		vector := decodeVector(blob)
		entries = append(entries, vectorEntry{n, vector, math.Sqrt(dot(vector, vector))})
		return err
	})
	if err != nil {
		return nil, err
	}
	c.version, c.entries = version, entries
	return entries, nil
}

// dot keeps four sums, so that each addition need not wait for the one before.
func dot(a, b []float32) float64 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return float64(s0 + s1 + s2 + s3)
}
