package activities

import (
	"context"
	"encoding/json"

	"github.com/tidemark-run/tidemark/ontology"
)

func (a *Activities) host(ctx context.Context, in ontology.HostInput) (bool, error) {
	proceed, err := a.Executor.Host(ctx, in)
	return proceed, a.forTemporal(ctx, err, false)
}

// isDocument tells a payload of Dispatch that is the dispatch itself from an ontology.Start.
func isDocument(in ontology.AdmitInput) bool {
	var fields map[string]json.RawMessage
	return in.WorkflowType == ontology.WorkflowDispatch && json.Unmarshal(in.Payload, &fields) == nil &&
		(fields["dispatch_id"] != nil || fields["dispatch"] == nil && fields["run_id"] == nil)
}
