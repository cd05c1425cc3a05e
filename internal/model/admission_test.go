package model

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

// line queues requests at a gate, in order, and reports each one's number as it is admitted.
func line(ctx context.Context, g *gate, requests ...class) chan int {
	admitted := make(chan int, len(requests))
	for i, c := range requests {
		go func() {
			if g.enter(ctx, c, func(int64) {}) == nil {
				admitted <- i
			}
		}()
		synctest.Wait()
	}
	return admitted
}

func TestBackgroundLeavesTheReserve(t *testing.T) {
	for capacity, reserve := range map[int]int{1: 0, 2: 1, 3: 1, 10: 3, 64: 22} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(capacity)
			require.Len(t, line(t.Context(), g, slices.Repeat([]class{background}, 100)...), capacity-reserve)
			require.Len(t, line(t.Context(), g, slices.Repeat([]class{orchestration}, 100)...), reserve)
		})
	}
}

func TestUrgentWorkGoesFirstAndNoneStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1)
		requests := append([]class{orchestration, background, orchestration}, slices.Repeat([]class{interactive}, 12)...)
		admitted := line(t.Context(), g, requests...)
		var order []int
		for range requests {
			i := <-admitted
			order = append(order, i)
			g.leave(requests[i])
		}
		require.Equal(t, []int{0, 3, 4, 5, 6, 7, 8, 9, 10, 2, 1, 11, 12, 13, 14}, order)
	})
}

func TestCancelledWaitersLoseNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(1)
		for range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			admitted := line(ctx, g, background, background, background)
			<-admitted
			cancel()
			g.leave(background) // races with the waiters' departure
			for synctest.Wait(); len(admitted) > 0; synctest.Wait() {
				<-admitted
				g.leave(background)
			}
			require.Equal(t, [3]int{1, 1, 0}, [3]int{g.free, g.freeBackground, g.queues[background].Len()})
		}
	})
}
