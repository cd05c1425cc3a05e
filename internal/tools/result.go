package tools

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/ontology"
)

// maxMessageBytes bounds what is read of one message: a result and its envelope.
const maxMessageBytes = ontology.MaxValueBytes + 64<<10

const tooLarge = "the server's reply is over the limit of 16 MiB and was dropped; the call itself was carried out"

// Result is what a tool returned.
type Result struct {
	// Text holds every part of the content, a line apart. A part that is not text
	// is described in brackets. With no content, it repeats Structured.
	Text string
	// Structured is the structured content as the server wrote it, or nil.
	Structured json.RawMessage
	Images     []Image
	IsError    bool
}

// Image is a PNG, JPEG, GIF or WebP image: the kinds that model servers accept.
type Image struct {
	MIME string
	Data []byte
}

// part is a content block of any type, or an embedded resource.
type part struct {
	Type        string  `json:"type"`
	Text        *string `json:"text"`
	Data        string  `json:"data"`
	Blob        string  `json:"blob"`
	MIME        string  `json:"mimeType"`
	URI         string  `json:"uri"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Resource    *part   `json:"resource"`
}

func readResult(reply *transport.JSONRPCResponse) Result {
	if fault := reply.Error; fault != nil {
		text := fmt.Sprintf("MCP error %d: %s", fault.Code, fault.Message)
		if fault.Data != nil {
			text += " " + string(ontology.JSON(fault.Data))
		}
		return Result{Text: text, IsError: true}
	}
	if len(reply.Result) > ontology.MaxValueBytes {
		return Result{Text: tooLarge, IsError: true}
	}
	var body struct {
		Content    []part          `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
		Type       mcp.ResultType  `json:"resultType"`
	}
	// A field of an unexpected type, as in a part of a new kind, does not void the rest.
	err := json.Unmarshal(reply.Result, &body)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!mistyped || len(body.Content) == 0) {
		return Result{Text: "the tool ran, but its result is not an MCP result: " + err.Error(), IsError: true}
	}
	if body.Type != "" && body.Type != mcp.ResultTypeComplete {
		return Result{Text: fmt.Sprintf("the tool did not finish: it answered %q, and Tidemark takes no follow-up requests", body.Type), IsError: true}
	}
	result := Result{IsError: body.IsError}
	texts := make([]string, len(body.Content))
	for i, p := range body.Content {
		texts[i] = result.add(p)
	}
	result.Text = strings.Join(texts, "\n")
	if len(body.Structured) > 0 && string(body.Structured) != "null" {
		result.Structured = body.Structured
		if result.Text == "" {
			result.Text = string(body.Structured)
		}
	}
	return result
}

// add returns the text that stands for a part, and keeps the part if it is an image.
func (r *Result) add(p part) string {
	switch {
	case p.Text != nil:
		return *p.Text
	case p.Type == "text":
		return ""
	case p.Resource != nil:
		p.Resource.Type = "resource " + p.Resource.URI
		return r.add(*p.Resource)
	case p.Type == "resource_link":
		return "[link: " + strings.Join(strings.Fields(p.URI+" "+p.Name+" "+p.MIME+" "+p.Description), " ") + "]"
	case p.Data == "" && p.Blob == "":
		return fmt.Sprintf("[%s content, empty or of a kind that is not shown]", cmp.Or(p.Type, "untyped"))
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(cmp.Or(p.Data, p.Blob), "=\r\n"))
	if err != nil {
		return fmt.Sprintf("[%s: its data is not base64]", p.Type)
	}
	// The bytes decide, not the label: a model server refuses a whole request over one bad image.
	switch kind := http.DetectContentType(data); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		r.Images = append(r.Images, Image{MIME: kind, Data: data})
		return fmt.Sprintf("[%s: %s, %d bytes]", p.Type, kind, len(data))
	}
	return fmt.Sprintf("[%s: %s, %d bytes, not shown]", p.Type, cmp.Or(p.MIME, "unknown type"), len(data))
}
