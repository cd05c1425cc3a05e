package expr

import (
	"encoding/json"
	"strings"

	"cel.dev/cel-go/common/types"
)

// Kinds is a set of kinds of value.
type Kinds uint16

// The kinds of JSON, and CEL's own.
const (
	Null Kinds = 1 << iota
	Bool
	Number
	Text
	List
	Object
	Time
	Duration
	Bytes
	Any Kinds = 1<<iota - 1
)

func (k Kinds) String() string {
	if k == Any {
		return "any value"
	}
	var names []string
	for i, name := range []string{"null", "a boolean", "a number", "text", "a list", "an object", "a timestamp", "a duration", "bytes"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// Type is what is known of a value before a run. Nil and the zero Type say nothing.
// It leaves out that a step's output is null when the step was skipped.
type Type struct {
	Kinds Kinds
	// Enum, if set, holds every text that the value can be.
	Enum  []string
	Items *Type
	// Fields holds an object's known fields. It has no others if Closed, and expects others if Open.
	Fields       map[string]*Type
	Closed, Open bool
	// noun is what errors call a field.
	noun string
}

// Record is the type of an object with just these fields.
func Record(fields map[string]*Type) *Type { return &Type{Kinds: Object, Fields: fields, Closed: true} }

func (t *Type) known() *Type {
	if t == nil {
		return &Type{}
	}
	return t
}

func (t *Type) kinds() Kinds {
	if t == nil || t.Kinds == 0 {
		return Any
	}
	return t.Kinds
}

// Element is the type of a list's items. It is never nil.
func (t *Type) Element() *Type { return t.known().Items.known() }

// Fits is false if no value of type t can be of type want, as far as their kinds tell.
func (t *Type) Fits(want *Type) bool {
	have := t.kinds()
	if have&(Time|Duration|Bytes) != 0 {
		have |= Text // as which JSON holds them
	}
	return have&want.kinds() != 0
}

func (t *Type) String() string { return t.kinds().String() }

// SchemaType reads a type from a JSON Schema. What it does not understand, it leaves unknown. It is never nil.
func SchemaType(schema json.RawMessage) *Type {
	var tree any
	_ = json.Unmarshal(schema, &tree) // whoever compiles the schema reports it
	return schemaType(tree)
}

var schemaKinds = map[any]Kinds{
	"null": Null, "boolean": Bool, "integer": Number, "number": Number, "string": Text, "array": List, "object": Object,
}

func schemaType(tree any) *Type {
	schema, _ := tree.(map[string]any)
	t := &Type{}
	names, isList := schema["type"].([]any)
	if !isList {
		names = []any{schema["type"]}
	}
	for _, name := range names {
		name, _ := name.(string)
		t.Kinds |= schemaKinds[name]
	}
	options, _ := schema["enum"].([]any)
	for _, option := range options {
		if text, ok := option.(string); ok {
			t.Enum = append(t.Enum, text)
		}
	}
	if len(t.Enum) > 0 && len(t.Enum) == len(options) {
		t.Kinds = Text
	}
	if schema["prefixItems"] == nil && schema["items"] != nil {
		t.Items = schemaType(schema["items"])
	}
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	t.Fields = make(map[string]*Type, len(properties))
	for _, name := range required {
		if name, ok := name.(string); ok {
			t.Fields[name] = nil
		}
	}
	for name, property := range properties {
		t.Fields[name] = schemaType(property)
	}
	for _, key := range []string{"additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if"} {
		t.Open = t.Open || schema[key] != nil && schema[key] != false
	}
	t.Closed = !t.Open && schema["additionalProperties"] == false
	return t
}

func celKinds(t *types.Type) Kinds {
	switch t.Kind() {
	case types.NullTypeKind:
		return Null
	case types.BoolKind:
		return Bool
	case types.IntKind, types.UintKind, types.DoubleKind:
		return Number
	case types.StringKind:
		return Text
	case types.ListKind:
		return List
	case types.MapKind:
		return Object
	case types.TimestampKind:
		return Time
	case types.DurationKind:
		return Duration
	case types.BytesKind:
		return Bytes
	}
	return Any
}
