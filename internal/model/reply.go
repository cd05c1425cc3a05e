package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	adviceTruncated = "the reply was cut off by the token limit: raise max_tokens in the route's extra_body, or the server's context size"
	adviceNoAnswer  = "the model gave neither an answer nor a tool call: check that the server's reasoning parser " +
		"(vLLM: --reasoning-parser; llama.cpp: --reasoning-format) suits the model, or turn thinking off in the route's extra_body. " +
		"Ollama also drops a call to a tool that the model made up"
)

// toolFlags says how to make each server parse tool calls.
func toolFlags(parser string) string {
	return fmt.Sprintf("start vLLM with --enable-auto-tool-choice --tool-call-parser %s, or llama.cpp with --jinja, "+
		"and use a model and a chat template that support tools", cmp.Or(parser, "NAME (the one for the model's family)"))
}

func adviceLeak(parser string) string {
	return "the server's tool-call parser did not understand the model's tool call: " + toolFlags(parser)
}

// reply judges a finished answer to what was sent.
func (a *answer) reply(sent *draft, c *Conversation) Reply {
	thought, text := splitThinking(a.content.String())
	r := Reply{Content: text, Reasoning: a.reasoning.String() + thought, Calls: a.calls.calls(), Usage: a.usage}
	if r.Usage.InputTokens == 0 {
		r.Usage.InputTokens = int64(c.tokens(sent.weight))
	} else {
		c.calibrate(sent.weight, int(r.Usage.InputTokens))
	}
	if r.Usage.OutputTokens == 0 {
		r.Usage.OutputTokens = int64(c.tokens(a.size))
	}

	blank := strings.TrimSpace(text) == ""
	if len(r.Calls) == 0 && sent.tools != nil {
		found, leaked := findLeak(text, c.tools)
		if !leaked && r.Reasoning != "" {
			// A model may draft a call while it thinks, drop it and answer.
			found, leaked = findLeak(r.Reasoning, c.tools)
			leaked = leaked && (blank || found.last)
		}
		if leaked {
			return r.defective(o.CodeLeakedCall, adviceLeak(found.parser))
		}
	}
	switch {
	case a.finish == "length" || a.finish == "max_tokens" || a.finish == "model_length":
		return r.defective(o.CodeTruncated, adviceTruncated)
	case len(r.Calls) > 0:
		// vLLM reports "tool_calls" for a call that ran into the limit, and may even close its braces.
		spent := sent.maxTokens > 0 && a.usage.OutputTokens >= int64(sent.maxTokens) ||
			sent.window > 0 && a.usage.Total() == int64(sent.window)
		if spent || unfinished(r.Calls[len(r.Calls)-1].Arguments) {
			return r.defective(o.CodeTruncated, adviceTruncated)
		}
	case a.finish == "tool_calls" && sent.tools != nil && blank:
		return r.defective(o.CodeLeakedCall, adviceLeak(""))
	case blank:
		return r.defective(o.CodeNoAnswer, adviceNoAnswer)
	}
	return r
}

func (r Reply) defective(code o.Code, advice string) Reply {
	r.Calls, r.Defect, r.Advice = nil, code, advice
	return r
}

// unfinished reports whether text is the beginning of a JSON value and no more.
func unfinished(text string) bool {
	return !json.Valid([]byte(text)) &&
		errors.Is(json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}
