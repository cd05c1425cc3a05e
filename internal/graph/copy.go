package graph

import (
	"context"
	"slices"
)

const copyPage = 500

// Copy puts every node and edge of one store into another, and counts them.
// Nodes that the target already has are replaced, so an interrupted copy can be
// run again. Nothing else should write to either store meanwhile.
func Copy(ctx context.Context, to, from Store) (nodes, edges int, err error) {
	err = Each(ctx, from, Query{Limit: copyPage, Whole: true}, func(page []Node) error {
		nodes += len(page)
		return to.Commit(ctx, Batch{Put: page})
	})
	if err != nil {
		return 0, 0, err
	}
	err = Each(ctx, from, Query{Limit: copyPage, Properties: NoProperties}, func(page []Node) error {
		links, err := from.Neighbours(ctx, Walk{IDs: IDs(page), Properties: NoProperties})
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(links, 10*copyPage) {
			var batch Batch
			for _, link := range chunk {
				batch.Edges = append(batch.Edges, link.Edge)
			}
			if err := to.Commit(ctx, batch); err != nil {
				return err
			}
		}
		edges += len(links)
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	return nodes, edges, nil
}

// NoProperties is the list of properties for reading only ids and labels.
var NoProperties = []string{"_"}

// Each calls visit with every page of a query.
func Each(ctx context.Context, store Store, query Query, visit func([]Node) error) error {
	for {
		page, next, err := store.Find(ctx, query)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || next == "" {
			return err
		}
		query.Cursor = next
	}
}

// IDs lists the nodes' ids.
func IDs(nodes []Node) []string {
	ids := make([]string, len(nodes))
	for i := range nodes {
		ids[i] = nodes[i].ID
	}
	return ids
}
