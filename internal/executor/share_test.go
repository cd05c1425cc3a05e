package executor

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/singleflight"
)

func TestSharedWorkOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group singleflight.Group
		first, cancel := context.WithCancel(t.Context())
		go func() {
			_, err := share(first, &group, "key", func() (*int, error) { <-first.Done(); return nil, first.Err() })
			assert.ErrorIs(t, err, context.Canceled)
		}()
		synctest.Wait()
		go func() {
			result, err := share(t.Context(), &group, "key", func() (*int, error) { return new(7), nil })
			assert.NoError(t, err)
			assert.Equal(t, new(7), result)
		}()
		synctest.Wait()
		cancel()
		synctest.Wait()
	})
}
