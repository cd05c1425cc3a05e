package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// skillTools returns the tools that a skill brings. One that names none gets
// all of its provider server's or, unless its step names some, skills.default_tools.
func (b *binder) skillTools(skill *catalog.Skill, stepHasTools bool) ([]string, error) {
	granted, err := b.tools(skill.Tools, skill.Server)
	if err == nil {
		for _, name := range skill.AllowedTools {
			if tool, err := b.tool(name, skill.Server); err == nil && !b.withheld(tool) {
				granted = append(granted, tool)
			}
		}
		if len(granted) > 0 || stepHasTools {
			return granted, nil
		}
		fallback := b.cfg.Skills.DefaultTools
		if skill.Server != "" {
			fallback = []string{skill.Server + "/*"}
		}
		granted, err = b.tools(fallback, "")
	}
	if failure, refused := errors.AsType[*ontology.Failure](err); refused {
		return nil, ontology.Failf(failure.Code, "skill %q: %s", skill.Name, failure.Message)
	}
	return granted, err
}

// withheld reports whether a qualified tool's server answers, and does not offer it. A step waits for one that is down.
func (b *binder) withheld(tool string) bool {
	server, name, _ := strings.Cut(tool, "/")
	if name == "*" {
		return false
	}
	found, _, err := b.search(name, []string{server})
	return err == nil && len(found) == 0
}

func (b *binder) tools(names []string, home string) (qualified []string, err error) {
	qualified = slices.Clone(names)
	for i, name := range names {
		if qualified[i], err = b.tool(name, home); err != nil {
			return nil, err
		}
	}
	return qualified, nil
}

// tool qualifies a name and checks its server and the ACL. Only a bare name needs a live server.
// What server/* stands for is not known yet, so the ACL is applied to each of its calls instead.
func (b *binder) tool(name, home string) (_ string, err error) {
	if err := checkTool(b.cfg, name); err != nil {
		return "", invalid(err)
	}
	if isBare(name) {
		if name, err = b.qualify(name, home); err != nil {
			return "", err
		}
	}
	if strings.HasSuffix(name, "/*") {
		return name, nil
	}
	return name, b.policy.CheckUse(b.who, name)
}

// required qualifies required tools. A bare name means first the step's own tool of that name.
func (b *binder) required(names, have []string, home string) ([]string, error) {
	names = slices.Clone(names)
	for i, name := range names {
		same := slices.DeleteFunc(slices.Clone(have), func(tool string) bool { return !strings.HasSuffix(tool, "/"+name) })
		if isBare(name) && len(same) == 1 {
			names[i] = same[0]
		}
	}
	names, err := b.tools(names, home)
	for _, name := range names {
		if err := checkRequired(have, name); err != nil {
			return nil, invalid(err)
		}
	}
	return names, err
}

// offer is what one server answered when asked for its tools.
type offer struct {
	tools []*tools.Tool
	err   error
}

// qualify finds the one server that offers a tool, looking at home first. It never
// guesses: while a server cannot be asked, a name that home does not offer is refused.
func (b *binder) qualify(name, home string) (string, error) {
	servers := b.fleet.Servers()
	if slices.Contains(servers, home) {
		if found, _, err := b.search(name, []string{home}); err != nil || len(found) == 1 {
			return home + "/" + name, err
		}
	}
	found, others, err := b.search(name, servers)
	switch {
	case len(found) > 1:
		return "", ontology.Failf(ontology.CodeToolUnresolved, "tool %q is ambiguous: write %s", name, strings.Join(found, " or "))
	case err != nil:
		return "", err
	case len(found) == 1:
		return found[0], nil
	}
	hint := document.Suggest(name, others)
	if slices.Contains(servers, name) {
		hint = fmt.Sprintf(" (for all tools of that server, write %s/*)", name)
	}
	return "", ontology.Failf(ontology.CodeToolUnresolved, "no configured MCP server offers a tool named %q%s", name, hint)
}

// search returns the qualified tools that have this name, and the names of all others.
func (b *binder) search(name string, servers []string) (found, others []string, err error) {
	offers := make([]offer, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		var asked bool
		if offers[i], asked = b.offers[server]; !asked {
			asking.Go(func() { offers[i].tools, offers[i].err = b.fleet.List(b.ctx, server) })
		}
	}
	asking.Wait()
	for i, server := range servers {
		if b.offers[server] = offers[i]; offers[i].err != nil {
			err = ontology.Failf(ontology.CodeOf(offers[i].err), "cannot look for tool %q on server %s, so write it as server/tool: %v", name, server, offers[i].err)
		}
		for _, tool := range offers[i].tools {
			if tool.Name == name {
				found = append(found, tool.Qualified())
			} else {
				others = append(others, tool.Name)
			}
		}
	}
	return found, others, err
}
