package offline

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// passes runs the test files at a path, each test as a subtest.
func passes(t *testing.T, path string) {
	t.Helper()
	results, err := Run(t.Context(), []string{path}, "")
	require.NoError(t, err)
	for _, result := range results {
		t.Run(result.Name, func(t *testing.T) { assert.Empty(t, result.Faults) })
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	passes(t, "../../examples")
}
