package catalog

import (
	"cmp"
	"context"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Process is a BusinessProcess. Tidemark makes one for each `realizes`; other programs may describe it further.
type Process struct {
	Name, Description string
	// Workflows are those that realize it.
	Workflows []Entry
}

// Process returns the business process with an id.
func (c *Catalog) Process(ctx context.Context, id string) (*Process, error) {
	node := ontology.ProcessNode(id)
	nodes, err := c.store.Get(ctx, []string{node}, propName, propDescription)
	if err != nil {
		return nil, err
	}
	if nodes[node].ID == "" {
		return nil, ontology.Failf(ontology.CodeNotFound, "the graph has no business process %q: a definition names one with realizes", id)
	}
	process := &Process{Name: cmp.Or(nodes[node].Props.String(propName), id), Description: nodes[node].Props.String(propDescription)}
	links, err := c.store.Neighbours(ctx, graph.Walk{IDs: []string{node}, Types: []ontology.Relation{ontology.Realizes}, Incoming: true, Properties: entryProperties})
	for _, link := range links {
		process.Workflows = append(process.Workflows, entryOf(link.Node))
	}
	return process, err
}
