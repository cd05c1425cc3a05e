package neo4j

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	driver "github.com/neo4j/neo4j-go-driver/v5/neo4j"

	o "github.com/tidemark-run/tidemark/ontology"
)

// listedLabels get an index for Find. Calls and outcomes are reached through
// their traces, and one more index on them would slow every commit.
var listedLabels = []o.Label{
	o.LabelWorkflow, o.LabelSkill, o.LabelResource, o.LabelTemplate, o.LabelServer, o.LabelTool,
	o.LabelProcess, o.LabelModel, o.LabelTrace, o.LabelReward,
}

func (s *Store) prepareSchema(ctx context.Context) error {
	return s.prepare(ctx, "text", func() []string {
		statements := []string{
			`CREATE CONSTRAINT <Common>_id IF NOT EXISTS FOR (n:<Common>) REQUIRE n.id IS UNIQUE`,
			// For queries by people, which name a trace by its own label.
			`CREATE INDEX Tidemark_RunTrace_id IF NOT EXISTS FOR (n:RunTrace) ON (n.id)`,
			"CREATE FULLTEXT INDEX <Common>_text IF NOT EXISTS FOR (n:<Common>) ON EACH [n._name, n._description, n._body] " +
				"OPTIONS {indexConfig: {`fulltext.analyzer`: 'english'}}",
		}
		for _, label := range listedLabels {
			statements = append(statements, fmt.Sprintf(`CREATE INDEX Tidemark_%s_order IF NOT EXISTS FOR (n:%[1]s) ON (n._order)`, label))
		}
		return statements
	})
}

const vectorPrefix = "_vector_"

// vectorProperty differs by length, because an index holds vectors of one length.
func vectorProperty(length int) string { return vectorPrefix + strconv.Itoa(length) }

func (s *Store) prepareVectors(ctx context.Context, length int) error {
	property := vectorProperty(length)
	return s.prepare(ctx, property[1:], func() []string {
		return []string{fmt.Sprintf("CREATE VECTOR INDEX <Common>%s IF NOT EXISTS FOR (n:<Common>) ON (n.%[1]s) OPTIONS {indexConfig: {"+
			"`vector.dimensions`: %d, `vector.similarity_function`: 'cosine', `vector.quantization.enabled`: false}}", property, length)}
	})
}

// prepare runs statements, until they have succeeded once, and waits for the index that they make.
func (s *Store) prepare(ctx context.Context, index string, statements func() []string) error {
	if _, done := s.prepared.Load(index); done {
		return nil
	}
	select {
	case s.schemaTurn <- struct{}{}:
		defer func() { <-s.schemaTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, done := s.prepared.Load(index); done {
		return nil
	}
	for _, statement := range append(statements(), `CALL db.awaitIndex('<Common>_`+index+`')`) {
		if _, err := s.query(ctx, statement, nil); err != nil && !schemaRace(err) {
			return err
		}
	}
	s.prepared.Store(index, true)
	return nil
}

// schemaRace is how the slower of two workers that start together can fail, despite IF NOT EXISTS.
func schemaRace(err error) bool {
	refusal, ok := errors.AsType[*driver.Neo4jError](err)
	return ok && strings.HasPrefix(refusal.Code, "Neo.ClientError.Schema.") && strings.HasSuffix(refusal.Code, "AlreadyExists")
}
