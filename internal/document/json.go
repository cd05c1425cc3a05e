package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
)

// IsObject reports whether text is one valid JSON object.
func IsObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

// jsonReader exists because YAML parsers refuse some JSON, such as escaped surrogate pairs.
type jsonReader struct {
	*reader
	tokens *json.Decoder
	data   []byte
	// line is that of data[offset].
	offset, line int
}

func (r *reader) readJSON(data []byte) *node {
	j := jsonReader{reader: r, tokens: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); bad {
		j.advance(int(syntax.Offset) - 1)
		return r.stop(j.line, "not valid JSON: %v", syntax)
	}
	j.tokens.UseNumber()
	return j.value(0)
}

func (j *jsonReader) advance(offset int) {
	if offset > j.offset {
		j.line += bytes.Count(j.data[j.offset:offset], []byte("\n"))
		j.offset = offset
	}
}

func (j *jsonReader) next() json.Token {
	token, _ := j.tokens.Token() // the text is known to be valid
	j.advance(int(j.tokens.InputOffset()))
	return token
}

func (j *jsonReader) value(depth int) *node {
	if depth > maxNesting {
		return j.tooDeep(j.line)
	}
	token := j.next()
	n := &node{line: j.line}
	switch token := token.(type) {
	case bool:
		n.kind, n.source, n.literal = boolean, strconv.FormatBool(token), strconv.FormatBool(token)
	case json.Number:
		n.kind, n.source, n.literal = number, string(token), string(token)
	case string:
		n.kind, n.source = text, token
	case json.Delim:
		n.kind = list
		if token == '{' {
			n.kind = mapping
		}
		for !j.stopped && j.tokens.More() {
			if n.kind == list {
				n.items = append(n.items, j.value(depth+1))
				continue
			}
			key, _ := j.next().(string)
			line := j.line
			n.fields = append(n.fields, field{key, line, j.value(depth + 1)})
		}
		j.distinct(n.fields)
		j.next()
	}
	return n
}
