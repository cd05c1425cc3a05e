package api

import (
	"cmp"
	"context"

	"github.com/tidemark-run/tidemark/internal/service"
	o "github.com/tidemark-run/tidemark/ontology"
)

// graph serves the twins of the MCP tools.
func (s *server) graph() {
	route(s, operation{Pattern: "POST /api/graph/orchestrate", ID: "graphOrchestrate", Summary: "Delegate a goal", MaxBody: maxValueBody},
		func(ctx context.Context, p o.Principal, in *struct {
			PriorityHeader
			Body service.OrchestrateRequest
		}) (*o.Envelope, error) {
			in.Body.Priority = cmp.Or(in.Body.Priority, in.Priority)
			return s.svc.GraphOrchestrate(ctx, p, in.Body, nil)
		})
	route(s, operation{Pattern: "POST /api/graph/workflows", ID: "graphWorkflows", Summary: "List, run or export workflows", MaxBody: maxValueBody},
		func(ctx context.Context, p o.Principal, in *struct {
			PriorityHeader
			Body service.WorkflowsRequest
		}) (any, error) {
			in.Body.Priority = cmp.Or(in.Body.Priority, in.Priority)
			return s.svc.GraphWorkflows(ctx, p, in.Body, nil)
		})
	route(s, operation{Pattern: "POST /api/graph/jobs", ID: "graphJobs", Summary: "Read, steer or cancel a run"},
		func(ctx context.Context, p o.Principal, in *struct{ Body service.JobsRequest }) (*o.Envelope, error) {
			return s.svc.GraphJobs(ctx, p, in.Body, nil)
		})
}
