package embedded

import (
	"context"
	"net"
	"slices"
	"sync/atomic"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-run/tidemark/internal/stack"
)

// endpoint is where one service is reached. While the service runs, a unary
// call to its main API is a function call on the caller's goroutine, which
// spares HTTP/2 framing and several goroutine switches. Every other call goes
// through the listener.
type endpoint struct {
	address  string
	listener net.Listener
	direct   atomic.Pointer[handlers]
}

type handlers struct {
	server    any
	methods   map[string]grpc.MethodHandler
	intercept grpc.UnaryServerInterceptor
}

// serve allows direct calls from the service's start to its stop.
func (e *endpoint) serve(life fx.Lifecycle, api *grpc.ServiceDesc, server any, interceptors []grpc.UnaryServerInterceptor) {
	h := &handlers{server: server, methods: map[string]grpc.MethodHandler{}}
	for _, method := range api.Methods {
		h.methods["/"+api.ServiceName+"/"+method.MethodName] = method.Handler
	}
	h.intercept = func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		for _, interceptor := range slices.Backward(interceptors) {
			next := handler
			handler = func(ctx context.Context, req any) (any, error) { return interceptor(ctx, req, info, next) }
		}
		return handler(ctx, req)
	}
	life.Append(fx.StartStopHook(func() { e.direct.Store(h) }, func() { e.direct.Store(nil) }))
}

// call is the last interceptor of a client. As over a socket, the two sides
// share no message, and no context value but interim.
func (e *endpoint) call(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, overListener grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	h := e.direct.Load()
	if h == nil || h.methods[method] == nil {
		return overListener(ctx, method, req, reply, cc, opts...)
	}
	if err := ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	stack.Reserve()
	md, _ := metadata.FromOutgoingContext(ctx)
	stream := &stream{method: method}
	served, done := context.WithCancel(grpc.NewContextWithServerTransportStream(metadata.NewIncomingContext(valueless{ctx}, md), stream))
	defer done()
	response, err := h.methods[method](h.server, served, func(into any) error { return transcode(req, into) }, h.intercept)
	stream.deliver(opts)
	if err == nil {
		return transcode(response, reply)
	}
	if ended := ctx.Err(); ended != nil {
		return status.FromContextError(ended).Err()
	}
	return status.Convert(err).Err()
}

// transcode copies through the wire format, because some replies are read as another type than was written.
func transcode(from, into any) error {
	wire, err := proto.Marshal(from.(proto.Message))
	if err == nil {
		err = proto.Unmarshal(wire, into.(proto.Message))
	}
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	return nil
}

// valueless keeps a context's deadline and cancellation, and the mark of an interim change.
type valueless struct{ context.Context }

func (v valueless) Value(key any) any {
	if key == (interim{}) {
		return v.Context.Value(key)
	}
	return nil
}

// AfterFunc lets derived contexts follow this one without a goroutine each.
func (v valueless) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(v.Context, f) }

// stream collects the headers and trailers that a handler sets.
type stream struct {
	method          string
	header, trailer metadata.MD
}

func (s *stream) Method() string { return s.method }

func (s *stream) SetHeader(md metadata.MD) error {
	s.header = metadata.Join(s.header, md)
	return nil
}

func (s *stream) SendHeader(md metadata.MD) error { return s.SetHeader(md) }

func (s *stream) SetTrailer(md metadata.MD) error {
	s.trailer = metadata.Join(s.trailer, md)
	return nil
}

func (s *stream) deliver(opts []grpc.CallOption) {
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = s.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = s.trailer
		}
	}
}
