// Package stack spares deep call chains the cost of growing their goroutine's stack.
package stack

import "runtime"

// Reserve grows the stack at once, while it has few frames to move. Left alone,
// it doubles several times on the way down, and moves every frame each time.
//
//go:noinline
func Reserve() {
	var room [40 << 10]byte
	runtime.KeepAlive(&room)
}
