package model

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// detail is how much of a schema a server is shown. Callers validate against
// the whole schema whatever it is.
type detail int

const (
	wholeSchema detail = iota
	// structureOnly drops the bounds, patterns and formats that grammar compilers choke on.
	structureOnly
	// typesOnly also drops references, unions and all below the first level.
	typesOnly
)

// maxSchemaDepth bounds the work of simplifying; anything deeper accepts any value.
const maxSchemaDepth = 16

// parameters is a tool's schema as a server wants it: an object type with properties.
func parameters(schema json.RawMessage, d detail) json.RawMessage {
	root := gjson.ParseBytes(simplify(schema, d))
	var members []string
	if !root.Get("type").Exists() {
		members = append(members, `"type":"object"`)
	}
	if !root.Get("properties").Exists() {
		members = append(members, `"properties":{}`)
	}
	if root.IsObject() {
		root.ForEach(func(key, value gjson.Result) bool {
			members = append(members, key.Raw+":"+value.Raw)
			return true
		})
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// simplify works on text so that properties keep their order, which a grammar
// imposes on the model, and numbers keep their digits.
func simplify(schema json.RawMessage, d detail) json.RawMessage {
	if d == wholeSchema {
		return schema
	}
	return json.RawMessage(simplified(gjson.ParseBytes(schema), d, 0))
}

func simplified(schema gjson.Result, d detail, depth int) string {
	if !schema.IsObject() || depth > maxSchemaDepth {
		return "{}"
	}
	inner := func(_ string, value gjson.Result) string { return simplified(value, d, depth+1) }
	return rewrite(schema, func(keyword string, value gjson.Result) string {
		switch keyword {
		case "type":
			if d == typesOnly && value.IsArray() {
				return value.Get(`#(!="null")`).Raw
			}
			return value.Raw
		case "description":
			return value.Raw
		case "items":
			return inner("", value)
		case "properties":
			if d == structureOnly || depth == 0 {
				return rewrite(value, inner)
			}
		case "required":
			if d == structureOnly || depth == 0 {
				return value.Raw
			}
		}
		if d == typesOnly {
			return ""
		}
		switch keyword {
		case "enum", "const", "$ref":
			return value.Raw
		case "additionalProperties":
			if value.IsObject() {
				return inner("", value)
			}
			return value.Raw
		case "$defs", "definitions", "anyOf", "oneOf", "allOf":
			return rewrite(value, inner)
		}
		return ""
	})
}

// rewrite maps the members of an object or an array, leaving out those that become "".
func rewrite(container gjson.Result, change func(key string, value gjson.Result) string) string {
	var members []string
	isArray := container.IsArray()
	if isArray || container.IsObject() {
		container.ForEach(func(key, value gjson.Result) bool {
			if text := change(key.Str, value); text != "" && isArray {
				members = append(members, text)
			} else if text != "" {
				members = append(members, key.Raw+":"+text)
			}
			return true
		})
	}
	if isArray {
		return "[" + strings.Join(members, ",") + "]"
	}
	return "{" + strings.Join(members, ",") + "}"
}
