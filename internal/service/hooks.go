package service

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/ontology"
)

// Hook starts a workflow that declares a hook, as the caller, with event as inputs.event.
// One caller's events with equal hook keys share the first one's run.
func (s *Service) Hook(ctx context.Context, p ontology.Principal, name string, event json.RawMessage, priority ontology.Priority) (*ontology.Envelope, error) {
	if err := s.Policy.CheckRun(p, name); err != nil {
		return nil, err
	}
	def, digest, err := s.Catalog.Workflow(ctx, name, s.Policy.Browsable(p))
	if err != nil {
		return nil, err
	}
	if def.Hook == nil {
		return nil, ontology.Failf(ontology.CodeNotFound, "the workflow %s declares no hook: add `hook: {}` to its definition", name)
	}
	program, err := (&plan.Flow{Digest: digest, Definition: def}).Program()
	if err != nil {
		return nil, err
	}
	req := ontology.RunRequest{Workflow: name, Inputs: map[string]json.RawMessage{"event": event}, Priority: priority}
	if program.HookKey != nil {
		key, err := hookKey(program, req.Inputs)
		if err != nil {
			return nil, err
		}
		req.Key, req.KeyAlone = fmt.Sprintf("hook %s %x", name, sha256.Sum256(key)), true
	}
	return s.StartAndAwait(ctx, p, req, 0, nil)
}

func hookKey(program *plan.Program, given map[string]json.RawMessage) (json.RawMessage, error) {
	inputs, err := program.Inputs(given)
	if err != nil {
		return nil, err
	}
	scope := &expr.Scope{Inputs: map[string]*expr.Value{}, StartedAt: time.Now()}
	for name, value := range inputs {
		scope.Inputs[name] = expr.NewValue(value)
	}
	key, err := program.HookKey.JSON(scope)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeExpression, "hook.key: %v", err)
	}
	if ontology.Text(key) == "" { // all such events would be taken for one
		return nil, ontology.Failf(ontology.CodeExpression, "hook.key is empty for this event")
	}
	return key, nil
}
