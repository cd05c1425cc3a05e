package engine

import (
	"github.com/tidemark-run/tidemark/internal/cluster"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/tools"
)

// checkUsable builds those parts of an engine that can refuse a config which has
// loaded, and drops them. It opens no store, starts no server and dials nothing,
// so it is safe beside the engine that the config is to replace.
func checkUsable(cfg *config.Config) error {
	if _, err := policy.New(cfg.Policy, cfg.ACL); err != nil {
		return err
	}
	if _, err := cluster.Options(cfg.Temporal); err != nil {
		return err
	}
	models, err := model.NewRouter(cfg.Models)
	if err != nil {
		return err
	}
	models.Close()
	fleet, err := tools.NewFleet(cfg.Servers, nil)
	if err != nil {
		return err
	}
	return fleet.Close()
}
