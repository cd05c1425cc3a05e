package embedded

import (
	"os"
	"runtime"
	"sync"
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"
)

// unlimited is a rate that one process cannot reach.
const unlimited = 1_000_000

// allowForSyncs keeps every core busy under load. A goroutine that waits for the disk keeps its
// processor for most of a fast sync, and two of the process's SQLite files often sync at once.
var allowForSyncs = sync.OnceFunc(func() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	}
})

// tuning fits a server made for many tenants and hosts to one process.
func tuning() dc.StaticClient {
	return dc.StaticClient{
		// Call nobody outside.
		dc.EnableServerVersionCheck.Key(): false,

		// Hand first tasks straight back to the worker that asked for them.
		dc.EnableEagerWorkflowStart.Key():     true,
		dc.EnableActivityEagerExecution.Key(): true,

		// Queues are read when a task is added. The stock 20 reads a second cost each activity 50 ms.
		dc.TransferProcessorMaxPollRPS.Key():         2000,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// Each read of a queue walks every task since its last checkpoint, done or not. The stock interval is 30 s.
		dc.TransferProcessorUpdateAckInterval.Key():   time.Second,
		dc.TimerProcessorUpdateAckInterval.Key():      2 * time.Second,
		dc.VisibilityProcessorUpdateAckInterval.Key(): 5 * time.Second,

		// There is no other tenant to protect. For persistence, zero removes the limiter.
		dc.FrontendRPS.Key():                                         unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                  unlimited,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        1000,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unlimited,
		dc.FrontendPersistenceMaxQPS.Key():                           0,
		dc.HistoryPersistenceMaxQPS.Key():                            0,
		dc.MatchingPersistenceMaxQPS.Key():                           0,

		// These feed load shedding and metrics, which are off.
		dc.PersistenceHealthSignalMetricsEnabled.Key():     false,
		dc.PersistenceHealthSignalAggregationEnabled.Key(): false,
		dc.HistoryHealthSignalMetricsEnabled.Key():         false,

		// Nothing is stored outside, so no history need be searched for references.
		dc.ExternalPayloadsEnabled.Key(): false,

		// The changes of different workflows share commits.
		dc.ShardIOConcurrency.Key(): 64,

		// One connection serves them all, so more goroutines would only wait.
		dc.TransferProcessorSchedulerWorkerCount.Key():    64,
		dc.TimerProcessorSchedulerWorkerCount.Key():       16,
		dc.MemoryTimerProcessorSchedulerWorkerCount.Key(): 4,
		dc.VisibilityProcessorSchedulerWorkerCount.Key():  2,

		// The stock cache holds 128,000 executions, closed ones too.
		dc.HistoryCacheHostLevelMaxSize.Key(): 4096,

		// Keep an idle engine idle. Namespaces change only between starts.
		dc.NamespaceCacheRefreshInterval.Key(): time.Minute,
		dc.TaskQueueScannerEnabled.Key():       false,
		dc.HistoryScannerEnabled.Key():         false,
		dc.EnableParentClosePolicyWorker.Key(): false,
	}
}
