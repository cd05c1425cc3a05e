package plan

import (
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// generalTools returns the tools of the general agent, when the caller has not listed them.
func (g *gateway) generalTools(recipe Recipe, profile *ontology.ExecutionProfile) (tools []string) {
	switch target := recipe.Target; {
	case target.ID == ontology.ServerNode(target.Name):
		return []string{target.Name + "/*"}
	case profile.DirectComplete && len(g.goal.RequiredTools) == 0:
		return nil
	}
	for _, server := range profile.ToolServers {
		tools = append(tools, server+"/*")
	}
	defaults := slices.DeleteFunc(slices.Clone(g.cfg.Skills.DefaultTools), func(tool string) bool {
		return !isBare(tool) && !strings.HasSuffix(tool, "/*") && !g.policy.MayUse(g.who, tool)
	})
	return slices.Concat(tools, recipe.Tools, defaults)
}

// allowed returns allowed_tools, qualified and found on their live servers, or nil if there are none.
func (g *gateway) allowed(b *binder) ([]string, error) {
	var allowed []string
	for _, name := range g.goal.AllowedTools {
		server := g.goal.ToolServer
		if server != "" && isBare(name) {
			name = server + "/" + name
		}
		if server != "" && !strings.HasPrefix(name, server+"/") {
			return nil, ontology.Failf(ontology.CodeInvalid, "allowed_tools: %s is not a tool of the tool_server %s", name, server)
		}
		name, err := b.tool(name, "")
		if err != nil {
			return nil, refusalOf("allowed_tools", err)
		}
		if slices.Contains(allowed, name) {
			return nil, ontology.Failf(ontology.CodeInvalid, "allowed_tools: %s is listed twice", name)
		}
		allowed = append(allowed, name)
	}
	slices.Sort(allowed)
	_, err := g.fleet.Resolve(g.ctx, allowed)
	return allowed, refusalOf("allowed_tools", err)
}

func refusalOf(parameter string, err error) error {
	if err == nil {
		return nil
	}
	return ontology.Failf(ontology.CodeOf(err), "%s: %v", parameter, err)
}

// scopeSkill gives the binder the skill as the contract narrows it, so that
// tools which the run cannot call need not resolve.
func (g *gateway) scopeSkill(b *binder, name string, allowed []string) error {
	stored, err := g.catalog.Skill(g.ctx, name, g.policy.Browsable(g.who))
	if err != nil {
		return err
	}
	skill := *stored
	if server := g.goal.ToolServer; server != "" {
		skill.Server, skill.Tools, skill.AllowedTools = server, onServer(skill.Tools, server), onServer(skill.AllowedTools, server)
	}
	if allowed != nil {
		skill.Tools, skill.AllowedTools = nil, nil
	}
	b.skills[name] = &skill
	return nil
}

// onServer keeps one server's tools, and takes bare names to be among them.
func onServer(names []string, server string) (kept []string) {
	for _, name := range names {
		if isBare(name) {
			kept = append(kept, server+"/"+name)
		} else if strings.HasPrefix(name, server+"/") {
			kept = append(kept, name)
		}
	}
	return kept
}

// confine applies allowed_tools, read_only and required_tools to an agent.
func (g *gateway) confine(b *binder, binding *Binding, allowed []string) (err error) {
	if allowed != nil {
		binding.Tools, binding.Closed = allowed, true
	}
	if g.goal.ReadOnly {
		live, err := g.fleet.Resolve(g.ctx, binding.Tools)
		if err != nil {
			return err
		}
		binding.Tools = nil
		for _, tool := range live {
			ruling := g.policy.Judge(policy.Call{Tool: tool.Qualified(), ReadOnly: true, Principal: g.who})
			if tool.ReadOnly && (ruling.Tier == ontology.TierAuto || ruling.Tier == ontology.TierNotify) {
				binding.Tools = append(binding.Tools, tool.Qualified())
			}
		}
	}
	if binding.RequiredTools, err = b.required(g.goal.RequiredTools, binding.Tools, g.goal.ToolServer); err == nil {
		_, err = g.fleet.Resolve(g.ctx, binding.RequiredTools)
	}
	return refusalOf("required_tools", err)
}
