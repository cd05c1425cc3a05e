package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// What a model is offered is bounded, so that a small one can read it.
const (
	maxStockAgents      = 6
	maxStockTools       = 16
	maxStockDescription = 200
)

const composeInstructions = `You design a workflow that meets a goal. You do not carry the goal out.
A workflow is a few steps. An AI agent does each step. It sees only its own task and the outputs of the steps in its depends_on, and it can call only the tools in its tools.
Use as few steps as the goal needs. Give a step only the tools that it needs. Steps that do not depend on each other run at once. The last step gives the result.
Use no name that is not listed below.
Only where the goal asks for a person's approval, add a step with "kind": "gate" and no tools, whose task is the question, and let later steps depend on it.`

// composeExample comes last, where a small model heeds it most.
const composeExample = `

Answer with only JSON. With other tools, and the goal "Mail the forecast to Ann", the answer is:
{"name": "weather-mail", "description": "Mail the forecast to Ann.", "steps": [` +
	`{"id": "fetch", "depends_on": [], "task": "Get the forecast for today.", "tools": ["weather/forecast"]}, ` +
	`{"id": "send", "depends_on": ["fetch"], "task": "Mail the forecast to Ann.", "tools": ["mail/send"]}]}`

// stock is what a draft may be made of: for each key of a step, the names that it may hold.
type stock map[string][]stocked

type stocked struct{ name, about string }

// gather finds the skills and agents that suit the goal, follows each to its
// tools, servers and route, and keeps those that the caller could run.
func (c *composer) gather() (stock, error) {
	text, _ := ontology.Clip(c.Goal, maxRead)
	hits, err := c.catalog.Search(c.ctx, catalog.Query{Text: text, Kinds: []catalog.Kind{catalog.KindSkill, catalog.KindAgent}, Limit: gatewayHits,
		Permits: func(entry catalog.Entry) bool { return !entry.Manual && c.policy.MayRun(c.who, entry.Name) }})
	if err != nil {
		return nil, err
	}
	s, b := stock{}, c.binder(c.ctx, c.who)
	for _, hit := range hits {
		step := ontology.Step{Skill: hit.Name}
		if hit.Kind == catalog.KindAgent {
			step = ontology.Step{Agent: hit.Name}
		}
		if bound, err := b.agent(&step, ontology.Bounds{}); err == nil {
			s.add(string(hit.Kind), hit.Name, hit.Description, brings(bound))
		} else if !ruledOut(err) {
			return nil, err
		}
		if len(s["skill"])+len(s["agent"]) == maxStockAgents {
			break
		}
	}
	for _, route := range slices.Sorted(maps.Keys(c.cfg.Models)) {
		if route != config.DefaultRoute && route != c.cfg.Search.Embedding {
			s.add("model", route, "", "")
		}
	}
	return s, c.gatherTools(s, text)
}

func brings(bound Binding) (note string) {
	if len(bound.Tools) > 0 {
		note = "It brings the tools " + strings.Join(bound.Tools[:min(len(bound.Tools), maxStockTools)], ", ") + "."
	}
	if bound.Model != config.DefaultRoute {
		note += " It runs on the model " + bound.Model + "."
	}
	return note
}

// gatherTools takes all usable tools if they are few, and else those that suit the goal best.
func (c *composer) gatherTools(s stock, text string) error {
	usable := map[string]ontology.ToolListing{}
	for _, tool := range c.Tools {
		if tool.Error == "" && (tool.Tier != ontology.TierForbidden || tool.Conditional) {
			usable[tool.Name] = tool
		}
	}
	names := slices.Sorted(maps.Keys(usable))
	if len(names) > maxStockTools {
		hits, err := c.catalog.Search(c.ctx, catalog.Query{Text: text, Kinds: []catalog.Kind{catalog.KindTool}, Limit: maxStockTools,
			Permits: func(entry catalog.Entry) bool { return usable[entry.Name].Name != "" }})
		if err != nil {
			return err
		}
		names = namesOf(hits)
	}
	for _, name := range names {
		s.add("tools", name, usable[name].Description, "")
	}
	return nil
}

func (s stock) add(key, name, description, note string) {
	description, _ = ontology.Clip(description, maxStockDescription)
	s[key] = append(s[key], stocked{name, strings.Join(strings.Fields(description+" "+note), " ")})
}

var stockHeadings = []struct{ key, heading string }{
	{"tools", "Tools:"},
	{"skill", `Skills. A step with "skill": NAME follows that skill's instructions:`},
	{"agent", `Agents. A step with "agent": NAME is done by that agent:`},
	{"model", `Other models, for "model": NAME. Use one only if the goal asks for it:`},
}

func (s stock) describe() string {
	var text strings.Builder
	if len(s["tools"]) == 0 {
		text.WriteString("\n\nThere are no tools.")
	}
	for _, section := range stockHeadings {
		if len(s[section.key]) > 0 {
			text.WriteString("\n\n" + section.heading)
		}
		for _, item := range s[section.key] {
			text.WriteString(strings.TrimSuffix("\n- "+item.name+": "+item.about, ": "))
		}
	}
	return text.String()
}

const namePattern = "^[a-z][a-z0-9_-]{0,40}$"

// schema lets a server that constrains its answers write only names in stock. It is
// text, since such a server writes keys in the schema's order. Where depends_on is
// optional, small models leave it out, and steps that need each other run at once.
func (s stock) schema(maxSteps int, idPattern string) json.RawMessage {
	const matching = `{"type":"string","pattern":%q}`
	name, id := fmt.Sprintf(matching, namePattern), fmt.Sprintf(matching, idPattern)
	enum := func(key string) json.RawMessage {
		names := make([]string, len(s[key]))
		for i, item := range s[key] {
			names[i] = item.name
		}
		return ontology.JSON(map[string]any{"type": "string", "enum": names})
	}
	tools := `{"type":"array","maxItems":0}`
	if len(s["tools"]) > 0 {
		tools = fmt.Sprintf(`{"type":"array","maxItems":%d,"items":%s}`, len(s["tools"]), enum("tools"))
	}
	step := fmt.Sprintf(`"id":%s,"depends_on":{"type":"array","maxItems":%d,"items":%[1]s},"task":{"type":"string"},"tools":%[3]s,"kind":{"type":"string","enum":["gate"]}`,
		id, maxSteps, tools)
	for _, key := range []string{"skill", "agent", "model"} {
		if len(s[key]) > 0 {
			step += fmt.Sprintf(`,%q:%s`, key, enum(key))
		}
	}
	return fmt.Appendf(nil, `{"type":"object","required":["name","description","steps"],"additionalProperties":false,"properties":{`+
		`"name":%s,"description":{"type":"string"},"steps":{"type":"array","minItems":1,"maxItems":%d,"items":`+
		`{"type":"object","required":["id","depends_on","task","tools"],"additionalProperties":false,"properties":{%s}}}}}`, name, maxSteps, step)
}
