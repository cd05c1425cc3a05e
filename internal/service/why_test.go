package service

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/journal"
	o "github.com/tidemark-run/tidemark/ontology"
)

func TestADiagnosisNamesAMadeUpToolWithoutAServer(t *testing.T) {
	var d o.Diagnosis
	explainEnd(&d, &o.Failure{Code: o.CodeTurnLimit, Step: "pay"}, []o.CallRecord{{Step: "pay", Tool: o.UnknownTool}}, &journal.Run{})
	require.Equal(t, o.UnknownTool, d.Tool)
}
