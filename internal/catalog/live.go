package catalog

import (
	"context"
	"path"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

const propDisabled = "disabled"

// SyncConfig records the configured servers and model routes, without their
// endpoints or credentials, and marks those that are gone as disabled: traces
// still point to them. It contacts nothing but the store.
func (c *Catalog) SyncConfig(ctx context.Context, cfg *config.Config) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	var batch builder
	for name := range cfg.Servers {
		batch.Updates = append(batch.Updates, graph.Update{ID: ontology.ServerNode(name), Label: ontology.LabelServer,
			Set: graph.Props{propName: name, propDisabled: false}})
	}
	for name, route := range cfg.Models {
		model := strings.ReplaceAll(route.Model, `\`, "/")
		if strings.IndexAny(model, "/.~") == 0 || strings.Contains(model, ":/") { // some servers name a model by its file
			model = path.Base(model)
		}
		id := ontology.ModelNode(name)
		batch.Put = append(batch.Put, graph.Node{ID: id, Label: ontology.LabelModel, Props: graph.Props{
			propName: name, propDisabled: false, "model": model, "max_concurrency": route.MaxConcurrency,
			"context_window": route.ContextWindow, "vision": route.Vision, "fallback": route.Fallback,
		}})
	}
	for _, label := range []ontology.Label{ontology.LabelServer, ontology.LabelModel} {
		nodes, _, err := c.store.Find(ctx, graph.Query{Label: label, Where: graph.Props{propDisabled: false}, Limit: MaxPage, Properties: []string{propName}})
		if err != nil {
			return err
		}
		for _, node := range nodes {
			_, server := cfg.Servers[node.Props.String(propName)]
			_, route := cfg.Models[node.Props.String(propName)]
			if label == ontology.LabelServer && server || label == ontology.LabelModel && route {
				continue
			}
			batch.Updates = append(batch.Updates, graph.Update{ID: node.ID, Set: graph.Props{propDisabled: true, propDigest: ""}})
			if err := c.retireTools(ctx, &batch, node.ID, nil); err != nil {
				return err
			}
		}
	}
	return c.store.Commit(ctx, batch.Batch)
}

// SyncTools records the tools that a server lists now. An unchanged list writes nothing.
func (c *Catalog) SyncTools(ctx context.Context, server string, listed []*tools.Tool) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	id := ontology.ServerNode(server)
	// A tool's own Digest covers its server's address, which stays out of the graph even so disguised.
	nodes := make([]graph.Node, len(listed))
	live := make(map[string]bool, len(listed))
	for i, tool := range listed {
		nodes[i] = graph.Node{ID: ontology.ToolNode(tool.Qualified()), Label: ontology.LabelTool,
			Text: graph.Text{Name: tool.Qualified(), Description: tool.Description},
			Props: graph.Props{propKind: string(KindTool), propName: tool.Qualified(), propDescription: tool.Description,
				"mcp_server": server, "read_only": tool.ReadOnly, propDisabled: false}}
		live[nodes[i].ID] = true
	}
	digest := digestOf(nodes)
	if known, err := c.store.Get(ctx, []string{id}, propDigest); err != nil || known[id].Props.String(propDigest) == digest {
		return err
	}
	var batch builder
	if err := c.retireTools(ctx, &batch, id, live); err != nil {
		return err
	}
	batch.Updates = append(batch.Updates, graph.Update{ID: id, Label: ontology.LabelServer,
		Set: graph.Props{propName: server, propDisabled: false, propDigest: digest}})
	c.embed(ctx, nodes)
	for i, tool := range listed {
		resource := graph.Node{ID: ontology.ToolResourceNode(tool.Qualified()), Label: ontology.LabelResource,
			Props: graph.Props{propName: tool.Qualified(), propDescription: tool.Description, "resource_type": ontology.ResourceTool}}
		batch.Put = append(batch.Put, nodes[i], resource)
		batch.link(id, ontology.Serves, nodes[i].ID, nil)
		batch.link(id, ontology.Provides, resource.ID, nil)
		batch.link(resource.ID, ontology.UsesTool, nodes[i].ID, nil)
	}
	return c.store.Commit(ctx, batch.Batch)
}

// retireTools disables the tools that a server served and that are not among the live ids.
func (c *Catalog) retireTools(ctx context.Context, batch *builder, server string, live map[string]bool) error {
	served, err := c.store.Neighbours(ctx, graph.Walk{IDs: []string{server}, Types: []ontology.Relation{ontology.Serves}, Properties: []string{propName}})
	for _, link := range served {
		if name := link.Node.Props.String(propName); !live[link.Node.ID] {
			batch.Put = append(batch.Put, graph.Node{ID: link.Node.ID, Label: ontology.LabelTool, Props: graph.Props{propName: name, propDisabled: true}})
			batch.Unlink = append(batch.Unlink, link.Edge, graph.Edge{From: server, Type: ontology.Provides, To: ontology.ToolResourceNode(name)})
		}
	}
	return err
}
