package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/graph"
)

// scoredRows bounds the rows that BM25 is computed for in each index, which is
// where a search spends its time. The rarest words get them.
const scoredRows = 1000

// candidate is a node, by number, and its score.
type candidate struct {
	n     int64
	score float64
}

// Search implements graph.Store.
func (s *Store) Search(ctx context.Context, search graph.Search) ([]graph.Hit, error) {
	if err := graph.CheckNames(search.Labels...); err != nil {
		return nil, err
	}
	var candidates []candidate
	var err error
	if len(search.Vector) > 0 {
		candidates, err = s.likeVector(ctx, search.Vector)
	} else {
		candidates, err = s.likeText(ctx, graph.Words(search.Text))
	}
	var hits []graph.Hit
	if err == nil {
		hits, err = s.best(ctx, candidates, search)
	}
	if err != nil {
		return nil, fmt.Errorf("graph: search: %w", err)
	}
	return hits, nil
}

// best reads the highest-scoring candidates that have a wanted label.
func (s *Store) best(ctx context.Context, candidates []candidate, search graph.Search) ([]graph.Hit, error) {
	const query = `SELECT ` + nodeColumns + `, given.key FROM json_each(?2) AS given CROSS JOIN nodes ON nodes.n = given.value
		WHERE ?3 IS NULL OR nodes.label IN (SELECT value FROM json_each(?3)) LIMIT ?4`
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Compare(a.n, b.n)
	})
	limit := graph.Limit(search.Limit)
	var hits []graph.Hit
	for chunk := range slices.Chunk(candidates, max(limit, 256)) {
		numbers := make([]int64, len(chunk))
		for i, c := range chunk {
			numbers[i] = c.n
		}
		args := []any{list(search.Properties), list(numbers), list(search.Labels), limit - len(hits)}
		err := s.each(ctx, query, args, func(rows *sql.Rows) error {
			var i int
			node, err := scanNode(rows, search.Properties, &i)
			hits = append(hits, graph.Hit{Node: node, Score: chunk[i].score})
			return err
		})
		if err != nil || len(hits) == limit {
			return hits, err
		}
	}
	return hits, nil
}

// likeText scores by BM25. A word too common for that counts by its presence
// in a name or description, and not at all in a body.
func (s *Store) likeText(ctx context.Context, words []string) ([]candidate, error) {
	scores := map[int64]float64{}
	common, err := s.scoreRare(ctx, "heads", fmt.Sprintf("-bm25(heads, %v, 1)", graph.NameWeight), words, scores)
	if err != nil {
		return nil, err
	}
	if err := s.scorePresence(ctx, common, scores); err != nil {
		return nil, err
	}
	body := fmt.Sprintf("-bm25(bodies) * %v", graph.BodyWeight)
	if common, err = s.scoreRare(ctx, "bodies", body, words, scores); err != nil {
		return nil, err
	}
	if len(scores) == 0 {
		if err := s.score(ctx, "bodies", body, common, scores); err != nil {
			return nil, err
		}
	}
	candidates := make([]candidate, 0, len(scores))
	for n, score := range scores {
		candidates = append(candidates, candidate{n, score})
	}
	return candidates, nil
}

// scoreRare scores as many words as fit in scoredRows, and returns the others.
func (s *Store) scoreRare(ctx context.Context, index, formula string, words []string, scores map[int64]float64) ([]string, error) {
	var size int
	if err := s.one(ctx, `SELECT count(*) FROM `+index+`_docsize`, nil, &size); err != nil {
		return nil, err
	}
	if size <= scoredRows {
		return nil, s.score(ctx, index, formula, words, scores)
	}
	query := `SELECT count(*) FROM (SELECT 1 FROM ` + index + `(?) LIMIT ` + strconv.Itoa(scoredRows+1) + `)`
	counts := make(map[string]int, len(words))
	for _, word := range words {
		var count int
		if err := s.one(ctx, query, []any{anyOf(word)}, &count); err != nil {
			return nil, err
		}
		counts[word] = count
	}
	words = slices.SortedStableFunc(slices.Values(words), func(a, b string) int { return counts[a] - counts[b] })
	rare := 0
	for rows := 0; rare < len(words) && rows+counts[words[rare]] <= scoredRows; rare++ {
		rows += counts[words[rare]]
	}
	return words[rare:], s.score(ctx, index, formula, words[:rare], scores)
}

func (s *Store) score(ctx context.Context, index, formula string, words []string, scores map[int64]float64) error {
	if len(words) == 0 {
		return nil
	}
	query := `SELECT rowid, ` + formula + ` FROM ` + index + `(?) LIMIT ` + strconv.Itoa(scoredRows)
	var c candidate
	return s.each(ctx, query, []any{anyOf(words...)}, func(rows *sql.Rows) error {
		err := rows.Scan(&c.n, &c.score)
		scores[c.n] += c.score
		return err
	})
}

// scorePresence gives each word what BM25 gives one use of it in a row of average length.
func (s *Store) scorePresence(ctx context.Context, words []string, scores map[int64]float64) error {
	const query = `SELECT (SELECT count(*) FROM heads_docsize), count(*), coalesce(group_concat(rowid), '') FROM heads(?)`
	for _, word := range words {
		var size, count float64
		var numbers string
		if err := s.one(ctx, query, []any{anyOf(word)}, &size, &count, &numbers); err != nil {
			return err
		}
		rarity := math.Log(1 + (size-count+0.5)/(count+0.5))
		for number := range strings.SplitSeq(numbers, ",") {
			if n, err := strconv.ParseInt(number, 10, 64); err == nil {
				scores[n] += rarity
			}
		}
	}
	return nil
}

// anyOf is the FTS5 query for words from graph.Words, which hold no quotes.
func anyOf(words ...string) string { return `"` + strings.Join(words, `" OR "`) + `"` }
