// Package api is the engine's HTTP door. It only translates: the service checks every right.
package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

// Options holds what the engine serves beside the REST API. Each handler may be nil. It
// gets only authenticated requests, with their paths whole; auth.Principal names the caller.
type Options struct {
	// MCP serves /mcp.
	MCP http.Handler
	// Metrics serves /metrics, to callers with the read scope.
	Metrics http.Handler
	// TemporalUI serves /temporal/, to admins. It never sees the caller's credential.
	TemporalUI http.Handler
	// Console serves every other path. A browser with no session is asked to log in.
	Console http.Handler
	// Ready answers /readyz: nil if the engine can take runs. Unset, it always can.
	Ready func(context.Context) error
}

type server struct {
	svc  *service.Service
	auth *auth.Authenticator
	rest huma.API
}

// resources register the REST routes. Each has a file of its own.
var resources = []func(*server){
	(*server).runs,
	(*server).events,
	(*server).dispatches,
	(*server).approvals,
	(*server).catalog,
	(*server).planner,
	(*server).schedules,
	(*server).tokens,
	(*server).hooks,
	(*server).graph,
	(*server).loginLinks,
}

// New returns the handler of the engine's listener. Streams and waits end when
// their request's context does, so cancel the server's base context to stop them.
func New(svc *service.Service, authenticator *auth.Authenticator, opts Options) http.Handler {
	useProblems()
	rest := http.NewServeMux()
	s := &server{svc: svc, auth: authenticator, rest: humago.New(rest, restConfig())}
	for _, register := range resources {
		register(s)
	}
	rest.Handle("GET /openapi.json", description(s.rest.OpenAPI()))

	site := http.NewServeMux()
	s.login(site)
	guardedREST := s.authenticated(problemsForMisses(rest))
	site.Handle("/api/", guardedREST)
	site.Handle("/openapi.json", guardedREST)
	site.Handle("/mcp", s.authenticated(limitBody(maxValueBody, orNotFound(opts.MCP))))
	site.Handle("/metrics", s.authenticated(scoped(ontology.ScopeRead, orNotFound(opts.Metrics))))
	site.Handle("/temporal/", s.loggedIn(scoped(ontology.ScopeAdmin, withoutCredential(orNotFound(opts.TemporalUI)))))
	site.Handle("/", s.loggedIn(orNotFound(opts.Console)))

	root := http.NewServeMux()
	root.HandleFunc("GET /healthz", s.probe(nil))
	root.HandleFunc("GET /readyz", s.probe(opts.Ready))
	root.Handle("/", s.sameSite(textOnly(telemetry.JoinCallers(site))))
	return root
}

func restConfig() huma.Config {
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Tidemark", Version: "1", Description: "Durable agent workflows on your own model and MCP tools."},
			Components: &huma.Components{
				Schemas:         service.NewSchemas(),
				SecuritySchemes: map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}},
			},
			Security: []map[string][]string{{"bearer": {}}},
		},
		Formats: map[string]huma.Format{
			jsonType:    {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: service.Decode},
			problemType: huma.DefaultJSONFormat,
		},
		DefaultFormat:                jsonType,
		RejectUnknownQueryParameters: true,
	}
}

// probe needs no credential, so it keeps the cause of a failure for the log.
func (s *server) probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if check != nil {
			ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
			defer cancel()
			if err := check(ctx); err != nil {
				s.svc.Log.Warn("not ready", "error", err)
				writeProblem(w, newProblem(ontology.CodeUnavailable, "the engine is not ready: see its log"))
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
