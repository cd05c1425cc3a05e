package service

import (
	"github.com/tidemark-run/tidemark/internal/notify"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// Webhooks lists the `notify` webhooks with their events and signing secrets, derived ones included.
func (s *Service) Webhooks(p ontology.Principal) ([]notify.Webhook, error) {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return nil, err
	}
	return notify.Webhooks(s.Config.Notify, s.Keys), nil
}
