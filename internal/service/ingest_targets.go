package service

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

// unknownTargets tells which steps of workflow skills name no stored skill or no live tool.
type unknownTargets struct {
	*Service
	who ontology.Principal
	// live holds each way to name a tool. The servers are asked once, and only if a step names one.
	live map[string]bool
}

func (u *unknownTargets) of(ctx context.Context, file string, def *ontology.Definition) (warnings []ontology.Fault, _ error) {
	var roles, plain, missing []string
	for _, step := range def.Steps {
		if step.Role != "" {
			roles = append(roles, step.Role)
		}
	}
	stored, err := u.Catalog.Stored(ctx, catalog.KindSkill, roles)
	if err != nil {
		return nil, err
	}
	for _, step := range def.Steps {
		if step.Role != "" && !stored[step.Role] {
			plain = append(plain, step.ID)
		}
		if len(step.Tools) > 0 && u.live == nil {
			if err := u.listTools(ctx); err != nil {
				return nil, err
			}
		}
		if absent := slices.DeleteFunc(slices.Clone(step.Tools), func(tool string) bool { return u.live[tool] }); len(absent) > 0 {
			missing = append(missing, fmt.Sprintf("%s (%s)", step.ID, strings.Join(absent, ", ")))
		}
	}
	warn := func(message string, steps []string) {
		if len(steps) > 0 {
			warnings = append(warnings, ontology.Fault{File: file, Warning: true, Message: message + strings.Join(steps, ", ")})
		}
	}
	warn("these steps name no stored skill, and run as plain agents in their roles: ", plain)
	warn("these steps name tools that no server offers, and runs are refused until one does: ", missing)
	return warnings, nil
}

func (u *unknownTargets) listTools(ctx context.Context) error {
	listed, err := u.Tools(ctx, u.who)
	u.live = map[string]bool{}
	for _, tool := range listed {
		u.live[tool.Name], u.live[path.Base(tool.Name)], u.live[path.Dir(tool.Name)+"/*"] = true, true, true
	}
	return err
}
