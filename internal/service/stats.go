package service

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

// statKinds are the kinds of reward key.
var statKinds = []string{"workflow", "skill", "agent", "tool", "dispatch", "shape", "reasoning", "sampling"}

// Stats sums up the uses of each workflow, skill, agent, tool and choice of the planner, or of one kind.
// The sums cover every caller and tenant, so only admins may read them.
func (s *Service) Stats(ctx context.Context, p ontology.Principal, kind string) ([]provenance.Stat, error) {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return nil, err
	}
	kinds := statKinds
	if kind != "" {
		if kinds = []string{strings.TrimSuffix(kind, "s")}; !slices.Contains(statKinds, kinds[0]) {
			return nil, ontology.Failf(ontology.CodeInvalid, "unknown kind %q: use %s", kind, strings.Join(statKinds, ", "))
		}
	}
	if err := s.Recorder.Drain(ctx, ""); err != nil {
		return nil, err
	}
	return s.Recorder.Stats(ctx, kinds...)
}

// Outcomes returns a page of closed traces, oldest first, to an admin. They hold no content.
func (s *Service) Outcomes(ctx context.Context, p ontology.Principal, filter provenance.OutcomeFilter) (page ontology.Page[provenance.RunTrace], err error) {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return page, err
	}
	if err := s.Recorder.Drain(ctx, ""); err != nil {
		return page, err
	}
	return s.Recorder.Outcomes(ctx, filter)
}
