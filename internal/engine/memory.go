package engine

import (
	"runtime"

	"go.temporal.io/sdk/worker"
)

// cachedWorkflows bounds the workflows kept in memory; any other is replayed when it
// wakes. The SDK's own bound, 10,000, would let runs that only wait hold a gigabyte.
const cachedWorkflows = 1024

// tuneMemory makes the settings that belong to the whole process, until release is called.
//
// The floor spaces collections out while the heap is small. It is never touched, so it takes
// no memory itself and, unlike a higher GOGC, adds only its own size to a large heap.
func tuneMemory() (release func()) {
	worker.SetStickyWorkflowCacheSize(cachedWorkflows)
	floor := make([]byte, 64<<20)
	return func() { runtime.KeepAlive(floor) }
}
