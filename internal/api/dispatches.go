package api

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	o "github.com/tidemark-run/tidemark/ontology"
)

// dispatches adds what only a dispatch has. It is started, like any run, at POST /api/runs.
func (s *server) dispatches() {
	route(s, operation{Pattern: "POST /api/dispatches/preflight", ID: "preflightDispatch", Summary: "Check whether a dispatch could run, and start nothing", MaxBody: maxValueBody},
		func(ctx context.Context, p o.Principal, in *struct{ Body o.DispatchRequest }) (dispatch.Clearance, error) {
			return s.svc.Preflight(ctx, p, in.Body)
		})
	route(s, operation{Pattern: "GET /api/runs/{id}/dispatch", ID: "getDispatch", Summary: "The records and events of a dispatch"}, ofRun(s.svc.DispatchReport))
}
