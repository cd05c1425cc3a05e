package plan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// Planner makes the plans of runs. It is safe for concurrent use.
type Planner struct {
	cfg     *config.Config
	catalog *catalog.Catalog
	policy  *policy.Policy
	fleet   *tools.Fleet
	recipes *lru.Cache[string, Recipe]
	// Outcomes chooses the shape, reasoning and sampling of goals.
	Outcomes *OutcomeRouter
}

// New returns a planner. It does no I/O.
func New(cfg *config.Config, cat *catalog.Catalog, pol *policy.Policy, fleet *tools.Fleet) *Planner {
	recipes, _ := lru.New[string, Recipe](maxRecipes) // fails only for a size below 1
	return &Planner{cfg: cfg, catalog: cat, policy: pol, fleet: fleet, recipes: recipes, Outcomes: newOutcomeRouter()}
}

// Resolve is admit's check of a request: shape, ACL, inputs, routes, servers and
// depth. It returns the plan, and the inputs with their defaults filled in.
func (p *Planner) Resolve(ctx context.Context, who ontology.Principal, req ontology.RunRequest) (*Plan, map[string]json.RawMessage, error) {
	if req.Dispatch != nil {
		plan, err := p.resolveDispatch(ctx, who, req)
		return plan, nil, err
	}
	if req.Draft != nil {
		return p.resolveDraft(ctx, who, req)
	}
	if req.Goal != nil {
		return p.resolveGoal(ctx, who, req)
	}
	if req.Workflow == "" {
		return nil, nil, ontology.Failf(ontology.CodeInvalid, "name the workflow to run")
	}
	b := p.binder(ctx, who)
	root, err := b.load(req.Workflow)
	if err != nil {
		return nil, nil, err
	}
	program, err := root.Program()
	if err != nil {
		return nil, nil, err
	}
	inputs, err := program.Inputs(req.Inputs)
	if err != nil {
		return nil, nil, err
	}
	plan, err := b.bindRoot(root)
	return plan, inputs, err
}

// Bind plans a definition that is not stored. The ACL is applied to everything
// that its steps name; whether who may run the definition itself is for the caller to say.
func (p *Planner) Bind(ctx context.Context, who ontology.Principal, def *ontology.Definition) (*Plan, error) {
	return p.binder(ctx, who).bindUnstored(def)
}

func (b *binder) bindUnstored(def *ontology.Definition) (*Plan, error) {
	root, err := unstored(def)
	if err != nil {
		return nil, err
	}
	return b.bindRoot(root)
}

func unstored(def *ontology.Definition) (*Flow, error) {
	encoded, err := json.Marshal(def)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeInvalidDefinition, "the definition is not JSON: %v", err)
	}
	if len(encoded) > ontology.MaxDefinitionBytes {
		return nil, ontology.Failf(ontology.CodeLimit, "the definition is larger than the limit of %d MiB", ontology.MaxDefinitionBytes>>20)
	}
	digest := sha256.Sum256(encoded)
	return &Flow{Digest: hex.EncodeToString(digest[:]), Definition: def}, nil
}
