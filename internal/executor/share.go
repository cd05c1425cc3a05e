package executor

import (
	"context"
	"errors"

	"golang.org/x/sync/singleflight"
)

var errAbandoned = errors.New("the caller that did the work has gone")

// share has one of the concurrent callers with a key do the work, which runs on
// that caller's ctx. If the work fails because that ctx ended, another takes over.
func share[T any](ctx context.Context, group *singleflight.Group, key string, do func() (*T, error)) (*T, error) {
	for {
		result, err, _ := group.Do(key, func() (any, error) {
			result, err := do()
			if err != nil && ctx.Err() != nil {
				err = errAbandoned
			}
			return result, err
		})
		if !errors.Is(err, errAbandoned) {
			return result.(*T), err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}
