package service

import (
	"context"
	"encoding/json"

	"github.com/tidemark-run/tidemark/ontology"
)

// defaultWait is under the 60 seconds after which MCP clients give up on a call.
const defaultWait Seconds = 45

// StartOptions are the parameters that every graph_* action which starts a run takes.
type StartOptions struct {
	Inputs      map[string]json.RawMessage `json:"inputs,omitempty" doc:"The workflow's inputs, by name."`
	Key         string                     `json:"key,omitempty" doc:"Any unique text. Repeating a call with the same key returns the same run instead of starting another."`
	Priority    ontology.Priority          `json:"priority,omitempty" doc:"interactive, orchestration (the default) or background."`
	WaitSeconds *Seconds                   `json:"wait_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long to wait for the run to end or to need a decision, after which it is returned as running. Default: 45 when starting a run, 0 when reading one."`
}

func (o StartOptions) request(workflow, task string) ontology.RunRequest {
	return ontology.RunRequest{Workflow: workflow, Task: task, Inputs: o.Inputs, Key: o.Key, Priority: o.Priority}
}

func (o StartOptions) wait(unset Seconds) Seconds {
	if o.WaitSeconds == nil {
		return unset
	}
	return *o.WaitSeconds
}

// OrchestrateRequest holds the parameters of graph_orchestrate.
type OrchestrateRequest struct {
	Task string `json:"task,omitempty" doc:"The goal, in plain words, with everything that is needed to meet it: the agent does not see your conversation."`
	ontology.Goal
	StartOptions
}

// GraphOrchestrate hands a goal to the gateway.
func (s *Service) GraphOrchestrate(ctx context.Context, p ontology.Principal, req OrchestrateRequest, progress Progress) (*ontology.Envelope, error) {
	run := req.request("", req.Task)
	run.Goal = &req.Goal
	return s.StartAndAwait(ctx, p, run, req.wait(defaultWait), progress)
}
