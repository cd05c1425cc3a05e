package api

import (
	"context"

	o "github.com/tidemark-run/tidemark/ontology"
)

func (s *server) schedules() {
	route(s, operation{Pattern: "POST /api/schedules", ID: "addSchedule", Summary: "Run a workflow at set times, with the caller's rights"},
		func(ctx context.Context, p o.Principal, in *struct{ Body o.ScheduleRequest }) (*o.ScheduleState, error) {
			return s.svc.AddSchedule(ctx, p, in.Body)
		})
	route(s, operation{Pattern: "GET /api/schedules", ID: "listSchedules", Summary: "List schedules, with their next and skipped ticks"},
		func(ctx context.Context, p o.Principal, _ *struct{}) (o.Page[*o.ScheduleState], error) {
			return whole(s.svc.Schedules(ctx, p))
		})
	command(s, operation{Pattern: "POST /api/schedules/{name}/pause", ID: "pauseSchedule", Summary: "Stop a schedule's ticks"},
		func(ctx context.Context, p o.Principal, in *NamePath) error {
			return s.svc.PauseSchedule(ctx, p, in.Name)
		})
	command(s, operation{Pattern: "POST /api/schedules/{name}/resume", ID: "resumeSchedule", Summary: "Let a paused schedule tick again"},
		func(ctx context.Context, p o.Principal, in *NamePath) error {
			return s.svc.ResumeSchedule(ctx, p, in.Name)
		})
	command(s, operation{Pattern: "DELETE /api/schedules/{name}", ID: "removeSchedule", Summary: "Delete a schedule; an open run goes on"},
		func(ctx context.Context, p o.Principal, in *NamePath) error {
			return s.svc.RemoveSchedule(ctx, p, in.Name)
		})
}
