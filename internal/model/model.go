// Package model talks to OpenAI-compatible servers. It turns what real servers
// and small models get wrong into a usable Reply, a Reply with a Defect, or an
// Error that says whether waiting will help.
package model

import (
	"encoding/json"
	"time"

	o "github.com/tidemark-run/tidemark/ontology"
)

// The roles of a Message.
const (
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Arguments is the model's own text, which may not be JSON. It is never empty in a Reply.
	Arguments string `json:"arguments"`
}

// Image is a picture in a user or tool message, of a kind that servers accept: package tools keeps no other.
type Image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data"`
}

// Message is one entry of a Conversation.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content,omitempty"`
	// Reasoning goes back to the model only beside Calls, where thinking models need it.
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// CallID names the call that a tool message answers.
	CallID string  `json:"call_id,omitempty"`
	Images []Image `json:"images,omitempty"`
	// Recall follows the note that replaces a tool's result, or part of it, and says how to get that back.
	Recall string `json:"recall,omitempty"`
}

// Tool is a function on offer. Its name comes from FunctionName.
type Tool struct {
	Name        string
	Description string
	// Schema must be valid JSON, or empty for a tool without parameters.
	Schema json.RawMessage
}

// Request asks for the next turn of a conversation.
type Request struct {
	// Route is a key of the config's models. Empty means the default route.
	Route        string
	Conversation *Conversation
	// Format is the JSON Schema of the answer. Tools are then withheld, because
	// servers never call one under a response format. The server may enforce less
	// than the whole schema, so the caller still validates.
	Format          json.RawMessage
	Priority        o.Priority
	ReasoningEffort string
	// Extra holds sampling parameters. A route's extra_body overrides them.
	Extra map[string]json.RawMessage
	// Timeout counts from admission. Zero is none.
	Timeout time.Duration
	// Place and Turn, from 0, say where in a run the request is made. They are not sent.
	Place string
	Turn  int
}

// DropRefusedFormat takes the Format off a request that err refused, since not every
// server can constrain an answer. It reports whether the request changed.
func (q *Request) DropRefusedFormat(err error) bool {
	if q.Format == nil || o.CodeOf(err) != o.CodeModelRefused {
		return false
	}
	q.Format = nil
	return true
}

// Reply is one whole turn of a model.
type Reply struct {
	Content   string
	Reasoning string
	Calls     []Call
	// Usage is estimated when the server reports none.
	Usage o.Usage
	// Active is the time from admission to the reply's end.
	Active time.Duration
	// Defect marks a reply that must not be used: CodeTruncated, CodeLeakedCall or
	// CodeNoAnswer. Such a reply has no Calls. Asking again may help.
	Defect o.Code
	// Advice tells an operator what to fix if the defect persists. It holds no content.
	Advice string
}

// Error is a request that gave no reply.
type Error struct {
	*o.Failure
	// Transient says that the same request may succeed later.
	Transient bool
	// RetryAfter is the wait that the server asked for, or zero.
	RetryAfter time.Duration

	status int    // of the server's complaint; 0 when it made none
	said   string // the complaint, in lower case
}

// Unwrap returns the Failure.
func (e *Error) Unwrap() error { return e.Failure }
