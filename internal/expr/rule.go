package expr

import (
	"encoding/json"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/tidemark-run/tidemark/ontology"
)

// Rule is the condition of a policy rule, over args, workflow, step and principal.
type Rule struct{ condition *Expr }

// CompileRule parses and checks a rule's condition.
func CompileRule(source string) (*Rule, error) {
	text := &Type{Kinds: Text}
	texts := &Type{Kinds: List, Items: text}
	known := map[string]*Type{
		"args": {Kinds: Object}, "workflow": text, "step": text,
		"principal": Record(map[string]*Type{"id": text, "tenant": text, "groups": texts, "scopes": texts}),
	}
	e, err := compile(strings.TrimSpace(source), &Env{}, func(name string) (*Type, error) { return pick("name", name, known) })
	if err == nil {
		err = e.Expect(Bool)
	}
	if err != nil {
		return nil, err
	}
	return &Rule{e}, nil
}

// Match evaluates the condition for one call.
func (r *Rule) Match(args json.RawMessage, workflow, step string, p ontology.Principal) (bool, error) {
	arguments := NewValue(args)
	return r.condition.truth(r.condition.run(func(name string) any {
		switch name {
		case "args":
			return arguments
		case "workflow":
			return types.String(workflow)
		case "step":
			return types.String(step)
		case "principal":
			return map[string]any{"id": p.ID, "tenant": p.Tenant, "groups": p.Groups, "scopes": p.Scopes}
		}
		return nil
	}))
}
