package api

import (
	"cmp"
	"context"

	"github.com/tidemark-run/tidemark/internal/service"
	o "github.com/tidemark-run/tidemark/ontology"
)

// RunPath is the id in a run's URL. It is exported because huma fills only exported fields.
type RunPath struct {
	ID o.RunID `path:"id" pattern:"^run:[0-9a-f]{32}$" patternDescription:"a run id: run: and 32 lowercase hex digits"`
}

type stepQuery struct {
	RunPath
	Step string `query:"step" doc:"A step's id. Absent: the whole run."`
}

type startRequest struct {
	o.RunRequest
	WaitSeconds service.Seconds `json:"wait_seconds,omitempty" doc:"How long to wait for the run to end or to need a decision. Default: 0."`
}

type steerRequest struct {
	Text string `json:"text"`
}

// ofRun adapts a use case that takes nothing but a run's id.
func ofRun[O any](use func(context.Context, o.Principal, o.RunID) (O, error)) func(context.Context, o.Principal, *RunPath) (O, error) {
	return func(ctx context.Context, p o.Principal, in *RunPath) (O, error) { return use(ctx, p, in.ID) }
}

func (s *server) runs() {
	route(s, operation{Pattern: "POST /api/runs", ID: "startRun", Summary: "Start a run", MaxBody: maxValueBody},
		func(ctx context.Context, p o.Principal, in *struct {
			PriorityHeader
			Body startRequest
		}) (*o.Envelope, error) {
			in.Body.Priority = cmp.Or(in.Body.Priority, in.Priority)
			return s.svc.StartAndAwait(ctx, p, in.Body.RunRequest, in.Body.WaitSeconds, nil)
		})
	route(s, operation{Pattern: "GET /api/runs", ID: "listRuns", Summary: "List the runs that the caller may read, newest first"},
		func(ctx context.Context, p o.Principal, in *struct {
			PageQuery
			Status   o.Status `query:"status" enum:"running,waiting,completed,failed,cancelled"`
			Workflow string   `query:"workflow"`
		}) (o.Page[o.RunListing], error) {
			return s.svc.Runs(ctx, p, o.RunFilter{Status: in.Status, Workflow: in.Workflow, Cursor: in.Cursor, Limit: in.Limit})
		})
	route(s, operation{Pattern: "GET /api/runs/{id}", ID: "getRun", Summary: "A run's envelope"},
		func(ctx context.Context, p o.Principal, in *struct {
			RunPath
			WaitSeconds service.Seconds `query:"wait_seconds" doc:"How long to wait for the run to end or to need a decision. Default: 0."`
		}) (*o.Envelope, error) {
			return s.svc.Await(ctx, p, in.ID, in.WaitSeconds, nil)
		})
	route(s, operation{Pattern: "GET /api/runs/{id}/outline", ID: "getOutline", Summary: "The shape of a run's plan"}, ofRun(s.svc.Outline))
	route(s, operation{Pattern: "GET /api/runs/{id}/output", ID: "getOutput", Summary: "The whole output of a run or step"},
		func(ctx context.Context, p o.Principal, in *stepQuery) (o.Output, error) {
			return s.svc.Output(ctx, p, in.ID, in.Step)
		})
	route(s, operation{Pattern: "GET /api/runs/{id}/transcript", ID: "getTranscript", Summary: "The conversation, while the journal has it"},
		func(ctx context.Context, p o.Principal, in *stepQuery) ([]o.TranscriptEntry, error) {
			entries, err := s.svc.Transcript(ctx, p, in.ID, in.Step)
			return append([]o.TranscriptEntry{}, entries...), err
		})
	route(s, operation{Pattern: "GET /api/runs/{id}/trace", ID: "getTrace", Summary: "A run's provenance"}, ofRun(s.svc.Trace))
	route(s, operation{Pattern: "GET /api/runs/{id}/verify", ID: "verifyRun", Summary: "Check the seals of a run's trace"}, ofRun(s.svc.Verify))
	route(s, operation{Pattern: "GET /api/runs/{id}/why", ID: "diagnoseRun", Summary: "Diagnose a failed or stuck run"}, ofRun(s.svc.Why))
	s.runControl()
}

func (s *server) runControl() {
	route(s, operation{Pattern: "POST /api/runs/{id}/cancel", ID: "cancelRun", Summary: "Cancel a run"}, ofRun(s.svc.Cancel))
	route(s, operation{Pattern: "POST /api/runs/{id}/retry", ID: "retryRun", Summary: "Start a run that keeps a closed run's finished work"},
		func(ctx context.Context, p o.Principal, in *struct {
			RunPath
			Body *o.RetryRequest
		}) (*o.Envelope, error) {
			successor, err := s.svc.Retry(ctx, p, in.ID, orZero(in.Body))
			if err != nil {
				return nil, err
			}
			return s.svc.Status(ctx, p, successor)
		})
	command(s, operation{Pattern: "POST /api/runs/{id}/steer", ID: "steerRun", Summary: "Leave a message for a run's next model turn"},
		func(ctx context.Context, p o.Principal, in *struct {
			RunPath
			Body steerRequest
		}) error {
			return s.svc.Steer(ctx, p, in.ID, in.Body.Text)
		})
	command(s, operation{Pattern: "POST /api/runs/{id}/forget", ID: "forgetRun", Summary: "Erase a closed run's content"},
		func(ctx context.Context, p o.Principal, in *RunPath) error { return s.svc.Forget(ctx, p, in.ID) })
}
