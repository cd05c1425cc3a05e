package api

import (
	"net/http"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/service"
)

// Probes returns the part of New's handler that a worker alone serves: /healthz, /readyz and /metrics.
func Probes(svc *service.Service, authenticator *auth.Authenticator, opts Options) http.Handler {
	whole, part := New(svc, authenticator, opts), http.NewServeMux()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		part.Handle(path, whole)
	}
	return part
}
