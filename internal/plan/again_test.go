package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

func TestARetriedGoalKeepsTheKindOfItsTarget(t *testing.T) {
	p := gatewayPlanner(t)
	_, err := p.catalog.AddWorkflow(t.Context(), &ontology.Definition{Name: "proofread", Steps: []ontology.Step{{ID: "x", Tool: "a/charge"}}})
	require.NoError(t, err)
	for task, kind := range map[string]string{"fix my spelling and grammar": "skill", "pay the salaries this month": "workflow"} {
		req := ontology.RunRequest{Task: task, Goal: &ontology.Goal{}}
		first, _, err := p.Resolve(t.Context(), ontology.Home(), req)
		require.NoError(t, err)
		require.Equal(t, kind, first.Resolution.Kind)
		second, _, err := p.Resolve(t.Context(), ontology.Home(), first.Again(req))
		require.NoError(t, err)
		assert.Equal(t, []string{first.Resolution.ID, sourceCaller}, []string{second.Resolution.ID, second.Resolution.Source})
	}
}
