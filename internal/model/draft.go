package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	o "github.com/tidemark-run/tidemark/ontology"
)

// quirks are the optional parts of a request that a server refuses.
type quirks uint32

const (
	noStreamOptions quirks = 1 << iota
	noPriority
	noEffort
	noReasoning
	noImages
	noStream
	noFormat
	// noSystem is a chat template that wants user and assistant strictly in turn.
	noSystem
	// noTemperature drops the request's own temperature, which reasoning models refuse. One in extra_body stays.
	noTemperature
)

// lasting quirks are a server's own. The others may come from one request's content.
const lasting = noStreamOptions | noPriority | noReasoning | noStream | noSystem

// refusedBy gives the words by which a server refuses each part.
var refusedBy = []struct {
	quirk quirks
	words []string
}{
	{noStreamOptions, []string{"stream_options", "include_usage"}},
	{noPriority, []string{"priority"}},
	{noEffort, []string{"reasoning_effort", "reasoning effort", "does not support thinking", "think value"}},
	{noTemperature, []string{"temperature"}},
	{noReasoning, []string{"reasoning"}},
	{noImages, []string{"image", "multimodal", "multi-modal"}},
	{noStream, []string{"with stream", "streaming is not", "not support stream", "'stream'"}},
	{noSystem, []string{"must alternate", "system role", "system messages are not"}},
}

// ownFields are the request's fields that extra_body may not set.
var ownFields = []string{"model", "messages", "tools", "n"}

// draft is one request, ready to send.
type draft struct {
	body      []byte
	tools     []byte // nil when none are offered
	uses      quirks // the optional parts that it has
	weight    int
	window    int // 0 when unknown
	maxTokens int // 0 when unset
}

// draft fits the conversation to the window and encodes the request.
func (r *route) draft(q *Request, server served, without quirks) *draft {
	c := q.Conversation
	d := &draft{window: cmp.Or(server.window, c.ceiling), uses: noSystem &^ without}
	if q.Format == nil {
		d.tools = c.encodedTools()
	}
	fields := r.fields(q, d, without)

	s := style{images: r.Vision && without&noImages == 0, reasoning: without&noReasoning == 0}
	d.weight = len(d.tools) + c.encode(s)
	d.fit(c, fields)
	for i := range c.entries {
		if e := &c.entries[i]; s.images && len(e.Images) > 0 {
			d.uses |= noImages
		} else if s.reasoning && len(e.Calls) > 0 && e.Reasoning != "" {
			d.uses |= noReasoning
		}
	}

	parts := append(make([][]byte, 0, 2*len(c.entries)+8), []byte(`{"model":`), o.JSON(server.model))
	if d.tools != nil {
		parts = append(parts, []byte(`,"tools":`), d.tools)
	}
	parts = c.appendMessages(append(parts, []byte(`,"messages":[`)), without&noSystem != 0)
	tail := []byte("]")
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if value := fields[key]; string(value) != "null" && !slices.Contains(ownFields, key) {
			tail = append(append(append(append(tail, ','), o.JSON(key)...), ':'), value...)
		}
	}
	d.body = bytes.Join(append(parts, append(tail, '}')), nil)
	return d
}

// fields returns all of a request but its model, tools and messages. Null leaves a field out.
func (r *route) fields(q *Request, d *draft, without quirks) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{
		"stream":         json.RawMessage("true"),
		"stream_options": json.RawMessage(`{"include_usage":true}`),
	}
	maps.Copy(fields, q.Extra)
	maps.Copy(fields, r.ExtraBody)
	if r.SendPriority {
		fields["priority"] = strconv.AppendInt(nil, int64(q.Priority.Rank()), 10)
	}
	if q.ReasoningEffort != "" {
		fields["reasoning_effort"] = o.JSON(q.ReasoningEffort)
	}
	if q.Format != nil {
		fields["response_format"] = slices.Concat([]byte(`{"type":"json_schema","json_schema":{"name":"output","schema":`),
			simplify(q.Format, q.Conversation.detail), []byte("}}"))
	}
	if d.tools == nil {
		delete(fields, "tool_choice")
		delete(fields, "parallel_tool_calls")
	}
	optional := func(key string, quirk quirks) {
		if without&quirk != 0 {
			delete(fields, key)
		} else if fields[key] != nil {
			d.uses |= quirk
		}
	}
	optional("stream", noStream)
	if string(fields["stream"]) != "true" {
		delete(fields, "stream_options")
	}
	optional("stream_options", noStreamOptions)
	optional("priority", noPriority)
	optional("reasoning_effort", noEffort)
	optional("response_format", noFormat)
	if r.ExtraBody["temperature"] == nil {
		optional("temperature", noTemperature)
	}
	return fields
}

// fit leaves room in the window for the reply, and lowers its token limit to that room.
func (d *draft) fit(c *Conversation, fields map[string]json.RawMessage) {
	key := "max_tokens"
	if fields["max_completion_tokens"] != nil {
		key = "max_completion_tokens"
	}
	limit, _ := strconv.Atoi(string(fields[key])) // anything else is no limit
	d.maxTokens = max(limit, 0)
	if d.window == 0 {
		return
	}
	room := min(cmp.Or(d.maxTokens, 4096), d.window/4)
	d.weight = c.fit(len(d.tools), (d.window-room)*19/20)
	if left := max(d.window-c.tokens(d.weight)*20/19, room/4, 1); d.maxTokens > left {
		d.maxTokens = left
		fields[key] = strconv.AppendInt(nil, int64(left), 10)
	}
}

// smallerThan reports whether d asks for fewer tokens than one that overflowed.
func (d *draft) smallerThan(other *draft) bool {
	return d.weight < other.weight || d.maxTokens < other.maxTokens
}
