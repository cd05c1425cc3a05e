package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// dispatched runs the site's agent as a dispatch's action: with only that action's
// context, and within its scope. The step fails unless the agent's receipt passes.
func (s *site) dispatched(ctx context.Context, action *dispatch.Action) (*journal.Outcome, error) {
	prompt, err := s.assignment(ctx, action)
	if err != nil {
		return nil, err
	}
	task, err := s.task(ctx, prompt)
	if err != nil {
		return nil, err
	}
	if !action.Writes() {
		task.Tools = slices.DeleteFunc(slices.Clone(task.Tools), func(tool *tools.Tool) bool { return !tool.ReadOnly })
	}
	s.Confine = func(tool *tools.Tool, arguments json.RawMessage) (bool, error) {
		names, root := s.Fleet.Paths(tool)
		return action.CheckCall(arguments, names, root)
	}
	answer, err := s.Converse(ctx, task)
	if err != nil {
		return nil, err
	}
	outcome := &journal.Outcome{Status: ontology.Completed}
	if receipt := action.Receipt(dispatch.Result{Agent: ontology.AgentID(action.RunID, action.ID), Answer: answer}); !receipt.Passes() {
		outcome = s.failed(ontology.Failf(dispatch.CodeNotPassed, "the receipt of role %s has the status %s, and the blockers [%s]",
			action.Role, receipt.Status, strings.Join(receipt.Blockers, "; ")))
	}
	outcome.Output = answer
	return outcome, nil
}

// assignment is the action's prompt, followed by the answers that stand behind the receipts among its inputs.
func (s *site) assignment(ctx context.Context, action *dispatch.Action) (string, error) {
	parts := []string{s.spec.Source.Task}
	for ref, source := range s.attempt.run.coordinator.Sources(action) {
		result, err := s.frame.result(ctx, source.ID)
		if err != nil {
			return "", err
		}
		parts = append(parts, fmt.Sprintf("The input %s:\n%s", ref, result.Output.JSON()))
	}
	return agent.Paragraphs(parts...), nil
}
