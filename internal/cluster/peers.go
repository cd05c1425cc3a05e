package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	identifyWorkflow = "TidemarkIdentify"
	// A live worker answers within identifyLimit. Any one may, so it is asked several times.
	identifyLimit = 5 * time.Second
	identifyTimes = 5
)

// Member is what the workers of one task queue must agree on. It holds no secret.
type Member struct {
	Process string
	Journal string
	// Keys are the ids of its deployment keys, newest first.
	Keys []string
}

// NewMember describes this process.
func NewMember(journal string, keys *seal.Keyring) Member {
	host, _ := os.Hostname() // only a label
	m := Member{Process: fmt.Sprintf("%d@%s", os.Getpid(), host), Journal: journal}
	for _, key := range keys.All() {
		m.Keys = append(m.Keys, key.ID)
	}
	return m
}

// Identity is the name under which the member must poll.
func (m Member) Identity() string {
	return fmt.Sprintf("%s journal=%s keys=%s", m.Process, m.Journal, strings.Join(m.Keys, ","))
}

// Register lets newcomers ask the member who it is.
func (m Member) Register(w worker.WorkflowRegistry) {
	w.RegisterWorkflowWithOptions(func(workflow.Context) (string, error) { return m.Identity(), nil },
		workflow.RegisterOptions{Name: identifyWorkflow})
}

// conflict says why m cannot share a queue with the worker of this identity. It is nil for other programs.
func (m Member) conflict(identity string) error {
	var process, journal, list string
	if _, err := fmt.Sscanf(identity, "%s journal=%s keys=%s", &process, &journal, &list); err != nil {
		return nil
	}
	keys := strings.Split(list, ",")
	switch {
	case journal != m.Journal:
		return fmt.Errorf("worker %s, which has another journal: give both the same journal.url and keys, or different values of temporal.task_queue", process)
	case !slices.Contains(keys, m.Keys[0]) || !slices.Contains(m.Keys, keys[0]):
		return fmt.Errorf("worker %s, which has other keys: every worker must list a key before any worker lists it first", process)
	}
	return nil
}

// Admit refuses to join a task queue that a worker with another journal or key
// serves. Call it before polling. Temporal lists a poller for minutes after
// its end, so a listed conflict counts only if a live worker confirms it.
func (m Member) Admit(ctx context.Context, c client.Client, queue string) error {
	described, err := c.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return fmt.Errorf("task queue %q: %w", queue, err)
	}
	if !slices.ContainsFunc(described.Pollers, func(p *taskqueue.PollerInfo) bool { return m.conflict(p.Identity) != nil }) {
		return nil
	}
	for range identifyTimes {
		var identity string
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queue, WorkflowExecutionTimeout: identifyLimit}, identifyWorkflow)
		if err == nil {
			err = run.Get(ctx, &identity)
		}
		if temporal.IsTimeoutError(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("task queue %q: %w", queue, err)
		}
		if err := m.conflict(identity); err != nil {
			return ontology.Failf(ontology.CodeConflict, "task queue %q is served by %v", queue, err)
		}
	}
	return nil
}
