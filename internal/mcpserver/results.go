package mcpserver

import (
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	maxSteps = 40
	// maxResultBytes bounds what is not an envelope: lists and exports.
	maxResultBytes = 64 << 10
	maxRefusal     = 2000
)

// boundedEnvelope is an envelope that stays small however many steps its run has.
type boundedEnvelope struct {
	ontology.Envelope
	StepsOmitted int `json:"steps_omitted,omitempty"`
}

func answer(result any) *mcp.CallToolResult {
	envelope, isRun := result.(*ontology.Envelope)
	if isRun {
		result = bound(*envelope)
	}
	text := ontology.JSON(result)
	if !isRun && len(text) > maxResultBytes {
		return refusal(ontology.Failf(ontology.CodeLimit,
			"the result is over %d KiB: lower limit, or use the tidemark command", maxResultBytes>>10))
	}
	return mcp.NewToolResultStructured(text, string(text))
}

// bound leaves out of an envelope whatever could quote a tool's arguments, result or error.
func bound(envelope ontology.Envelope) boundedEnvelope {
	if failure := envelope.Error.WithoutContent(); failure != nil {
		failure.Message += fmt.Sprintf("; for the details, run: tidemark why %s", envelope.RunID)
		envelope.Error = failure
	}
	if envelope.ApprovalRequest != nil {
		request := *envelope.ApprovalRequest
		request.Arguments, request.Items = nil, nil
		request.Reason = fmt.Sprintf("A person must decide this in the Tidemark console, or see it with: tidemark approvals %s", envelope.RunID)
		envelope.ApprovalRequest = &request
	}
	omitted := max(len(envelope.Steps)-maxSteps, 0)
	if omitted > 0 {
		steps := slices.Clone(envelope.Steps)
		slices.SortStableFunc(steps, func(a, b ontology.StepState) int { return routine(a.Status) - routine(b.Status) })
		envelope.Steps = steps[:maxSteps]
	}
	return boundedEnvelope{envelope, omitted}
}

// routine is 1 for the steps that a reader misses least.
func routine(status ontology.Status) int {
	if status.Succeeded() || status == ontology.Pending || status == ontology.Blocked {
		return 1
	}
	return 0
}

// refusal keeps the message of an error that is about the caller's own request.
// Any other may quote a server, a model or a path.
func refusal(failure *ontology.Failure) *mcp.CallToolResult {
	told := failure.WithoutContent()
	switch failure.Code {
	case ontology.CodeInvalid, ontology.CodeInvalidDefinition, ontology.CodeInvalidInput, ontology.CodeDefinitionMissing,
		ontology.CodeNotFound, ontology.CodeUnauthenticated, ontology.CodeDenied, ontology.CodeForbidden, ontology.CodeConflict,
		ontology.CodeLimit, ontology.CodeErased, ontology.CodeToolUnresolved, ontology.CodeInternal:
		told.Message, _ = ontology.Clip(failure.Message, maxRefusal)
	default:
		told.Message += "; to check the engine, its model and its servers, run: tidemark doctor"
	}
	text := ontology.JSON(map[string]any{"error": told})
	result := mcp.NewToolResultStructured(text, string(text))
	result.IsError = true
	return result
}
