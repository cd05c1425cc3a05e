package service

import (
	"context"

	"github.com/tidemark-run/tidemark/ontology"
)

// JobsRequest holds the parameters of graph_jobs.
type JobsRequest struct {
	Action      string  `json:"action,omitempty" enum:"status,steer,cancel" doc:"Default: status."`
	JobID       string  `json:"job_id" doc:"A run_id or channel_id: run: and 32 hex digits."`
	Text        string  `json:"text,omitempty" doc:"For steer: a message that the run's agents see at their next turn."`
	WaitSeconds Seconds `json:"wait_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long to wait for the run to end or to need a decision. Default: 0."`
}

// GraphJobs reads, steers or cancels a run. Deciding its requests is, on purpose, not an action.
func (s *Service) GraphJobs(ctx context.Context, p ontology.Principal, req JobsRequest, progress Progress) (*ontology.Envelope, error) {
	run, err := ontology.ParseRunID(req.JobID)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeInvalid, "job_id: %v", err)
	}
	if err := req.WaitSeconds.check(); err != nil {
		return nil, err
	}
	if req.Text != "" && req.Action != "steer" {
		return nil, ontology.Failf(ontology.CodeInvalid, "the parameter text is only for the action steer")
	}
	switch req.Action {
	case "", "status":
	case "steer":
		err = s.Steer(ctx, p, run, req.Text)
	case "cancel":
		_, err = s.Cancel(ctx, p, run)
	default:
		err = ontology.Failf(ontology.CodeInvalid, "unknown action %q: use status, steer or cancel", req.Action)
	}
	if err != nil {
		return nil, err
	}
	return s.Await(ctx, p, run, req.WaitSeconds, progress)
}
