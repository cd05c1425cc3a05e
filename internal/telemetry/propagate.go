package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Parent is a span in W3C Trace Context form. Baggage is never carried: it may hold anything.
type Parent struct {
	Traceparent string `json:"traceparent,omitempty"`
	Tracestate  string `json:"tracestate,omitempty"`
}

func parentOf(ctx context.Context) Parent {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Parent{carrier["traceparent"], carrier["tracestate"]}
}

// Adopt makes p the parent of the spans that start under the result. A zero or malformed p changes nothing.
func (p Parent) Adopt(ctx context.Context) context.Context {
	if p.Traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": p.Traceparent, "tracestate": p.Tracestate})
}

// JoinCallers puts the runs that a request starts in its caller's trace.
func JoinCallers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller := (Parent{r.Header.Get("Traceparent"), r.Header.Get("Tracestate")}); caller.Traceparent != "" {
			r = r.WithContext(caller.Adopt(r.Context()))
		}
		next.ServeHTTP(w, r)
	})
}

// Under returns a context that ends with lifetime and holds the span of current.
func Under(current, lifetime context.Context) context.Context {
	span := trace.SpanFromContext(current)
	if !span.SpanContext().IsValid() {
		return lifetime
	}
	return trace.ContextWithSpan(lifetime, span)
}
