package engine

import "runtime"

// raiseHeapFloor spaces collections out while the heap is small, until release is called. The floor is
// never touched, so it takes no memory itself; unlike a higher GOGC, it adds only its own size to a large heap.
func raiseHeapFloor() (release func()) {
	floor := make([]byte, 64<<20)
	return func() { runtime.KeepAlive(floor) }
}
