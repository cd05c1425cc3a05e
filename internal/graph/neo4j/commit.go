package neo4j

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// A node that MERGE has just made is told by its missing _order. The uniqueness
// constraint makes a second transaction wait for the first, and then match.
const (
	createNodes = `UNWIND $rows AS row MERGE (n:<Common> {id: row.props.id})
		WITH n, row WHERE n._order IS NULL SET n:$(row.label), n += row.props RETURN row.props.id`
	putNodes = `UNWIND $rows AS row MERGE (n:<Common> {id: row.props.id})
		WITH n, row, n._order IS NULL AS fresh SET n = row.props
		WITH n, row WHERE fresh SET n:$(row.label) RETURN row.props.id`
	// Writing _lock takes the node's lock before its values are read.
	lockNodes = `UNWIND $rows AS row
		FOREACH (label IN row.labels | MERGE (c:<Common> {id: row.id}) ON CREATE SET c:$(label), c._order = row.id)
		WITH row MATCH (n:<Common> {id: row.id}) SET n._lock = true REMOVE n._lock RETURN ` + nodeColumns
	updateNodes = `UNWIND $rows AS row MATCH (n:<Common> {id: row.id}) SET n += row.props`
	deleteNodes = `UNWIND $rows AS id MATCH (n:<Common> {id: id}) DETACH DELETE n`
	deleteEdges = `UNWIND $rows AS row MATCH (:<Common> {id: row.from})-[e:<Type>]->(n:<Common>) WHERE row.to IN ['', n.id] DELETE e`
	matchEnds   = `UNWIND $rows AS row MATCH (a:<Common> {id: row.from}) MATCH (b:<Common> {id: row.to}) `
	createEdges = matchEnds + `CREATE (a)-[e:<Type>]->(b) SET e = row.props`
	mergeEdges  = matchEnds + `MERGE (a)-[e:<Type>]->(b) SET e = row.props`
)

// Commit implements graph.Store.
func (s *Store) Commit(ctx context.Context, batch graph.Batch) error {
	if err := batch.Check(); err != nil {
		return err
	}
	return s.call(ctx, commitLimit, func(ctx context.Context) error {
		for _, node := range slices.Concat(batch.Create, batch.Put) {
			if len(node.Vector) > 0 {
				if err := s.prepareVectors(ctx, len(node.Vector)); err != nil {
					return err
				}
			}
		}
		return s.transact(ctx, func(w *write) { w.apply(&batch) })
	})
}

// write is one try at a transaction. After its first error it does nothing.
type write struct {
	ctx   context.Context
	store *Store
	tx    driver.ManagedTransaction
	// fresh holds the nodes that it has added.
	fresh map[string]bool
	err   error
}

func (w *write) apply(batch *graph.Batch) {
	var ids []any
	for _, id := range slices.Compact(slices.Sorted(slices.Values(batch.Delete))) {
		ids = append(ids, id)
	}
	w.run(deleteNodes, ids)
	w.edges(batch.Unlink, func(graph.Edge) string { return deleteEdges })
	w.nodes(createNodes, nodeRows(batch.Create, false))
	revisions := batch.Revisions(w.fresh)
	w.nodes(putNodes, nodeRows(batch.Put, true))
	// Every worker wants the same few counters, so they are locked as late as the edges allow.
	if touches(batch.Edges, revisions) {
		w.revise(revisions)
		revisions = nil
	}
	w.edges(batch.Edges, func(edge graph.Edge) string {
		if w.fresh[edge.From] || w.fresh[edge.To] {
			return createEdges // a new node has no edge to look for
		}
		return mergeEdges
	})
	w.revise(revisions)
}

func touches(edges []graph.Edge, revisions []*graph.Revision) bool {
	revised := map[string]bool{}
	for _, revision := range revisions {
		revised[revision.ID] = true
	}
	return slices.ContainsFunc(edges, func(edge graph.Edge) bool { return revised[edge.From] || revised[edge.To] })
}

func (w *write) run(statement string, rows []any) (records []*driver.Record) {
	if w.err != nil || len(rows) == 0 {
		return nil
	}
	var result driver.ResultWithContext
	if result, w.err = w.tx.Run(w.ctx, w.store.cypher(statement), params{"rows": rows, "properties": nil}); w.err == nil {
		records, w.err = result.Collect(w.ctx)
	}
	return records
}

func (w *write) nodes(statement string, rows []any) {
	for _, record := range w.run(statement, rows) {
		w.fresh[record.Values[0].(string)] = true
	}
}

// nodeRows has one row for each id, in the order of ids so that transactions lock alike.
func nodeRows(nodes []graph.Node, lastWins bool) []any {
	byID := make(map[string]params, len(nodes))
	for i := range nodes {
		node := &nodes[i]
		if row := byID[node.ID]; row == nil {
			byID[node.ID] = params{"label": string(node.Label), "props": storedProps(node)}
		} else if lastWins {
			row["props"] = storedProps(node)
		}
	}
	rows := make([]any, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		rows = append(rows, byID[id])
	}
	return rows
}

func storedProps(node *graph.Node) params {
	props := make(params, len(node.Props)+2)
	maps.Copy(props, node.Props)
	props["id"], props["_order"] = node.ID, cmp.Or(node.Order, node.ID)
	if text := node.Text; text != (graph.Text{}) {
		props["_name"], props["_description"], props["_body"] = spaced(text.Name), spaced(text.Description), spaced(text.Body)
	}
	if len(node.Vector) > 0 {
		props[vectorProperty(len(node.Vector))] = node.Vector
	}
	return props
}

// spaced parts words as graph.Words does. Lucene would keep read_file and a.b whole.
func spaced(text string) string { return strings.ReplaceAll(ontology.Slug(text), "_", " ") }

func (w *write) revise(revisions []*graph.Revision) {
	var rows []any
	for _, revision := range revisions {
		labels := []string{}
		if revision.Label != "" {
			labels = append(labels, string(revision.Label))
		}
		rows = append(rows, params{"id": revision.ID, "labels": labels})
	}
	locked := w.store.nodesByID(w.run(lockNodes, rows))
	rows = nil
	for _, revision := range revisions {
		if node, ok := locked[revision.ID]; ok {
			revision.Apply(node.Props)
			rows = append(rows, params{"id": node.ID, "props": params(node.Props)})
		}
	}
	w.run(updateNodes, rows)
}

// edges runs one statement for each type of edge and each choice. Of repeated edges, the last counts.
func (w *write) edges(edges []graph.Edge, choose func(graph.Edge) string) {
	type group struct{ statement, relation string }
	seen := make(map[[3]string]bool, len(edges))
	groups := map[group][]any{}
	var order []group
	for _, edge := range slices.Backward(edges) {
		key := [3]string{edge.From, string(edge.Type), edge.To}
		if seen[key] {
			continue
		}
		seen[key] = true
		g := group{choose(edge), string(edge.Type)}
		if groups[g] == nil {
			order = append(order, g)
		}
		groups[g] = append(groups[g], params{"from": edge.From, "to": edge.To, "props": params(edge.Props)})
	}
	for _, g := range order {
		w.run(strings.ReplaceAll(g.statement, "<Type>", g.relation), groups[g])
	}
}
