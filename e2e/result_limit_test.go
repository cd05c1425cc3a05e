package e2e

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-run/tidemark/ontology"
)

func TestAToolResultOneBytePastTheLimitFailsItsStep(t *testing.T) {
	t.Parallel()
	h, key := shared(t), rand.Text()
	const wrapping = len(`{"content":[{"text":"","type":"text"}],"isError":false}`)
	envelope := h.run(fmt.Sprintf(`name: result-limit
steps:
- {id: at, tool: rig/lookup, args: {key: result-at-limit, bytes: %d}}
- {id: past, tool: rig/lookup, args: {key: "%s", bytes: %d}, depends_on: [at]}`, ontology.MaxValueBytes-wrapping, key, ontology.MaxValueBytes-wrapping+1))

	assert.Equal(t, ontology.Failed, envelope.Status)
	assert.Equal(t, []ontology.Status{ontology.Completed, ontology.Failed}, []ontology.Status{envelope.Steps[0].Status, envelope.Steps[1].Status})
	assert.Equal(t, ontology.CodeToolError, envelope.Error.Code)
	assert.Contains(t, envelope.Error.Message, "limit of 16 MiB")
	assert.Len(t, h.calls("lookup", key), 1)
}
