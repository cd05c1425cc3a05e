package model

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1" // encoding/json's behaviour, faster: there is a chunk for each token
	"github.com/tidwall/gjson"

	o "github.com/tidemark-run/tidemark/ontology"
)

// maxReplyBytes bounds one event, and the text of a whole reply.
const maxReplyBytes = o.MaxValueBytes

var (
	errCut      = errors.New("the reply ended early")
	errTooLarge = errors.New("the reply is past the limit of 16 MiB or 10,000 tool calls")
	errNotAPI   = errors.New("the answer is not that of an OpenAI-compatible API")
)

// serverError is an error that came inside a 200 response. It holds the server's JSON or text.
type serverError []byte

func (e serverError) Error() string { return string(e) }

// chunk is one event of a stream, or a whole plain answer.
type chunk struct {
	Choices []struct {
		Index   int    `json:"index"`
		Delta   *delta `json:"delta"`
		Message *delta `json:"message"`
		Finish  string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Prompt     float64 `json:"prompt_tokens"`
		Completion float64 `json:"completion_tokens"`
	} `json:"usage"`
	Error  lenient `json:"error"`
	Object string  `json:"object"`
}

type delta struct {
	Content          content       `json:"content"`
	Refusal          lenient       `json:"refusal"`
	Reasoning        lenient       `json:"reasoning"`
	ReasoningContent lenient       `json:"reasoning_content"`
	Calls            []fragment    `json:"tool_calls"`
	LegacyCall       *functionPart `json:"function_call"`
}

// lenient is a string, or else the JSON text of whatever was sent in its place. Null is "".
type lenient string

func (l *lenient) UnmarshalJSON(data []byte) error {
	*l = lenient(gjson.ParseBytes(data).String())
	return nil
}

// content is a string, or a list of text and thinking parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	if !value.IsArray() {
		c.text = value.String()
		return nil
	}
	join := func(path string) string {
		var out strings.Builder
		for _, part := range value.Get(path).Array() {
			out.WriteString(part.Str)
		}
		return out.String()
	}
	c.text, c.thinking = join("#.text"), join("#.thinking")+join("#.thinking.#.text|@flatten")
	return nil
}

// answer accumulates one reply.
type answer struct {
	content, reasoning strings.Builder
	calls              callSet
	finish             string
	usage              o.Usage
	size               int  // of all text so far
	done               bool // the server marked the end
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

// read consumes server-sent events or, from a server that ignores "stream", one
// JSON value. It calls progress whenever the reply has grown or finished, and
// not for keep-alives. After a nil error the reply has a finish reason or is done.
func (a *answer) read(body io.Reader, progress func()) error {
	in := readers.Get().(*bufio.Reader)
	in.Reset(body)
	defer func() {
		in.Reset(nil)
		readers.Put(in)
	}()
	for {
		first, _, err := in.ReadRune()
		switch {
		case err != nil:
			return cut(err)
		case strings.ContainsRune("\ufeff \t\r\n", first):
			continue
		case first == '<':
			return errNotAPI
		}
		_ = in.UnreadRune() // cannot fail after ReadRune
		if first == '{' {
			return a.readPlain(in)
		}
		return a.readEvents(in, progress)
	}
}

func cut(err error) error {
	if errors.Is(err, io.EOF) {
		return errCut
	}
	return fmt.Errorf("%w: %w", errCut, err)
}

func (a *answer) readPlain(in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, maxReplyBytes+1))
	if err != nil {
		return cut(err)
	}
	if len(data) > maxReplyBytes {
		return errTooLarge
	}
	if err := a.add(data); err != nil {
		return err
	}
	if !gjson.GetBytes(data, "choices").Exists() {
		return errNotAPI
	}
	a.finish, a.done = cmp.Or(a.finish, "stop"), true
	return nil
}

func (a *answer) readEvents(in *bufio.Reader, progress func()) error {
	var line, data []byte
	var kind string // of the current event
	for !a.done {
		part, err := in.ReadSlice('\n')
		if line = append(line, part...); len(line)+len(data) > maxReplyBytes {
			return errTooLarge
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		field, value, named := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
		value = bytes.TrimSpace(value)
		blank := !named && len(field) == 0
		line = line[:0]

		switch string(field) {
		case "event":
			kind = string(value)
		case "error": // older llama.cpp
			return serverError(value)
		case "data":
			if kind == "error" {
				return serverError(value)
			} else if kind == "ping" {
				break
			}
			// An event's data may span lines, and some servers leave out the blank
			// line after it, so its first line is tried at once and the rest at its end.
			first := len(data) == 0
			if data = append(data, value...); first && len(data) > 0 {
				if failure := a.event(data, progress); failure == nil {
					data = data[:0]
				} else if !errors.Is(failure, errCut) {
					return failure
				}
			}
		}
		if len(data) > 0 && (blank || err != nil) {
			if failure := a.event(data, progress); failure != nil && (a.finish == "" || !errors.Is(failure, errCut)) {
				return failure
			}
			data = data[:0]
		}
		if blank {
			kind = ""
		}
		if err != nil && a.finish == "" && !a.done {
			return cut(err)
		} else if err != nil {
			return nil
		}
	}
	return nil
}

func (a *answer) event(data []byte, progress func()) error {
	if string(data) == "[DONE]" {
		a.done = true
		return nil
	}
	size, finish := a.size, a.finish
	err := a.add(data)
	if a.size != size || a.finish != finish {
		progress()
	}
	return err
}

// add takes in one chunk. One that does not parse is errCut: skipping it would lose words unseen.
func (a *answer) add(data []byte) error {
	var c chunk
	err := json.Unmarshal(data, &c)
	if c.Error != "" || c.Object == "error" {
		return serverError(data)
	}
	if err != nil {
		return cut(err)
	}
	// Servers that repeat usage send running totals.
	a.usage.InputTokens = max(a.usage.InputTokens, int64(min(c.Usage.Prompt, 1e12)))
	a.usage.OutputTokens = max(a.usage.OutputTokens, int64(min(c.Usage.Completion, 1e12)))
	for _, choice := range c.Choices {
		if choice.Index != 0 && len(c.Choices) > 1 {
			continue
		}
		if a.finish != "length" {
			a.finish = cmp.Or(choice.Finish, a.finish)
		}
		if choice.Delta != nil {
			a.addDelta(choice.Delta, false)
		}
		if choice.Message != nil && a.size == 0 { // after deltas, a message only repeats them
			a.addDelta(choice.Message, true)
		}
	}
	if a.size > maxReplyBytes || len(a.calls.list) > maxCalls {
		return errTooLarge
	}
	return nil
}

func (a *answer) addDelta(d *delta, whole bool) {
	text := cmp.Or(d.Content.text, string(d.Refusal))
	thought := cmp.Or(string(d.Reasoning), string(d.ReasoningContent), d.Content.thinking)
	a.content.WriteString(text)
	a.reasoning.WriteString(thought)
	a.size += len(text) + len(thought)
	if d.LegacyCall != nil && len(d.Calls) == 0 {
		d.Calls = []fragment{{Function: *d.LegacyCall}}
	}
	for _, f := range d.Calls {
		a.calls.add(f, whole)
		a.size += len(f.Function.Name) + len(f.Function.Arguments)
	}
}
