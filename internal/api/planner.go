package api

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/service"
	o "github.com/tidemark-run/tidemark/ontology"
)

func (s *server) planner() {
	route(s, operation{Pattern: "POST /api/compose", ID: "compose", Summary: "Draft a definition; nothing is stored or run"},
		func(ctx context.Context, p o.Principal, in *struct {
			PriorityHeader
			Body service.ComposeRequest
		}) (*plan.Draft, error) {
			in.Body.Priority = cmp.Or(in.Body.Priority, in.Priority)
			return s.svc.Compose(ctx, p, in.Body)
		})
	route(s, operation{Pattern: "GET /api/stats", ID: "listStats", Summary: "Success, latency, tokens and reward of all that has run"},
		func(ctx context.Context, p o.Principal, in *struct {
			PageQuery
			Kind string `query:"kind" doc:"workflow, skill, agent, tool, dispatch, shape, reasoning or sampling. Absent: all."`
		}) (o.Page[provenance.Stat], error) {
			stats, err := s.svc.Stats(ctx, p, in.Kind)
			return pageByName(stats, in.PageQuery, func(stat provenance.Stat) string { return stat.Kind + ":" + stat.Name }), err
		})
	route(s, operation{Pattern: "GET /api/outcomes", ID: "listOutcomes", Summary: "Content-free outcomes, oldest first"},
		func(ctx context.Context, p o.Principal, in *struct {
			PageQuery
			Since time.Time `query:"since" doc:"The earliest end to include."`
			Steps bool      `query:"steps" doc:"Those of steps instead of those of runs."`
		}) (o.Page[provenance.RunTrace], error) {
			return s.svc.Outcomes(ctx, p, provenance.OutcomeFilter{Steps: in.Steps, Since: in.Since, Cursor: in.Cursor, Limit: in.Limit})
		})
}
