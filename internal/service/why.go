package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/journal"
	o "github.com/tidemark-run/tidemark/ontology"
)

// remedies say what to do about a failure or a delay, before any retry.
var remedies = map[o.Code]string{
	o.CodeModelUnavailable:  "Check the model server with `tidemark doctor`.",
	o.CodeModelRefused:      "Check the route with `tidemark doctor`.",
	o.CodeLeakedCall:        "Start the model server with a tool-call parser: `tidemark doctor` names the flag.",
	o.CodeContextOverflow:   "Shorten the step's task and inputs, or give the route a larger context window.",
	o.CodeTruncated:         "Raise max_tokens in the route's extra_body.",
	o.CodeLoop:              "Make the step's task more specific, or use a stronger model.",
	o.CodeNoAnswer:          "Make the step's task more specific, or use a stronger model.",
	o.CodeTurnLimit:         "Raise the step's max_turns, and ingest the definition again.",
	o.CodeIterationLimit:    "Raise the step's max_iterations, and ingest the definition again.",
	o.CodeBudget:            "Raise budget.tokens, and ingest the definition again.",
	o.CodeTimeout:           "Raise the step's timeout, and ingest the definition again.",
	o.CodeOutputInvalid:     "Loosen the step's output schema, or describe it in the task.",
	o.CodeExpression:        "Correct the expression, and ingest the definition again.",
	o.CodeRequiredTool:      "Tell the agent in its task to call the required tool.",
	o.CodeToolUnresolved:    "Compare the step's tools with `tidemark list tools`.",
	o.CodeServerUnavailable: "Check the MCP server with `tidemark doctor`.",
	o.CodeServerRefused:     "Check the MCP server with `tidemark doctor`.",
	o.CodeBadArguments:      "Correct the step's args, and ingest the definition again.",
	o.CodeForbidden:         "The config's policy or acl forbids the call: see `tidemark list tools`.",
	o.CodeObjection:         "Reword the goal, or name its skill or agent with --skill or --agent, which runs it with no guard.",
	o.CodeUnknownOutcome:    "Find out at the tool's server whether the call took effect.",
	o.CodeCrashLoop:         "Read the worker's log for what ends the step's attempts.",
	o.CodeJournalBehind:     "Check at the tools' servers what the run did after the backup was made: a retry cannot know.",
}

// Why explains a run's state from its steps and its calls' records, and says what to do next.
func (s *Service) Why(ctx context.Context, p o.Principal, id o.RunID) (d o.Diagnosis, err error) {
	row, err := s.readable(ctx, p, id)
	if err != nil {
		return d, err
	}
	envelope, err := s.envelopeOf(ctx, row)
	if err != nil {
		return d, err
	}
	d = o.Diagnosis{RunID: id, Status: envelope.Status, Next: []string{}}
	switch {
	case envelope.Error != nil:
		calls, err := s.Journal.Calls(ctx, id, o.StepOf(envelope.Error.Step))
		explainEnd(&d, envelope.Error, calls, row)
		return d, err
	case envelope.ApprovalRequest != nil:
		explainRequest(&d, envelope.ApprovalRequest)
	default:
		explainSteps(&d, envelope)
	}
	return d, nil
}

func explainEnd(d *o.Diagnosis, failure *o.Failure, calls []o.CallRecord, row *journal.Run) {
	d.Step, d.Code, d.Summary = failure.Step, failure.Code, fmt.Sprintf("The run ended as %s: %s", d.Status, failure.Message)
	if failure.Step != "" {
		d.Summary = fmt.Sprintf("Step %s failed with %s: %s", failure.Step, failure.Code, failure.Message)
	}
	if failure.Step != "" && row.Erased == journal.ErasedNothing {
		d.Next = append(d.Next, fmt.Sprintf("Read the conversation: tidemark transcript %s %s", d.RunID, o.StepOf(failure.Step)))
	}
	for _, call := range slices.Backward(calls) {
		if call.Status != o.CallOK && (failure.Step == "" || cmp.Or(call.Place, call.Step) == failure.Step) {
			d.Tool = strings.TrimPrefix(call.Server+"/"+call.Tool, "/") // a name that the model made up has no server
			d.Summary += fmt.Sprintf("\nThe last call that went wrong was number %d, to %s: %s.", call.Sequence, d.Tool, call.Code)
			break
		}
	}
	d.Next = appendRemedy(d.Next, failure.Code)
	switch {
	case row.Successor != "":
		d.Next = append(d.Next, "It has been retried: tidemark status "+string(row.Successor))
	case row.Erased == journal.ErasedContent:
		d.Next = append(d.Next, "Its content has been erased, so it cannot be retried: start a new run.")
	default:
		d.Next = append(d.Next, "Go on from the finished work: tidemark retry "+string(d.RunID))
	}
}

func appendRemedy(next []string, code o.Code) []string {
	if remedy := remedies[code]; remedy != "" {
		return append(next, remedy)
	}
	return next
}

func explainRequest(d *o.Diagnosis, request *o.ApprovalRequest) {
	d.Step, d.Tool = request.Step, request.Tool
	d.Summary = fmt.Sprintf("Step %s waits for a decision: %s", request.Step, request.Reason)
	d.Next = append(d.Next, "See the request: tidemark approvals")
	if request.Kind == o.RequestUnknown {
		d.Code = o.CodeUnknownOutcome
		d.Next = append(appendRemedy(d.Next, d.Code), fmt.Sprintf("Then: tidemark resolve %s --done, --again or --fail", request.ApprovalID))
	} else {
		d.Next = append(d.Next, "tidemark approve "+request.ApprovalID, "tidemark reject "+request.ApprovalID+" --reason TEXT")
	}
}

func explainSteps(d *o.Diagnosis, envelope *o.Envelope) {
	d.Summary = fmt.Sprintf("The run is %s, and nothing is wrong with it.", d.Status)
	for _, step := range envelope.Steps {
		switch {
		case step.Notice == o.CodeUnknownOutcome:
			d.Summary = fmt.Sprintf("Step %s waits for the deadline of a write that got no answer, before it repeats it.", step.ID)
		case step.Notice != "":
			d.Summary = fmt.Sprintf("Step %s is held up by %s. It goes on by itself when that ends.", step.ID, step.Notice)
			d.Next = appendRemedy(d.Next, step.Notice)
		case step.Error != "" && d.Status == o.Completed:
			d.Summary = fmt.Sprintf("The run completed, but step %s failed with %s, which its on_failure tolerates.", step.ID, step.Error)
		default:
			continue
		}
		d.Step, d.Code = step.ID, cmp.Or(step.Notice, step.Error)
		return
	}
}
