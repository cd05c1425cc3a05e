package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestArgumentsThatDoNotFitAreRefusedInOneSentence(t *testing.T) {
	tool := &tools.Tool{Server: "shop", Name: "charge", Schema: json.RawMessage(`{"type":"object","required":["order"]}`)}
	_, refusal := new(Place).Judge(tool, json.RawMessage(`{}`))
	require.Equal(t, ontology.CodeBadArguments, refusal.Code)
	require.Regexp(t, "shop/charge.*order", refusal.Message)
	require.Equal(t, 1, strings.Count(refusal.Message, "do not fit"), refusal.Message)
}
