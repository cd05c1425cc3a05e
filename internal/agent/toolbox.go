package agent

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// builtinServer stands in provenance for the server of a built-in tool.
const builtinServer = "tidemark"

// Builtin is a read-only tool that the worker itself answers.
type Builtin struct {
	model.Tool
	Run func(arguments json.RawMessage) (string, error)
}

// toolbox is all that one conversation may call, by the names that the model sees.
type toolbox struct {
	tools    map[string]*tools.Tool
	builtins map[string]Builtin
	// offered are those that the model is shown, and found the names of those among them that it searched for, oldest first.
	offered []model.Tool
	found   []string
}

func newToolbox(task *Task) *toolbox {
	box := &toolbox{tools: make(map[string]*tools.Tool, len(task.Tools)), builtins: map[string]Builtin{}}
	for _, tool := range task.Tools {
		box.tools[model.FunctionName(tool.Qualified())] = tool
	}
	box.stock(task)
	for _, builtin := range task.Builtins {
		box.add(builtin)
	}
	return box
}

func (b *toolbox) offers(name string) bool {
	return slices.ContainsFunc(b.offered, func(tool model.Tool) bool { return tool.Name == name })
}

// offer shows the model those of some tools that it does not see yet.
func (b *toolbox) offer(more []*tools.Tool) {
	for _, tool := range more {
		if name := model.FunctionName(tool.Qualified()); !b.offers(name) {
			b.offered = append(b.offered, model.Tool{Name: name, Description: tool.Description, Schema: tool.Schema})
		}
	}
}

// add offers a built-in tool, unless one of that name is on offer.
func (b *toolbox) add(builtin Builtin) {
	if _, known := b.builtins[builtin.Name]; !known {
		b.builtins[builtin.Name] = builtin
		b.offered = append(b.offered, builtin.Tool)
	}
}

// find looks a name up. Small models often drop the server's prefix, which does no harm when only one tool fits.
func (b *toolbox) find(name string) (found *tools.Tool) {
	if tool := b.tools[name]; tool != nil {
		return tool
	}
	for _, tool := range b.tools {
		if tool.Name == name || tool.Qualified() == name {
			if found != nil {
				return nil
			}
			found = tool
		}
	}
	return found
}

// call turns what the model asked for into the place's nth call.
func (b *toolbox) call(n int, asked model.Call) Call {
	call := Call{N: n, Arguments: json.RawMessage(asked.Arguments)}
	if builtin, ok := b.builtins[asked.Name]; ok {
		call.Tool, call.builtin = &tools.Tool{Server: builtinServer, Name: builtin.Name, ReadOnly: true}, builtin.Run
	} else if call.Tool = b.find(asked.Name); call.Tool == nil {
		names := slices.Sorted(maps.Keys(b.tools))
		call.Refusal = ontology.Failf(ontology.CodeOutOfScope, "this step has no tool named %q. Its tools are: %s",
			asked.Name, strings.Join(names[:min(len(names), 40)], ", "))
	}
	return call
}
