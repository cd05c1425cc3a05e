package offline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	sdk "go.temporal.io/sdk/worker"

	"github.com/tidemark-run/tidemark/activities"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/worker"
	"github.com/tidemark-run/tidemark/workflows"
)

const (
	// patience replaces the time-outs of Temporal's test environment, which a long step or a busy machine would meet.
	patience = time.Hour
	// horizon is how far time is skipped before a run counts as waiting for good.
	horizon = 10 * 365 * 24 * time.Hour
)

// stage is a worker's parts in a temporary folder, with Temporal's time-skipping test environment in place of a server.
type stage struct {
	*service.Service
	script   script
	workflow string
	env      *testsuite.TestWorkflowEnvironment
	// parts make the executor when the run begins.
	parts executor.Parts
	run   ontology.RunID
	seen  *record
	undo  []func() error
}

func (p *project) open(ctx context.Context, own script) (_ *stage, err error) {
	s := &stage{script: p.with(own), workflow: p.root.Name, seen: &record{
		asked: map[string]int{}, shown: map[string]string{}, outputs: map[string]json.RawMessage{},
	}}
	if err = s.openWorker(ctx, p); err != nil {
		s.close()
		return nil, err
	}
	var temporal testsuite.WorkflowTestSuite
	temporal.SetLogger(sdklog.NewStructuredLogger(s.Log))
	s.env = temporal.NewTestWorkflowEnvironment()
	s.env.SetTestTimeout(patience)
	s.env.SetWorkerOptions(sdk.Options{DeadlockDetectionTimeout: patience, MaxHeartbeatThrottleInterval: activities.HeartbeatEvery})
	// Skipped time stands still while steps run. It starts ahead, so that no gate expires by the real clock.
	s.env.SetStartTime(time.Now().Add(patience))
	s.parts = s.Executor.Parts
	s.parts.Models, s.parts.SkipWaits, s.parts.Now = scriptedModel{s.script.Model, s.seen}, true, s.env.Now
	s.parts.Wake = func(_ context.Context, _, step string) { s.env.SignalWorkflow(ontology.SignalWake, step) }
	return s, nil
}

func (s *stage) openWorker(ctx context.Context, p *project) error {
	dir, err := os.MkdirTemp("", "tidemark-test-")
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(dir) })
	servers, stop, err := serveTools(p.tools(s.script), s.seen)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, stop)
	settings := p.settings
	settings.Servers = servers
	w, err := worker.Open(ctx, worker.Options{Config: &settings, DataDir: dir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	s.undo, s.Service = append(s.undo, w.Stop), w.Service()
	stored, err := s.Catalog.Put(ctx, p.items)
	for _, item := range stored {
		if item.Status == catalog.Refused {
			return ontology.Failf(ontology.CodeConflict, "%s: %s", p.file, item.Conflict)
		}
	}
	return err
}

func (s *stage) close() {
	for _, undo := range slices.Backward(s.undo) {
		_ = undo() // none of it is used again
	}
}

// play runs the workflow until it ends, or waits for a decision that the script does not give.
func (s *stage) play(ctx context.Context) (*record, error) {
	s.Executor = executor.New(s.parts)
	row, err := s.Executor.Admit(ctx, executor.Application{Principal: ontology.Home(), Request: ontology.RunRequest{
		Workflow: s.workflow, Task: s.script.Task, Inputs: s.script.Inputs, Capture: true,
	}})
	if failure, ok := errors.AsType[*ontology.Failure](err); ok {
		s.seen.envelope = &ontology.Envelope{Status: refused, Error: failure}
		return s.seen, nil
	} else if err != nil {
		return nil, err
	}
	s.run = row.ID
	workflows.Register(s.env)
	(&activities.Activities{Executor: s.Executor, Recorder: s.Recorder}).Register(s.env)
	s.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: row.WorkflowID, WorkflowRunTimeout: 2 * horizon})
	reviewers := s.review(ctx)
	s.env.RegisterDelayedCallback(func() {
		err = s.observe(ctx)
		s.env.CancelWorkflow()
	}, horizon)
	defer context.AfterFunc(ctx, s.env.CancelWorkflow)()
	s.env.ExecuteWorkflow(ontology.WorkflowRun, ontology.JSON(ontology.Start{RunID: s.run}), int64(0))
	if s.seen.envelope == nil && err == nil {
		err = s.observe(ctx)
	}
	return s.seen, cmp.Or(ctx.Err(), reviewers.err, err)
}

// observe reads the run as it stands.
func (s *stage) observe(ctx context.Context) (err error) {
	if s.seen.envelope, err = s.Status(ctx, ontology.Home(), s.run); err != nil {
		return err
	}
	for _, step := range append([]ontology.StepState{{}}, s.seen.envelope.Steps...) {
		outcome, err := s.Journal.Outcome(ctx, s.run, step.ID)
		if err != nil {
			return err
		} else if outcome != nil {
			s.seen.outputs[step.ID] = outcome.Output
		}
	}
	transcript, err := s.Transcript(ctx, ontology.Home(), s.run, "")
	for _, message := range transcript {
		if message.Role != model.RoleAssistant {
			s.seen.shown[message.Step] += message.Content + "\n"
		}
	}
	return err
}
