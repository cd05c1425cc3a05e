package plan

import (
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// Again holds the request that a plan was made from to what was chosen for it, so that a retry neither drafts nor searches anew.
func (p *Plan) Again(req ontology.RunRequest) ontology.RunRequest {
	switch target := p.Resolution; target.Source {
	case SourceComposed:
		req.Draft = p.Root.Definition
	case sourceSearch:
		goal := *req.Goal
		if goal.AgentName = target.Name; target.Kind != string(catalog.KindTool) {
			goal.AgentName = target.Kind + ":" + target.Name // a skill and a workflow may share a name
		}
		req.Goal = &goal
	}
	return req
}
