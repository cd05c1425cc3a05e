package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// body is one try of a gate, a tool call, a sub-workflow or an agent.
func (s *site) body(ctx context.Context) (*journal.Outcome, error) {
	switch export.StepKind(s.spec.Source) {
	case export.GateStep:
		return s.gate(ctx)
	case export.ToolStep:
		return s.callTool(ctx)
	case export.WorkflowStep:
		return s.subWorkflow(ctx)
	}
	if s.attempt.run.coordinator != nil {
		return s.dispatched(ctx, s.attempt.run.coordinator.Action(s.StepID))
	}
	prompt, err := s.prompt(ctx)
	if err != nil {
		return nil, err
	}
	task, err := s.task(ctx, prompt)
	if err != nil {
		return nil, err
	}
	output, err := s.Converse(ctx, task)
	return &journal.Outcome{Status: ontology.Completed, Output: output}, err
}

func (s *site) gate(ctx context.Context) (*journal.Outcome, error) {
	question, err := s.text("task", s.spec.Task)
	if err != nil {
		return nil, err
	}
	if question == "" {
		question = fmt.Sprintf("May %s go on past %s?", s.Workflow, s.StepID)
	}
	asking := ontology.ApprovalRequest{Kind: ontology.RequestGate, Reason: question, Approvers: s.spec.Source.Approvers}
	if s.binding.Timeout > 0 {
		asking.ExpiresAt = s.attempt.now().Add(s.binding.Timeout.Std()).Truncate(time.Microsecond).UTC()
	}
	request, err := s.Ask(ctx, journal.Request{ApprovalRequest: asking})
	if err == nil && request.Status == ontology.VerdictPending && s.attempt.expired(request) {
		request, err = s.Attempt.Expire(ctx, request.ApprovalID)
	}
	if err != nil {
		return nil, err
	}
	outcome := &journal.Outcome{Status: ontology.Completed}
	switch request.Status {
	case ontology.VerdictPending:
		return nil, &agent.Pause{Requests: []*journal.Request{request}}
	case ontology.VerdictApproved:
	case ontology.VerdictExpired:
		outcome = s.failed(ontology.Failf(ontology.CodeExpired, "nobody decided the gate within %s", s.binding.Timeout))
	default:
		outcome = s.failed(agent.Rejection(request))
	}
	outcome.DecidedBy = request.By
	outcome.Output = ontology.JSON(map[string]any{"decision": request.Status, "reason": request.Decision.Reason, "by": request.By})
	return outcome, nil
}

func (s *site) callTool(ctx context.Context) (*journal.Outcome, error) {
	tool, err := s.tool(ctx)
	if err != nil {
		return nil, err
	}
	arguments, err := s.object("args", s.spec.Args)
	if err != nil {
		return nil, err
	}
	if tool.Digest != s.grantedDigest {
		s.granted = nil
	}
	output, err := s.CallTool(ctx, tool, arguments, s.granted)
	if err == nil {
		output, err = s.checked(output)
	}
	return &journal.Outcome{Status: ontology.Completed, Output: output}, err
}

func (s *site) tool(ctx context.Context) (*tools.Tool, error) {
	found, err := s.Tools(ctx, []string{s.binding.Tool})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// checked holds an output to the step's schema. Text that is JSON which fits, as many tools return, becomes that value.
func (s *site) checked(output json.RawMessage) (json.RawMessage, error) {
	if s.spec.Output == nil {
		return output, nil
	}
	err := s.spec.Output.Validate(output)
	if parsed := json.RawMessage(ontology.Text(output)); err != nil && json.Valid(parsed) {
		output, err = parsed, s.spec.Output.Validate(parsed)
	}
	if err != nil {
		return nil, ontology.Failf(ontology.CodeOutputInvalid, "the output does not satisfy the step's schema: %v", err)
	}
	return output, nil
}

// text evaluates one of the step's templates, which may be absent.
func (s *site) text(key string, template *expr.Template) (string, error) {
	if template == nil {
		return "", nil
	}
	text, err := template.Text(&s.scope)
	return text, under(key, err)
}

func (s *site) object(key string, template *expr.Template) (json.RawMessage, error) {
	if template == nil {
		return json.RawMessage("{}"), nil
	}
	value, err := template.JSON(&s.scope)
	return value, under(key, err)
}
