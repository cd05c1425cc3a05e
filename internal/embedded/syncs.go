package embedded

import (
	"context"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
)

// interim is the key that marks a call whose change to a workflow need not wait for the disk.
type interim struct{}

// markInterim marks the two changes that only lead up to a workflow task's
// completion: an activity's end, and the task's start. That completion is synced,
// and them with it, before Temporal acts on any of the workflow's commands.
//
// A power cut in between ends the worker too, since it is in this process, and is
// the same as one just before the activity reported its end.
func markInterim(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	switch method {
	case workflowservice.WorkflowService_RespondActivityTaskCompleted_FullMethodName, workflowservice.WorkflowService_PollWorkflowTaskQueue_FullMethodName:
		ctx = context.WithValue(ctx, interim{}, true)
	}
	return next(ctx, method, req, reply, cc, opts...)
}

func isInterim(ctx context.Context) bool { return ctx.Value(interim{}) != nil }
