package model

import (
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-run/tidemark/internal/telemetry"
	o "github.com/tidemark-run/tidemark/ontology"
)

// capturedMessage and capturedPart follow the GenAI conventions' JSON schemas for messages.
type capturedMessage struct {
	Role         string         `json:"role"`
	Parts        []capturedPart `json:"parts"`
	FinishReason string         `json:"finish_reason,omitempty"`
}

type capturedPart struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

// capture puts a turn's content in its span, if the config approves. The input is
// what is new since the last reply, so that a trace grows only as its conversation does.
func capture(span trace.Span, c *Conversation, reply Reply, err error) {
	if !telemetry.Capturing(span) {
		return
	}
	first := len(c.entries)
	for first > 0 && c.entries[first-1].Role != RoleAssistant {
		first--
	}
	input := []capturedMessage{}
	for _, e := range c.entries[first:] {
		input = append(input, captured(e.Message))
	}
	span.SetAttributes(semconv.GenAIInputMessagesKey.String(string(o.JSON(input))))
	if err != nil {
		return
	}
	output := captured(Message{Role: RoleAssistant, Content: reply.Content, Reasoning: reply.Reasoning, Calls: reply.Calls})
	switch {
	case reply.Defect == o.CodeTruncated:
		output.FinishReason = "length"
	case len(reply.Calls) > 0:
		output.FinishReason = "tool_call"
	default:
		output.FinishReason = "stop"
	}
	span.SetAttributes(semconv.GenAIOutputMessagesKey.String(string(o.JSON([]capturedMessage{output}))))
}

func captured(m Message) capturedMessage {
	parts := []capturedPart{}
	if m.Reasoning != "" {
		parts = append(parts, capturedPart{Type: "reasoning", Content: telemetry.Clip(m.Reasoning)})
	}
	if m.Role == RoleTool {
		parts = append(parts, capturedPart{Type: "tool_call_response", ID: m.CallID, Response: telemetry.Clip(m.Content)})
	} else if m.Content != "" {
		parts = append(parts, capturedPart{Type: "text", Content: telemetry.Clip(m.Content)})
	}
	for _, call := range m.Calls {
		parts = append(parts, capturedPart{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: telemetry.Clip(call.Arguments)})
	}
	return capturedMessage{Role: m.Role, Parts: parts}
}
