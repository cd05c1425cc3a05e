package embedded

import (
	"context"
	"net"
	"sync"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/server/common"
	"go.temporal.io/server/common/headers"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"
)

const pipeBuffer = 64 << 10

// network joins the services of one server.
type network struct {
	token     bearer
	endpoints map[primitives.ServiceName]*endpoint
}

func newNetwork(frontend net.Listener, token string) *network {
	n := &network{token: bearer(token), endpoints: map[primitives.ServiceName]*endpoint{
		primitives.FrontendService: {address: frontend.Addr().String(), listener: frontend},
	}}
	for _, service := range []primitives.ServiceName{primitives.HistoryService, primitives.MatchingService, primitives.WorkerService} {
		// Membership wants an address. Nothing listens on this one, and nothing dials it.
		n.endpoints[service] = &endpoint{address: "127.0.0.1:0", listener: bufconn.Listen(pipeBuffer)}
	}
	return n
}

// dialOptions lead to a service. Only the frontend asks for the token.
func (n *network) dialOptions(service primitives.ServiceName) []grpc.DialOption {
	e := n.endpoints[service]
	if pipe, ok := e.listener.(*bufconn.Listener); ok {
		return []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
			grpc.WithChainUnaryInterceptor(e.call),
		}
	}
	return []grpc.DialOption{grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(setHeaders("authorization", n.token.header()), e.call)}
}

func (n *network) clientOptions(options client.Options, first ...grpc.DialOption) client.Options {
	options.HostPort = n.endpoints[primitives.FrontendService].address
	options.ConnectionOptions = client.ConnectionOptions{DialOptions: append(first, n.dialOptions(primitives.FrontendService)...)}
	return options
}

// setHeaders replaces request headers, given as pairs of name and value.
func setHeaders(pairs ...string) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		md, ok := metadata.FromOutgoingContext(ctx)
		if !ok {
			md = metadata.MD{}
		}
		for i := 0; i < len(pairs); i += 2 {
			md.Set(pairs[i], pairs[i+1])
		}
		return next(metadata.NewOutgoingContext(ctx, md), method, req, reply, cc, opts...)
	}
}

// rpcFactory gives one service its listener and its connections to the others.
type rpcFactory struct {
	common.RPCFactory
	network *network
	service primitives.ServiceName
	log     log.Logger
}

func (f *rpcFactory) GetGRPCListener() net.Listener { return f.network.endpoints[f.service].listener }

func (f *rpcFactory) CreateLocalFrontendGRPCConnection() *grpc.ClientConn {
	return f.dial(primitives.FrontendService)
}

// CreateRemoteFrontendGRPCConnection never leaves the process: there is no other cluster.
func (f *rpcFactory) CreateRemoteFrontendGRPCConnection(string) *grpc.ClientConn {
	return f.dial(primitives.FrontendService)
}

func (f *rpcFactory) CreateHistoryGRPCConnection(string) *grpc.ClientConn {
	return f.dial(primitives.HistoryService)
}

func (f *rpcFactory) CreateMatchingGRPCConnection(string) *grpc.ClientConn {
	return f.dial(primitives.MatchingService)
}

func (f *rpcFactory) dial(service primitives.ServiceName) *grpc.ClientConn {
	target := "passthrough:///" + f.network.endpoints[service].address
	conn, err := rpc.Dial(target, nil, f.log, metrics.NoopMetricsHandler, f.network.dialOptions(service)...)
	if err != nil {
		f.log.Fatal("connect to a service", tag.Service(service), tag.Error(err))
	}
	return conn
}

// systemClients serves the server's own workflows, such as schedules. The
// stock factory has no way to present a token.
type systemClients struct {
	network *network
	log     log.Logger
	system  func() client.Client
}

func newSystemClients(n *network, logger log.Logger) *systemClients {
	c := &systemClients{network: n, log: logger}
	c.system = sync.OnceValue(func() client.Client {
		return c.NewClient(client.Options{Namespace: primitives.SystemLocalNamespace})
	})
	return c
}

func (c *systemClients) GetSystemClient() client.Client { return c.system() }

func (c *systemClients) NewClient(options client.Options) client.Client {
	options.Logger = log.NewSdkLogger(c.log)
	asServer := setHeaders(headers.ClientNameHeaderName, headers.ClientNameServer, headers.ClientVersionHeaderName, headers.ServerVersion)
	made, err := client.NewLazyClient(c.network.clientOptions(options, grpc.WithChainUnaryInterceptor(asServer)))
	if err != nil {
		c.log.Fatal("make a system client", tag.Error(err))
	}
	return made
}

func (*systemClients) NewWorker(c client.Client, taskQueue string, options sdkworker.Options) sdkworker.Worker {
	return sdkworker.New(c, taskQueue, options)
}
