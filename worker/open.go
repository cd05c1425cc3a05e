package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/executor"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/neo4j"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/tools"
)

// prepare checks the options, and makes the data folder if anything will be in it.
func (o Options) prepare() error {
	switch cfg := o.Config; {
	case cfg == nil || cfg.Temporal.TaskQueue == "":
		return errors.New("worker.Options needs a Config from worker.LoadConfig")
	case cfg.Journal.URL != "" && cfg.Graph.URL != "":
		return nil
	case o.DataDir == "":
		return errors.New("worker.Options needs a DataDir, unless the config has keys, journal.url and graph.url")
	}
	return os.MkdirAll(o.DataDir, 0o700)
}

// open fills in the service's parts, and notes how to close each.
func (w *Worker) open(ctx context.Context) (err error) {
	s, cfg := w.service, w.options.Config
	if s.Policy, err = policy.New(cfg.Policy, cfg.ACL); err != nil {
		return err
	}
	if s.Keys, err = w.keys(); err != nil {
		return err
	}
	if s.Journal, err = w.openJournal(ctx); err != nil {
		return err
	}
	w.atStop(s.Journal.Close)
	if s.Graph, err = w.openGraph(ctx); err != nil {
		return err
	}
	w.atStop(s.Graph.Close)
	if s.Models, err = model.NewRouter(cfg.Models); err != nil {
		return err
	}
	w.atStop(func() error { s.Models.Close(); return nil })
	if s.Fleet, err = tools.NewFleet(cfg.Servers, s.Log); err != nil {
		return err
	}
	w.atStop(s.Fleet.Close)
	s.Recorder = provenance.New(s.Graph, s.Journal, s.Keys, s.Log)
	s.Catalog = catalog.New(s.Graph, w.catalogOptions())
	s.Planner = plan.New(cfg, s.Catalog, s.Policy, s.Fleet)
	s.Executor = executor.New(executor.Parts{
		Keys: s.Keys, Journal: s.Journal, Planner: s.Planner, Policy: s.Policy, Models: s.Models, Fleet: s.Fleet, Log: s.Log, Wake: s.Wake,
	})
	return nil
}

func (w *Worker) path(file string) string { return filepath.Join(w.options.DataDir, file) }

// keys reads the deployment keys. One is made only for a home that has no journal yet.
func (w *Worker) keys() (*seal.Keyring, error) {
	cfg := w.options.Config
	if len(cfg.Keys) > 0 {
		return seal.NewKeyring(cfg.Keys...)
	}
	if _, err := os.Stat(w.path(config.KeyFile)); errors.Is(err, fs.ErrNotExist) {
		if cfg.Journal.URL != "" {
			return nil, errors.New("workers that share a journal must share a key: set `keys` in the config")
		}
		if _, err := os.Stat(w.path(config.JournalFile)); err == nil {
			return nil, fmt.Errorf("the deployment key %s is missing, and the journal cannot be read without it: restore that file", w.path(config.KeyFile))
		}
	}
	secrets, err := config.Home{Data: w.options.DataDir}.Secret(config.KeyFile, seal.GenerateKey)
	if err != nil {
		return nil, err
	}
	return seal.NewKeyring(secrets...)
}

func (w *Worker) openJournal(ctx context.Context) (*journal.Journal, error) {
	if url := w.options.Config.Journal.URL; url != "" {
		return journal.OpenPostgres(ctx, url, w.service.Keys)
	}
	return journal.OpenSQLite(ctx, w.path(config.JournalFile), w.service.Keys)
}

func (w *Worker) openGraph(ctx context.Context) (graph.Store, error) {
	if cfg := w.options.Config.Graph; cfg.URL != "" {
		return neo4j.Open(ctx, cfg)
	}
	return sqlite.Open(w.path(config.GraphFile))
}

func (w *Worker) catalogOptions() catalog.Options {
	s := w.service
	options := catalog.Options{Rewards: s.Recorder.Rewards, Log: s.Log}
	if route := s.Config.Search.Embedding; route != "" {
		options.EmbeddingModel = route + "/" + s.Config.Models[route].Model
		options.Embed = func(ctx context.Context, texts []string) ([][]float32, error) {
			return s.Models.Embed(ctx, route, texts)
		}
	}
	return options
}
