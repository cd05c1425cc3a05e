// Package service holds every use case, once. The front doors only translate;
// each method here checks its caller's rights.
package service

import (
	"context"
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
