package neo4j

import (
	"context"
	"fmt"
	"slices"
	"strings"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// nodeColumns returns the node n with its $properties, or all, as pairs. What
// feeds the indexes stays on the server.
const nodeColumns = `n.id, labels(n), [k IN coalesce($properties, keys(n)) WHERE k <> 'id' AND NOT k STARTS WITH '_' | [k, n[k]]]`

// nodeWidth is the number of nodeColumns.
const nodeWidth = 3

// list is null when it would be empty.
func list[T ~string](values []T) any {
	if len(values) == 0 {
		return nil
	}
	return values
}

func (s *Store) node(record *driver.Record) graph.Node {
	node := graph.Node{ID: record.Values[0].(string), Props: graph.Props{}}
	for _, label := range graph.Strings(record.Values[1].([]any)) {
		// People may add labels of their own, so a known one is preferred.
		if label != s.label && (node.Label == "" || known(ontology.Label(label))) {
			node.Label = ontology.Label(label)
		}
	}
	for _, pair := range record.Values[2].([]any) {
		name, value := pair.([]any)[0].(string), pair.([]any)[1]
		set(node.Props, name, value)
	}
	return node
}

func known(label ontology.Label) bool {
	return label == ontology.LabelCall || label == ontology.LabelOutcome || slices.Contains(listedLabels, label)
}

// set shows a value of a type that only other clients write, such as a date, as text.
func set(props graph.Props, name string, value any) {
	switch value := value.(type) {
	case nil:
	case string, bool, int64, float64:
		props[name] = value
	case []any:
		props[name] = graph.Strings(value)
	default:
		props[name] = fmt.Sprint(value)
	}
}

func (s *Store) nodesByID(records []*driver.Record) map[string]graph.Node {
	nodes := make(map[string]graph.Node, len(records))
	for _, record := range records {
		node := s.node(record)
		nodes[node.ID] = node
	}
	return nodes
}

// Get implements graph.Store.
func (s *Store) Get(ctx context.Context, ids []string, properties ...string) (map[string]graph.Node, error) {
	if len(ids) == 0 {
		return map[string]graph.Node{}, nil
	}
	records, err := s.read(ctx, `UNWIND $ids AS id MATCH (n:<Common> {id: id}) RETURN `+nodeColumns,
		params{"ids": ids, "properties": list(properties)})
	if err != nil {
		return nil, err
	}
	return s.nodesByID(records), nil
}

// Find implements graph.Store.
func (s *Store) Find(ctx context.Context, query graph.Query) ([]graph.Node, string, error) {
	after, tie, err := query.Position()
	if err != nil {
		return nil, "", err
	}
	limit := graph.Limit(query.Limit)
	records, err := s.read(ctx, findStatement(query), params{
		"from": max(query.From, after), "before": query.Before, "after": after, "tie": tie,
		"where": params(query.Where), "limit": limit + 1, "properties": list(query.Properties),
	})
	if err != nil {
		return nil, "", err
	}
	var nodes []graph.Node
	for _, record := range records[:min(limit, len(records))] {
		node := s.node(record)
		if query.Whole {
			readIndexed(&node, record.Values[nodeWidth+1].(params))
		}
		nodes = append(nodes, node)
	}
	if len(records) <= limit {
		return nodes, "", nil
	}
	return nodes, graph.Cursor(records[limit-1].Values[nodeWidth].(string), nodes[limit-1].ID), nil
}

func findStatement(query graph.Query) string {
	labels, key, order, whole := "<Common>", "n.id", "n.id", ""
	if query.Label != "" {
		labels, key, order = labels+":"+string(query.Label), "n._order", "n._order, n.id"
	}
	conditions := key + ` >= $from AND (` + key + ` > $after OR n.id > $tie) AND all(k IN keys($where) WHERE n[k] = $where[k])`
	if query.Before != "" {
		conditions += ` AND ` + key + ` < $before`
	}
	if query.Whole {
		whole = `, properties(n)`
	}
	return `MATCH (n:` + labels + `) WHERE ` + conditions + ` WITH n ORDER BY ` + order + ` LIMIT $limit RETURN ` +
		nodeColumns + `, ` + key + ` AS position` + whole
}

func readIndexed(node *graph.Node, stored graph.Props) {
	if order := stored.String("_order"); order != node.ID {
		node.Order = order
	}
	node.Text = graph.Text{Name: stored.String("_name"), Description: stored.String("_description"), Body: stored.String("_body")}
	for name := range stored {
		if values, ok := stored[name].([]any); ok && strings.HasPrefix(name, vectorPrefix) {
			for _, value := range values {
				x, _ := value.(float64)
				node.Vector = append(node.Vector, float32(x))
			}
		}
	}
}

// Neighbours implements graph.Store.
func (s *Store) Neighbours(ctx context.Context, walk graph.Walk) ([]graph.Link, error) {
	if err := graph.CheckNames(walk.Types...); err != nil || len(walk.IDs) == 0 {
		return nil, err
	}
	edge, separator := "e", ":"
	for _, relation := range walk.Types {
		edge, separator = edge+separator+string(relation), "|"
	}
	pattern := "-[" + edge + "]->"
	if walk.Incoming {
		pattern = "<-[" + edge + "]-"
	}
	records, err := s.read(ctx,
		`UNWIND $ids AS id MATCH (:<Common> {id: id})`+pattern+`(n:<Common>) RETURN `+nodeColumns+`, id, type(e), properties(e)`,
		params{"ids": slices.Compact(slices.Sorted(slices.Values(walk.IDs))), "properties": list(walk.Properties)})
	var links []graph.Link
	for _, record := range records {
		more, props := record.Values[nodeWidth:], graph.Props{}
		for name, value := range more[2].(params) {
			set(props, name, value)
		}
		links = append(links, walk.Link(more[0].(string), ontology.Relation(more[1].(string)), props, s.node(record)))
	}
	return links, err
}
