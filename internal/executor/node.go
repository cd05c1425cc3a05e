package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// maxSurveyed bounds the tools that a router is told of.
	maxSurveyed = 40
	// maxEvidence bounds the characters of one step's calls, as another step is shown them.
	maxEvidence = 8000
)

// asNode changes an agent's task as its plan.Node asks.
func (s *site) asNode(ctx context.Context, task *agent.Task) error {
	node := s.binding.Node
	if node.ReadOnly {
		task.Tools = slices.DeleteFunc(task.Tools, func(tool *tools.Tool) bool { return !tool.ReadOnly })
	}
	if node.Survey {
		ranked, _ := agent.Rank(task.Tools, task.Prompt)
		task.Instructions, task.Tools = task.Instructions+"\n\nThe tools:\n"+agent.Describe(ranked[:min(len(ranked), maxSurveyed)]), nil
	}
	var evidence []string
	for _, step := range node.Evidence {
		calls, err := s.callsOf(ctx, step)
		if err != nil {
			return err
		}
		evidence = append(evidence, calls)
	}
	task.Prompt = agent.Paragraphs(append(evidence, task.Prompt)...)
	return nil
}

// callsOf tells a step's tool calls and their results, each cut to its share of the room.
func (s *site) callsOf(ctx context.Context, step string) (string, error) {
	entries, err := s.attempt.run.journal.Entries(ctx, s.Attempt.Run, step)
	if err != nil {
		return "", err
	}
	messages, err := agent.Transcript(entries)
	var calls []string
	asked := map[string]string{}
	for _, message := range messages {
		for _, call := range message.ToolCalls {
			arguments, _ := ontology.Clip(call.Arguments, maxEvidence/20)
			asked[call.ID] = call.Name + " " + arguments
		}
		if message.Role == model.RoleTool && message.Error != "" {
			calls = append(calls, fmt.Sprintf("- %s failed: %s", asked[message.CallID], message.Content))
		} else if message.Role == model.RoleTool {
			calls = append(calls, fmt.Sprintf("- %s returned: %s", asked[message.CallID], message.Content))
		}
	}
	if len(calls) == 0 {
		return "", err
	}
	for i, call := range calls {
		if kept, cut := ontology.Clip(call, maxEvidence/len(calls)); cut {
			calls[i] = kept + " [cut]"
		}
	}
	return fmt.Sprintf("Tool calls of step %s:\n%s", step, strings.Join(calls, "\n")), err
}

// unusable are the failures by which an advisory step merely has no advice.
var unusable = []ontology.Code{
	ontology.CodeTimeout, ontology.CodeOutputInvalid, ontology.CodeTruncated, ontology.CodeLeakedCall,
	ontology.CodeNoAnswer, ontology.CodeTurnLimit, ontology.CodeContextOverflow,
}

// heeded is a step's outcome as its plan.Node has it count.
func (s *site) heeded(outcome *journal.Outcome, err error) (*journal.Outcome, error) {
	node := s.binding.Node
	if err != nil || !node.Advisory {
		return outcome, err
	}
	if outcome.Failure != nil && slices.Contains(unusable, outcome.Failure.Code) {
		return &journal.Outcome{Status: ontology.Skipped, Failure: outcome.Failure}, nil
	}
	var verdict struct {
		OK     bool   `json:"ok"`
		Reason string `json:"reason"`
	}
	if node.Veto && json.Unmarshal(outcome.Output, &verdict) == nil && !verdict.OK {
		return nil, ontology.Failf(ontology.CodeObjection, "the model objects: %s", verdict.Reason)
	}
	return outcome, nil
}

// ungrounded reports whether a goal that was given its tools by name has called none.
func (e *Executor) ungrounded(ctx context.Context, r *run) (bool, error) {
	if goal := r.Request.Goal; goal == nil || len(goal.AllowedTools) == 0 {
		return false, nil
	}
	row, err := e.Journal.Run(ctx, r.id)
	return err == nil && row.Calls == 0 && row.Predecessor == "", err // a retry may have inherited its calls
}
