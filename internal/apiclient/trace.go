package apiclient

import (
	"net/http"
	"os"

	"go.opentelemetry.io/otel/propagation"
)

// joinTrace passes on the trace that a script or a CI job left in the environment, if it is well formed.
func joinTrace(request *http.Request) {
	var w3c propagation.TraceContext
	caller := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}
	w3c.Inject(w3c.Extract(request.Context(), caller), propagation.HeaderCarrier(request.Header))
}
