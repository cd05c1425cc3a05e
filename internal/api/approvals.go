package api

import (
	"context"

	o "github.com/tidemark-run/tidemark/ontology"
)

func (s *server) approvals() {
	route(s, operation{Pattern: "GET /api/approvals", ID: "listApprovals", Summary: "List open requests"},
		func(ctx context.Context, p o.Principal, in *struct {
			PageQuery
			Run o.RunID `query:"run_id" pattern:"^run:[0-9a-f]{32}$" patternDescription:"a run id: run: and 32 lowercase hex digits"`
		}) (o.Page[o.ApprovalRequest], error) {
			return s.svc.Approvals(ctx, p, in.Run, in.Cursor, in.Limit)
		})
	route(s, operation{Pattern: "GET /api/approvals/{id}", ID: "getApproval", Summary: "One request, with its exact arguments"},
		func(ctx context.Context, p o.Principal, in *struct {
			ID string `path:"id"`
		}) (*o.ApprovalRequest, error) {
			return s.svc.Approval(ctx, p, in.ID)
		})
	route(s, operation{Pattern: "POST /api/approvals/{id}", ID: "decide", Summary: "Decide a request", MaxBody: maxValueBody},
		func(ctx context.Context, p o.Principal, in *struct {
			ID   string `path:"id"`
			Body o.Decision
		}) (*o.ApprovalRequest, error) {
			return s.svc.Decide(ctx, p, in.ID, in.Body)
		})
}
