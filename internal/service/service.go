// Package service holds every use case, once. The front doors only translate;
// each method here checks its caller's rights.
package service

import (
	"context"
	"errors"
	"log/slog"

	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// Parts are a worker's stores and clients.
type Parts struct {
	Config   *config.Config
	Keys     *seal.Keyring
	Journal  *journal.Journal
	Graph    graph.Store
	Catalog  *catalog.Catalog
	Planner  *plan.Planner
	Policy   *policy.Policy
	Models   *model.Router
	Fleet    *tools.Fleet
	Recorder *provenance.Recorder
	Executor *executor.Executor
	Log      *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	Parts
	Temporal client.Client

	approvers approverMemo
}

// find reads a run's row, if check lets p at it.
func (s *Service) find(ctx context.Context, p ontology.Principal, id ontology.RunID, check func(ontology.Principal, policy.Run) error) (*journal.Run, error) {
	if _, err := ontology.ParseRunID(string(id)); err != nil {
		return nil, err
	}
	row, err := s.Journal.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	if !policy.Visible(p, executor.Subject(row)) {
		return nil, journal.NoSuchRun(id)
	}
	return row, check(p, executor.Subject(row))
}

func (s *Service) readable(ctx context.Context, p ontology.Principal, id ontology.RunID) (*journal.Run, error) {
	return s.find(ctx, p, id, s.Policy.CheckRead)
}

func (s *Service) controllable(ctx context.Context, p ontology.Principal, id ontology.RunID) (*journal.Run, error) {
	return s.find(ctx, p, id, s.Policy.CheckControl)
}

// Public is what a caller is told of an error. One that is no Failure may name hosts
// and paths, so it goes to the log, under the operation's name, and not to the caller.
func (s *Service) Public(ctx context.Context, operation string, err error) *ontology.Failure {
	if failure, ok := errors.AsType[*ontology.Failure](err); ok {
		return failure
	}
	if ctx.Err() != nil {
		return ontology.Failf(ontology.CodeUnavailable, "the request was interrupted")
	}
	s.Log.Error("request failed", "operation", operation, "error", err)
	return ontology.Failf(ontology.CodeInternal, "%s failed: the engine's log has the cause", operation)
}
