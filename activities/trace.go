package activities

import (
	"context"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

// traceHeader is where the OpenTelemetry interceptors of Temporal's SDKs put the caller's span.
const traceHeader = "_tracer-data"

// JoinCallers is a worker interceptor that hands a Temporal client's trace to admit.
// It makes no span. The SDK's own would, on every replay, and with error text in it.
type JoinCallers struct {
	interceptor.WorkerInterceptorBase
}

// InterceptWorkflow implements interceptor.WorkerInterceptor.
func (*JoinCallers) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &workflowIn{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

// InterceptActivity implements interceptor.WorkerInterceptor.
func (*JoinCallers) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &activityIn{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type workflowIn struct {
	interceptor.WorkflowInboundInterceptorBase
	out workflowOut
}

func (w *workflowIn) Init(next interceptor.WorkflowOutboundInterceptor) error {
	w.out.Next = next
	return w.Next.Init(&w.out)
}

func (w *workflowIn) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	w.out.caller = interceptor.WorkflowHeader(ctx)[traceHeader]
	return w.Next.ExecuteWorkflow(ctx, in)
}

type workflowOut struct {
	interceptor.WorkflowOutboundInterceptorBase
	caller *common.Payload
}

func (w *workflowOut) ExecuteLocalActivity(ctx workflow.Context, activity string, args ...any) workflow.Future {
	if w.caller != nil && activity == ontology.ActivityAdmit {
		interceptor.WorkflowHeader(ctx)[traceHeader] = w.caller
	}
	return w.Next.ExecuteLocalActivity(ctx, activity, args...)
}

type activityIn struct {
	interceptor.ActivityInboundInterceptorBase
}

func (a *activityIn) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if header := interceptor.Header(ctx)[traceHeader]; header != nil {
		var caller telemetry.Parent
		_ = converter.GetDefaultDataConverter().FromPayload(header, &caller) // a malformed header names no parent
		ctx = caller.Adopt(ctx)
	}
	return a.Next.ExecuteActivity(ctx, in)
}
