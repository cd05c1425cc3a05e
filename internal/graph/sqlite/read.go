package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// nodeColumns reads bulk only when ?1, the list of wanted properties, calls for it.
const nodeColumns = `nodes.id, nodes.label, nodes.props, CASE WHEN nodes.bulk IS NOT NULL AND (?1 IS NULL OR EXISTS (
	SELECT 1 FROM json_each(?1) AS wanted WHERE json_type(nodes.props, '$.' || json_quote(wanted.value)) = 'null'
)) THEN nodes.bulk END`

// scanNode reads nodeColumns, and the columns after them into more.
func scanNode(rows *sql.Rows, properties []string, more ...any) (node graph.Node, err error) {
	var small, bulk sql.RawBytes
	if err := rows.Scan(append([]any{&node.ID, (*string)(&node.Label), &small, &bulk}, more...)...); err != nil {
		return node, err
	}
	node.Props, err = decode(properties, small, bulk)
	return node, err
}

// Get implements graph.Store.
func (s *Store) Get(ctx context.Context, ids []string, properties ...string) (map[string]graph.Node, error) {
	const query = `SELECT ` + nodeColumns + ` FROM json_each(?2) AS given CROSS JOIN nodes ON nodes.id = given.value`
	nodes := make(map[string]graph.Node, len(ids))
	if len(ids) == 0 {
		return nodes, nil
	}
	err := s.each(ctx, query, []any{list(properties), list(ids)}, func(rows *sql.Rows) error {
		node, err := scanNode(rows, properties)
		nodes[node.ID] = node
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("graph: get: %w", err)
	}
	return nodes, nil
}

// Find implements graph.Store.
func (s *Store) Find(ctx context.Context, query graph.Query) ([]graph.Node, string, error) {
	statement, args, err := findStatement(query)
	if err != nil {
		return nil, "", err
	}
	var nodes []graph.Node
	var last, next string
	err = s.each(ctx, statement, args, func(rows *sql.Rows) error {
		if len(nodes) == graph.Limit(query.Limit) {
			next = last
			return nil
		}
		var n int64
		var key, order string
		var text graph.Text
		var vector []byte
		more := []any{&n, &key}
		if query.Whole {
			more = append(more, &order, &text.Name, &text.Description, &text.Body, &vector)
		}
		node, err := scanNode(rows, query.Properties, more...)
		node.Order, node.Text, node.Vector = order, text, decodeVector(vector)
		nodes, last = append(nodes, node), graph.Cursor(key, strconv.FormatInt(n, 10))
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("graph: find: %w", err)
	}
	return nodes, next, nil
}

// findStatement selects one row more than the page, to learn whether another page follows.
func findStatement(query graph.Query) (string, []any, error) {
	after, tie, err := query.Position()
	if err != nil {
		return "", nil, err
	}
	key, args := "nodes.id", []any{list(query.Properties)}
	var conditions []string
	where := func(condition string, values ...any) {
		conditions, args = append(conditions, condition), append(args, values...)
	}
	if query.Label != "" {
		key = "nodes.ord"
		where("nodes.label = ?", string(query.Label))
	}
	where(key+" >= ?", max(query.From, after))
	if query.Cursor != "" {
		where("("+key+" > ? OR nodes.n > CAST(? AS INTEGER))", after, tie)
	}
	if query.Before != "" {
		where(key+" < ?", query.Before)
	}
	for name, value := range query.Where {
		column := "nodes.props"
		if long, ok := value.(string); ok && len(long) >= bulkSize {
			column = "nodes.bulk"
		}
		where(column+" ->> ('$.' || json_quote(?)) = ?", name, value)
	}
	columns, joins := "", ""
	if query.Whole {
		columns = `, iif(nodes.ord = nodes.id, '', nodes.ord), coalesce(heads.name, ''), coalesce(heads.description, ''),
			coalesce(bodies.body, ''), vectors.vector`
		joins = ` LEFT JOIN heads ON heads.rowid = nodes.n LEFT JOIN bodies ON bodies.rowid = nodes.n LEFT JOIN vectors USING (n)`
	}
	return fmt.Sprintf("SELECT %s, nodes.n, %s%s FROM nodes%s WHERE %s ORDER BY %[2]s, nodes.n LIMIT ?",
		nodeColumns, key, columns, joins, strings.Join(conditions, " AND ")), append(args, graph.Limit(query.Limit)+1), nil
}

// Neighbours implements graph.Store.
func (s *Store) Neighbours(ctx context.Context, walk graph.Walk) ([]graph.Link, error) {
	if err := graph.CheckNames(walk.Types...); err != nil {
		return nil, err
	}
	near, far := "src", "dst"
	if walk.Incoming {
		near, far = far, near
	}
	query := `SELECT ` + nodeColumns + `, near.id, edges.type, edges.props
		FROM json_each(?2) AS given CROSS JOIN nodes AS near ON near.id = given.value
		CROSS JOIN edges ON edges.` + near + ` = near.n CROSS JOIN nodes ON nodes.n = edges.` + far
	args := []any{list(walk.Properties), list(slices.Compact(slices.Sorted(slices.Values(walk.IDs))))}
	if len(walk.Types) > 0 {
		query, args = query+` WHERE edges.type IN (SELECT value FROM json_each(?3))`, append(args, list(walk.Types))
	}
	var links []graph.Link
	err := s.each(ctx, query, args, func(rows *sql.Rows) error {
		var id, relation string
		var encoded []byte
		node, err := scanNode(rows, walk.Properties, &id, &relation, &encoded)
		props, propsErr := decode(nil, encoded)
		links = append(links, walk.Link(id, ontology.Relation(relation), props, node))
		return cmp.Or(err, propsErr)
	})
	if err != nil {
		return nil, fmt.Errorf("graph: neighbours: %w", err)
	}
	return links, nil
}
