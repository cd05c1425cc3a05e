package neo4j

import (
	"context"
	"fmt"
	"slices"
	"strings"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/tidemark-run/tidemark/internal/graph"
)

// bestOfLabels follows a call to an index, which yields its best first.
const bestOfLabels = ` YIELD node AS n, score WHERE $labels IS NULL OR any(label IN labels(n) WHERE label IN $labels)
	WITH n, score LIMIT $limit RETURN ` + nodeColumns + `, score`

// maxNeighbours bounds the vectors that a search looks through for those with a wanted label.
const maxNeighbours = 8192

// Search implements graph.Store.
func (s *Store) Search(ctx context.Context, search graph.Search) ([]graph.Hit, error) {
	if err := graph.CheckNames(search.Labels...); err != nil {
		return nil, err
	}
	args := params{"labels": list(search.Labels), "limit": graph.Limit(search.Limit), "properties": list(search.Properties)}
	if len(search.Vector) > 0 {
		return s.likeVector(ctx, search, args)
	}
	words := graph.Words(search.Text)
	if len(words) == 0 {
		return nil, nil
	}
	// Lucene parses even a parameter. Words holds no quotes or backslashes, so quoting is all the escaping needed.
	args["query"] = fmt.Sprintf(`_name:("%s")^%v _description:("%[1]s") _body:("%[1]s")^%[3]v`,
		strings.Join(words, `" "`), graph.NameWeight, graph.BodyWeight)
	records, err := s.read(ctx, `CALL db.index.fulltext.queryNodes('<Common>_text', $query)`+bestOfLabels, args)
	return s.hits(records), err
}

func (s *Store) likeVector(ctx context.Context, search graph.Search, args params) (hits []graph.Hit, err error) {
	if !slices.ContainsFunc(search.Vector, func(x float32) bool { return x != 0 }) {
		return nil, nil
	}
	statement := `CALL db.index.vector.queryNodes('<Common>` + vectorProperty(len(search.Vector)) + `', $k, $vector)` + bestOfLabels
	limit := graph.Limit(search.Limit)
	err = s.call(ctx, readLimit, func(ctx context.Context) error {
		if err := s.prepareVectors(ctx, len(search.Vector)); err != nil {
			return err
		}
		// The index is approximate and cannot filter, so it is asked for more than is wanted.
		for k := max(4*limit, 128); ; k *= 8 {
			args["k"], args["vector"] = k, search.Vector
			records, err := s.query(ctx, statement, args)
			if hits = s.hits(records); err != nil || len(hits) == limit || len(search.Labels) == 0 || 8*k > maxNeighbours {
				return err
			}
		}
	})
	for i := range hits {
		hits[i].Score = 2*hits[i].Score - 1 // Neo4j gives (1 + cosine) / 2
	}
	return hits, err
}

func (s *Store) hits(records []*driver.Record) (hits []graph.Hit) {
	for _, record := range records {
		hits = append(hits, graph.Hit{Node: s.node(record), Score: record.Values[nodeWidth].(float64)})
	}
	return hits
}
