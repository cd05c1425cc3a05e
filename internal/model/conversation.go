package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	o "github.com/tidemark-run/tidemark/ontology"
)

// Conversation is what one step has said and heard. Each message is encoded
// once, so successive requests share a byte-identical prefix until the context
// window makes old results give way. It is not safe for concurrent use.
type Conversation struct {
	entries []entry
	style   style // in which entries are encoded

	tools     []Tool // sorted by name
	toolsWire []byte // nil until needed
	detail    detail // of schemas; lowered when a server's grammar compiler refuses them

	density float64 // tokens per byte of request, as last measured
	ceiling int     // a guessed window, after an overflow that named none

	silences int // requests that got no first token in time
}

// style is what differs between routes in the encoding of messages.
type style struct{ images, reasoning bool }

type entry struct {
	Message
	wire []byte // nil until needed
	// gallery is a user message with a tool result's images, which a tool message cannot carry.
	gallery []byte
	weight  int // in bytes of text; see imageWeight
}

// NewConversation starts a conversation. An empty system prompt is left out.
func NewConversation(system string, tools []Tool) *Conversation {
	c := &Conversation{density: defaultDensity}
	if system != "" {
		c.entries = append(c.entries, entry{Message: Message{Role: "system", Content: system}})
	}
	c.SetTools(tools)
	return c
}

// SetTools replaces the tools on offer. Their order does not matter.
func (c *Conversation) SetTools(tools []Tool) {
	c.tools, c.toolsWire = slices.Clone(tools), nil
	slices.SortFunc(c.tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
}

// Append adds a message. Any role but assistant and tool is sent as user,
// because chat templates refuse a system message that is not first.
func (c *Conversation) Append(m Message) {
	if m.Role != RoleAssistant && m.Role != RoleTool {
		m.Role = RoleUser
	}
	c.entries = append(c.entries, entry{Message: m})
}

func (c *Conversation) offers(name string) bool {
	_, found := slices.BinarySearchFunc(c.tools, name, func(t Tool, name string) int { return cmp.Compare(t.Name, name) })
	return found
}

// encode brings every entry's wire form up to date, and returns their total weight.
func (c *Conversation) encode(s style) int {
	weight := 0
	for i := range c.entries {
		e := &c.entries[i]
		if e.wire == nil || s != c.style {
			e.encode(s)
		}
		weight += e.weight
	}
	c.style = s
	return weight
}

// appendMessages adds the encoded messages to parts, with commas between them.
// With merge, neighbouring system and user texts become one user message.
func (c *Conversation) appendMessages(parts [][]byte, merge bool) [][]byte {
	comma := []byte(",")
	var texts []string
	var galleries [][]byte // held back: nothing may come between the results of one turn
	for i := range c.entries {
		e := &c.entries[i]
		if e.Role != RoleTool {
			parts, galleries = append(parts, galleries...), nil
		}
		if merge && e.isPrompt() {
			texts = append(texts, e.Content)
			if len(texts) == 1 && i > 0 {
				parts = append(parts, comma)
			}
			if i+1 == len(c.entries) || !c.entries[i+1].isPrompt() {
				parts, texts = append(parts, o.JSON(wireMessage{Role: RoleUser, Content: strings.Join(texts, "\n\n")})), nil
			}
			continue
		}
		if i > 0 {
			parts = append(parts, comma)
		}
		parts = append(parts, e.wire)
		if e.gallery != nil {
			galleries = append(galleries, comma, e.gallery)
		}
	}
	return append(parts, galleries...)
}

func (e *entry) isPrompt() bool {
	return e.Role != RoleAssistant && e.Role != RoleTool && len(e.Images) == 0
}

type wireMessage struct {
	Role    string     `json:"role"`
	Content any        `json:"content"`
	Calls   []wireCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
	// Servers disagree on the field's name.
	Reasoning        string `json:"reasoning,omitempty"`
	ReasoningContent string `json:"reasoning_content,omitempty"`
}

type wireCall struct {
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type"`
	Function wireFunction `json:"function"`
}

type wireFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Arguments   string          `json:"arguments,omitempty"`
}

func (e *entry) encode(s style) {
	m := wireMessage{Role: e.Role, CallID: e.CallID}
	for _, call := range e.Calls {
		arguments := call.Arguments
		if !document.IsObject([]byte(arguments)) {
			arguments = "{}" // a server that parses the history would refuse every later request
		}
		name := cmp.Or(validName(call.Name), "unnamed")
		m.Calls = append(m.Calls, wireCall{call.ID, "function",
			wireFunction{Name: name[:min(len(name), maxFunctionName)], Arguments: arguments}})
	}
	if s.reasoning && len(e.Calls) > 0 {
		m.Reasoning, m.ReasoningContent = e.Reasoning, e.Reasoning
	}

	text, shown := e.Content, []Image(nil)
	for _, image := range e.Images {
		fate := "not shown, because this model takes no such images"
		if s.images {
			fate, shown = "attached below", append(shown, image)
		}
		text += fmt.Sprintf("\n[Image (%s, %d bytes): %s.]", image.MIME, len(image.Data), fate)
	}
	if text == "" && len(e.Calls) == 0 {
		text = "(empty)" // some servers refuse empty content
	}
	m.Content = text
	e.wire, e.gallery = o.JSON(m), nil
	e.weight = len(e.wire) - len(m.ReasoningContent) + len(shown)*imageWeight

	if len(shown) > 0 && e.Role == RoleTool {
		e.gallery = withImages("Images from the result of tool call "+e.CallID+":", shown)
	} else if len(shown) > 0 {
		e.wire = withImages(text, shown)
	}
}

func withImages(text string, images []Image) []byte {
	parts := []map[string]any{{"type": "text", "text": text}}
	for _, image := range images {
		url := "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": url}})
	}
	return o.JSON(wireMessage{Role: RoleUser, Content: parts})
}

// encodedTools returns the request's tools array, or nil when there are none.
func (c *Conversation) encodedTools() []byte {
	if c.toolsWire == nil && len(c.tools) > 0 {
		list := make([]wireCall, len(c.tools))
		for i, t := range c.tools {
			list[i] = wireCall{Type: "function",
				Function: wireFunction{Name: t.Name, Description: t.Description, Parameters: parameters(t.Schema, c.detail)}}
		}
		c.toolsWire = o.JSON(list)
	}
	return c.toolsWire
}
