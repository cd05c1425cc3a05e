package sqlitefile

import (
	"context"
	"database/sql/driver"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// readers are the reading connections, opened as they are needed.
type readers struct {
	open func() (*connection, error)
	size int64
	free *semaphore.Weighted

	mu sync.Mutex
	// idle is a stack, so that the warmest connection goes first.
	idle   []*connection
	closed bool
}

func newReaders(open func() (*connection, error)) *readers {
	size := int64(min(max(4, runtime.GOMAXPROCS(0)), 16))
	return &readers{open: open, size: size, free: semaphore.NewWeighted(size)}
}

// query holds a connection until its rows are closed.
func (r *readers) query(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := r.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	c, err := r.take()
	if err != nil {
		r.free.Release(1)
		return nil, err
	}
	return c.query(query, args, func() {
		r.mu.Lock()
		r.idle = append(r.idle, c)
		r.mu.Unlock()
		r.free.Release(1)
	})
}

func (r *readers) take() (*connection, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	if len(r.idle) == 0 {
		return r.open()
	}
	c := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	return c, nil
}

func (r *readers) close() (err error) {
	_ = r.free.Acquire(context.Background(), r.size) // fails only when its context ends
	defer r.free.Release(r.size)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.idle {
		err = errors.Join(err, c.close())
	}
	r.idle, r.closed = nil, true
	return err
}
