package engine

import (
	"context"
	"errors"
	"os"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/graph/neo4j"
	"github.com/tidemark-run/tidemark/internal/graph/sqlite"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Offline runs work while no engine has the home. A background engine drains
// first and starts again afterwards. One in the foreground is a refusal.
func Offline(ctx context.Context, home config.Home, work func() error) error {
	done, err := takeTurn(ctx, home)
	if err != nil {
		return err
	}
	defer done()
	info, running := Running(home)
	if running && info.Background {
		cfg, err := config.Load(home.Config)
		if err == nil {
			err = checkUsable(cfg)
		}
		if err != nil { // it could not start again
			return err
		}
		if _, err := Stop(ctx, home); err != nil {
			return err
		}
	}
	release, err := lock(ctx, home)
	if err != nil {
		return err
	}
	err = work()
	release()
	if running {
		_, restartErr := spawn(ctx, home)
		err = errors.Join(err, restartErr)
	}
	return err
}

// RotateKey puts a new deployment key before the home's others, and returns the
// ids of all. Open runs keep the key that they were admitted under.
func RotateKey(ctx context.Context, home config.Home) (ids []string, err error) {
	cfg, err := config.Load(home.Config)
	if err != nil {
		return nil, err
	}
	if len(cfg.Keys) > 0 || cfg.Journal.URL != "" {
		return nil, ontology.Failf(ontology.CodeInvalid, "this home's keys are shared or in its config: "+
			"add a new key at the end of `keys` and restart every worker, then move it to the front and restart them again")
	}
	err = Offline(ctx, home, func() error {
		old, err := os.ReadFile(placeOf(home, config.KeyFile))
		if err != nil {
			return ontology.Failf(ontology.CodeNotFound, "there is no key to rotate: %v", err)
		}
		if err := home.Replace(config.KeyFile, append([]byte(seal.GenerateKey()+"\n"), old...)); err != nil {
			return err
		}
		secrets, err := home.Secret(config.KeyFile, seal.GenerateKey)
		if err != nil {
			return err
		}
		ring, err := seal.NewKeyring(secrets...)
		if err != nil {
			return err
		}
		for _, key := range ring.All() {
			ids = append(ids, key.ID)
		}
		return nil
	})
	return ids, err
}

// CopyGraph copies the home's SQLite graph into the Neo4j database that its config names.
func CopyGraph(ctx context.Context, home config.Home) (nodes, edges int, err error) {
	cfg, err := config.Load(home.Config)
	if err != nil {
		return 0, 0, err
	}
	if cfg.Graph.URL == "" {
		return 0, 0, ontology.Failf(ontology.CodeInvalid, "set graph.url in %s to the Neo4j database that is to receive the graph", home.Config)
	}
	if !exists(home, config.GraphFile) {
		return 0, 0, ontology.Failf(ontology.CodeNotFound, "%s holds no embedded graph", home.Data)
	}
	to, err := neo4j.Open(ctx, cfg.Graph)
	if err != nil {
		return 0, 0, err
	}
	defer to.Close()
	err = Offline(ctx, home, func() error {
		from, err := sqlite.Open(placeOf(home, config.GraphFile))
		if err != nil {
			return err
		}
		nodes, edges, err = graph.Copy(ctx, to, from)
		return errors.Join(err, from.Close())
	})
	return nodes, edges, err
}
