package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/workflows"
)

const (
	// temporalPatience bounds a call to Temporal that follows a change in the journal.
	temporalPatience = 15 * time.Second
	maxSteeringBytes = 64 << 10
)

// Start admits a run and hands it to Temporal. The request stays in the journal; the workflow gets a reference.
func (s *Service) Start(ctx context.Context, p ontology.Principal, req ontology.RunRequest) (ontology.RunID, error) {
	row, err := s.Executor.Admit(ctx, executor.Application{Principal: p, Request: req})
	if err != nil {
		return "", err
	}
	if err := s.launch(ctx, row); err != nil {
		// A caller with a key can safely ask again. Any other must be able to trust that nothing runs.
		if req.Key == "" {
			err = errors.Join(err, s.Executor.Close(context.WithoutCancel(ctx), row.ID, ontology.CodeUnavailable))
		}
		return "", err
	}
	return row.ID, nil
}

// launch starts the workflow of an admitted run, unless it has one.
func (s *Service) launch(ctx context.Context, row *journal.Run) error {
	if row.Execution != "" || row.Status.Settled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), temporalPatience)
	defer cancel()
	workflowType, err := s.Executor.WorkflowType(ctx, row.ID)
	if err != nil {
		return err
	}
	_, err = s.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: row.WorkflowID, TaskQueue: s.Config.Temporal.TaskQueue, EnableEagerStart: true, StaticSummary: row.Name,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		TypedSearchAttributes: temporal.NewSearchAttributes(workflows.Attributes(row.ID, row.Name)...),
	}, workflowType, ontology.Start{RunID: row.ID})
	if err != nil {
		s.Log.WarnContext(ctx, "cannot start a workflow", "run_id", row.ID, "error", err)
		return ontology.Failf(ontology.CodeUnavailable, "Temporal did not take %s: see the engine's log", row.ID)
	}
	return nil
}

// Wake tells a workflow that its waiting step can go on. A wake-up that is lost is repeated by the janitor.
func (s *Service) Wake(ctx context.Context, workflowID, step string) {
	s.tell(ctx, workflowID, func(ctx context.Context) error {
		return s.Temporal.SignalWorkflow(ctx, workflowID, "", ontology.SignalWake, step)
	})
}

// tell passes on to a workflow what the journal already holds.
func (s *Service) tell(ctx context.Context, workflowID string, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), temporalPatience)
	defer cancel()
	err := send(ctx)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
		s.Log.WarnContext(ctx, "cannot reach a workflow", "workflow_id", workflowID, "error", err)
	}
}

// Cancel closes a run in the journal, so that no call starts, and then cancels its workflow. A closed run stays as it is.
func (s *Service) Cancel(ctx context.Context, p ontology.Principal, id ontology.RunID) (*ontology.Envelope, error) {
	row, err := s.controllable(ctx, p, id)
	if err != nil {
		return nil, err
	}
	if !row.Status.Settled() {
		if err := s.Executor.Close(ctx, id, ontology.CodeCancelled); err != nil {
			return nil, err
		}
		s.tell(ctx, row.WorkflowID, func(ctx context.Context) error {
			_, err := s.dismiss(ctx, row)
			return err
		})
	}
	return s.envelope(ctx, id)
}

// Retry starts a run that keeps a closed run's finished work. It runs with the caller's rights.
func (s *Service) Retry(ctx context.Context, p ontology.Principal, id ontology.RunID, req ontology.RetryRequest) (ontology.RunID, error) {
	row, err := s.controllable(ctx, p, id)
	if err != nil {
		return "", err
	}
	if row, err = s.Executor.Retry(ctx, p, row, req); err != nil {
		return "", err
	}
	return row.ID, s.launch(ctx, row)
}

// Steer leaves a message for the next turn of each of a run's agents.
func (s *Service) Steer(ctx context.Context, p ontology.Principal, id ontology.RunID, text string) error {
	if _, err := s.controllable(ctx, p, id); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(text) == "":
		return ontology.Failf(ontology.CodeInvalid, "the steering text is empty")
	case len(text) > maxSteeringBytes:
		return ontology.Failf(ontology.CodeLimit, "the steering text is longer than the limit of %d KiB", maxSteeringBytes>>10)
	}
	return s.Journal.Steer(ctx, id, text)
}

// Forget erases a closed run's content.
func (s *Service) Forget(ctx context.Context, p ontology.Principal, id ontology.RunID) error {
	if _, err := s.controllable(ctx, p, id); err != nil {
		return err
	}
	return s.Executor.Forget(ctx, id)
}
