package workflows

import (
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tidemark-run/tidemark/ontology"
)

var (
	runIDAttribute    = temporal.NewSearchAttributeKeyKeyword(ontology.AttributeRunID)
	workflowAttribute = temporal.NewSearchAttributeKeyKeyword(ontology.AttributeWorkflow)
	waitingAttribute  = temporal.NewSearchAttributeKeyBool(ontology.AttributeWaiting)
)

// Attributes are the search attributes of a run that does not wait.
func Attributes(id ontology.RunID, name string) []temporal.SearchAttributeUpdate {
	return []temporal.SearchAttributeUpdate{runIDAttribute.ValueSet(string(id)), workflowAttribute.ValueSet(name), waitingAttribute.ValueSet(false)}
}

// label names the run in the Temporal UI, unless whoever started it already has.
func (r *run) label(ctx workflow.Context) error {
	attributes := workflow.GetTypedSearchAttributes(ctx)
	r.shownWaiting, _ = attributes.GetBool(waitingAttribute)
	workflow.SetCurrentDetails(ctx, r.title())
	if id, _ := attributes.GetKeyword(runIDAttribute); id == string(r.envelope.RunID) {
		return nil
	}
	r.shownWaiting = false
	return workflow.UpsertTypedSearchAttributes(ctx, Attributes(r.envelope.RunID, r.envelope.Resolution.Name)...)
}

func (r *run) title() string {
	return fmt.Sprintf("The %s `%s`, as `%s`.", r.envelope.Resolution.Kind, r.envelope.Resolution.Name, r.envelope.RunID)
}

// showWaiting tells operators whether the run waits, for what, and how to answer.
func (r *run) showWaiting(ctx workflow.Context, waiting bool) {
	if waiting {
		workflow.SetCurrentDetails(ctx, r.title()+"\n\n"+howToAnswer(r.envelope.ApprovalRequest))
	} else if r.shownWaiting {
		workflow.SetCurrentDetails(ctx, r.title())
	}
	if waiting != r.shownWaiting {
		r.shownWaiting = waiting
		_ = workflow.UpsertTypedSearchAttributes(ctx, waitingAttribute.ValueSet(waiting)) // fails only for a malformed update
	}
}

func howToAnswer(request *ontology.ApprovalRequest) string {
	id := request.ApprovalID
	what, command, answer := "a decision on its gate", "`tidemark approve "+id+"` (or `reject`)", `"approved": true`
	switch request.Kind {
	case ontology.RequestCall:
		what = "approval to call `" + request.Tool + "`"
	case ontology.RequestUnknown:
		what = "someone to find out whether a call to `" + request.Tool + "` took effect"
		command, answer = "`tidemark resolve "+id+" --done` (or `--again`, `--fail`)", `"resolve": "done"`
	case ontology.RequestGate:
	}
	return fmt.Sprintf("Step `%s` waits for %s. `tidemark approvals` shows the request.\n\n"+
		"Answer with %s, or send the update `approval` with `{\"approval_id\": %q, %s}`.", request.Step, what, command, id, answer)
}
