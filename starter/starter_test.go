package starter_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/starter"
)

func TestADecisionForAnEndedRunIsAFailureAndANotFound(t *testing.T) {
	ctx := t.Context()
	run := must(starter.Starter{Client: temporalClient}.Start(ctx, signoff))
	id := must(run.Wait(ctx)).ApprovalRequest.ApprovalID
	require.NoError(t, run.Approve(ctx, id, ""))
	must(run.Result(ctx))

	err := run.Reject(ctx, id, "too late")
	require.Equal(t, ontology.CodeNotFound, ontology.CodeOf(err))
	require.ErrorAs(t, err, new(*serviceerror.NotFound))
}
