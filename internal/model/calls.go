package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// maxCalls bounds the tool calls of one reply.
const maxCalls = 10_000

// fragment is a piece of a streamed tool call. Servers get index and id wrong
// in every possible way, so neither alone decides which call it belongs to.
type fragment struct {
	Index    lenient      `json:"index"`
	ID       lenient      `json:"id"`
	Function functionPart `json:"function"`
}

type functionPart struct {
	Name      string  `json:"name"`
	Arguments lenient `json:"arguments"`
}

type partialCall struct {
	id, name  string
	arguments []byte
	// repeats is the call whose header this one shares. It may be a second call, or only an echo.
	repeats *partialCall
}

// callKey with no id finds the latest call at an index.
type callKey struct{ index, id lenient }

// callSet puts a reply's tool calls together from fragments.
type callSet struct {
	offered func(name string) bool
	list    []*partialCall
	byKey   map[callKey]*partialCall
}

// add takes in a fragment, or a whole call.
func (s *callSet) add(f fragment, whole bool) {
	id, name, arguments := string(f.ID), f.Function.Name, string(f.Function.Arguments)
	if id == "" && name == "" && arguments == "" {
		return
	}
	call := cmp.Or(s.byKey[callKey{f.Index, f.ID}], s.byKey[callKey{index: f.Index}])
	if n := len(s.list); n > 0 && name == "" && (id == "" || id == s.list[n-1].id) && (f.Index == "" || call == nil && !s.list[n-1].closed()) {
		call = s.list[n-1] // the index is missing, or counts fragments
	}
	otherID := call != nil && id != "" && call.id != "" && id != call.id
	begins := arguments == "" || arguments[0] == '{'

	switch {
	case call == nil || whole:
		call = s.open(nil)
	case name == "":
		switch {
		case !begins || !call.closed():
		case otherID && arguments == "":
			call = s.open(nil) // its name is yet to come
		case arguments == "{}" || arguments == string(call.arguments):
			return // a placeholder, or the whole once more
		case arguments != "" && string(call.arguments) == "{}":
			call.arguments = nil
		}
	case call.name == "":
	case otherID && (begins || name != call.name):
		call = s.open(nil)
	case name != call.name && len(call.arguments) == 0 && !s.offered(call.name) && !s.offered(name) && len(call.name) < maxFunctionName:
		name = call.name + name // the name itself comes in pieces
	case name != call.name:
		call = s.open(nil)
	case begins && call.closed():
		call = s.open(call)
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(name, call.name)
	call.arguments = append(call.arguments, arguments...)
	s.byKey[callKey{f.Index, f.ID}], s.byKey[callKey{index: f.Index}] = call, call
}

func (s *callSet) open(repeats *partialCall) *partialCall {
	if s.byKey == nil {
		s.byKey = map[callKey]*partialCall{}
	}
	call := &partialCall{repeats: repeats}
	s.list = append(s.list, call)
	return call
}

// closed reports whether the arguments are a whole object, so that no more can belong to them.
func (c *partialCall) closed() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}")) && json.Valid(c.arguments)
}

// calls returns the finished calls, without echoes.
func (s *callSet) calls() []Call {
	var calls []Call
	for _, c := range s.list {
		arguments := strings.TrimSpace(string(c.arguments))
		if arguments == "" && (c.repeats != nil || c.name == "") {
			continue
		}
		if c.repeats != nil && c.id != "" && bytes.Equal(c.arguments, c.repeats.arguments) {
			continue
		}
		if arguments == "" || arguments == "null" {
			arguments = "{}"
		}
		calls = append(calls, Call{ID: c.id, Name: s.plainName(c.name), Arguments: arguments})
	}
	return calls
}

// plainName removes what some parsers leave around an offered name:
// "functions.lookup", "lookup:0", "lookup<|channel|>commentary".
func (s *callSet) plainName(name string) string {
	plain := strings.TrimPrefix(strings.TrimSpace(name), "functions.")
	if end := strings.IndexAny(plain, "<:"); end >= 0 {
		plain = plain[:end]
	}
	if s.offered(plain) {
		return plain
	}
	return name
}
