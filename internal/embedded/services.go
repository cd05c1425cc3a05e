package embedded

import (
	"go.opentelemetry.io/otel/sdk/trace"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/api/historyservice/v1"
	"go.temporal.io/server/api/matchingservice/v1"
	"go.temporal.io/server/chasm"
	"go.temporal.io/server/common"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/serialization"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/resource"
	"go.temporal.io/server/common/rpc/interceptor"
	"go.temporal.io/server/common/sdk"
	"go.temporal.io/server/service"
	"go.temporal.io/server/service/frontend"
	"go.temporal.io/server/service/history"
	"go.temporal.io/server/service/history/replication"
	"go.temporal.io/server/service/matching"
	"go.temporal.io/server/service/worker"
	"go.temporal.io/server/temporal"
	"go.uber.org/fx"
	"google.golang.org/grpc"
)

// services takes the place of temporal.TopLevelModule. It puts each service on
// the in-memory network, and leaves out the profiler and the span exporters,
// which would follow OTEL_* variables that are meant for Tidemark.
func (n *network) services(store *store) fx.Option {
	return fx.Options(
		fx.Provide(
			temporal.NewServerFxImpl,
			temporal.ServerOptionsProvider,
			temporal.TaskCategoryRegistryProvider,
			temporal.ApplyClusterMetadataConfigProvider,
			resource.ArchivalMetadataProvider,
			n.service(primitives.HistoryService, history.QueueModule, history.Module, replication.Module, fx.Decorate(store.inOneCommit),
				fx.Invoke(func(life fx.Lifecycle, handler *history.Handler, p service.GrpcServerOptionsParams) {
					n.endpoints[primitives.HistoryService].serve(life, &historyservice.HistoryService_ServiceDesc, handler, internode(p))
				})),
			n.service(primitives.MatchingService, matching.Module,
				fx.Invoke(func(life fx.Lifecycle, handler *matching.Handler, p service.GrpcServerOptionsParams) {
					n.endpoints[primitives.MatchingService].serve(life, &matchingservice.MatchingService_ServiceDesc, handler, internode(p))
				})),
			n.service(primitives.FrontendService, frontend.Module, fx.Supply([]grpc.UnaryServerInterceptor(nil)),
				fx.Invoke(func(life fx.Lifecycle, handler frontend.Handler, o frontend.GrpcServerOptions, health *interceptor.HealthInterceptor) {
					// The frontend would say this from a goroutine. If the server's own worker got there first, the process would exit.
					life.Append(fx.StartHook(func() { health.SetHealthy(true) }))
					n.endpoints[primitives.FrontendService].serve(life, &workflowservice.WorkflowService_ServiceDesc, handler, o.UnaryInterceptors)
				})),
			n.service(primitives.WorkerService, worker.Module),
		),
		fx.Supply([]trace.SpanExporter(nil)),
		dynamicconfig.Module,
		chasm.Module,
		serialization.Module,
		temporal.FxLogAdapter,
		fx.Invoke(temporal.ServerLifetimeHooks),
	)
}

func (n *network) service(name primitives.ServiceName, modules ...fx.Option) any {
	return func(p temporal.ServiceProviderParamsCommon) (temporal.ServicesGroupOut, error) {
		app := fx.New(
			p.GetCommonServiceOptions(name),
			fx.Decorate(
				func(stock common.RPCFactory) common.RPCFactory {
					return &rpcFactory{RPCFactory: stock, network: n, service: name, log: p.Logger}
				},
				func(sdk.ClientFactory) sdk.ClientFactory {
					return newSystemClients(n, p.Logger)
				},
			),
			fx.Options(modules...),
		)
		return temporal.NewService(app, name, p.Logger), app.Err()
	}
}

// internode is the interceptor chain of history and matching, less its rate limits.
func internode(p service.GrpcServerOptionsParams) []grpc.UnaryServerInterceptor {
	chain := []grpc.UnaryServerInterceptor{
		p.ServiceErrorInterceptor.Intercept,
		metrics.NewServerMetricsContextInjectorInterceptor(),
		p.TelemetryInterceptor.UnaryIntercept,
	}
	chain = append(chain, p.AdditionalInterceptors...)
	if p.ContextMetadataInterceptor != nil {
		chain = append(chain, p.ContextMetadataInterceptor.Intercept)
	}
	return append(chain, p.RetryableInterceptor.Intercept)
}
