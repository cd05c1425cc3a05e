package cli

import (
	"context"
	"log/slog"

	sdklog "go.temporal.io/sdk/log"

	"github.com/tidemark-run/tidemark/internal/cluster"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/neo4j"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// storeProbes checks the stores that the config places outside the home.
func storeProbes(cfg *config.Config) (probes []probe) {
	if url := cfg.Journal.URL; url != "" {
		probes = append(probes, probe{"store", "journal", func(ctx context.Context) (string, error) {
			return "PostgreSQL answers", journal.ReachPostgres(ctx, url)
		}})
	}
	if cfg.Graph.URL != "" {
		probes = append(probes, probe{"store", "graph", func(ctx context.Context) (string, error) { return checkGraph(ctx, cfg.Graph) }})
	}
	if !cfg.Temporal.Embedded() {
		probes = append(probes, probe{"store", "temporal", func(ctx context.Context) (string, error) { return checkTemporal(ctx, cfg.Temporal) }})
	}
	return probes
}

func checkGraph(ctx context.Context, settings config.Graph) (string, error) {
	store, err := neo4j.Open(ctx, settings)
	if err != nil {
		return "", err
	}
	defer store.Close()
	_, _, err = store.Find(ctx, graph.Query{Label: ontology.LabelWorkflow, Limit: 1, Properties: graph.NoProperties})
	return "Neo4j answers, and has its indexes", err
}

func checkTemporal(ctx context.Context, settings config.Temporal) (string, error) {
	options, err := cluster.Options(settings)
	if err != nil {
		return "", err
	}
	options.Logger = sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := cluster.Dial(ctx, options)
	if err != nil {
		return "", err
	}
	temporal.Close()
	return "the namespace " + options.Namespace + " answers, and has its search attributes", nil
}
