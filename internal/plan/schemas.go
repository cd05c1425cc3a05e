package plan

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/expr"
)

// schema is the JSON Schema of an input or of a step's output.
type schema struct {
	// compiled is nil if err is set.
	compiled *document.Schema
	err      error
	shape    *expr.Type
	keywords map[string]json.RawMessage
}

// schema compiles each distinct schema of a definition once. An absent one allows anything.
func (c *compiler) schema(p place, raw json.RawMessage) *schema {
	if unlessNull(raw) == nil {
		raw = json.RawMessage("{}")
	}
	s := c.schemas[string(raw)]
	if s == nil {
		s = &schema{shape: expr.SchemaType(raw)}
		c.schemas[string(raw)] = s
		if json.Unmarshal(raw, &s.keywords) != nil {
			s.err = errors.New("must be a JSON Schema, such as {type: string}")
		} else if required := string(s.keywords["required"]); required == "true" || required == "false" {
			s.err = errors.New("in a JSON Schema, required lists an object's fields; an input is required unless it has a default")
		} else {
			s.compiled, s.err = document.CompileSchema(raw)
		}
		var tree any
		_ = json.Unmarshal(raw, &tree) // s.err tells of a failure
		warnOfKeywords(p, tree)
	}
	p.check(s.err)
	return s
}

const keywords = `type enum const default title description examples format deprecated readOnly writeOnly
properties required additionalProperties patternProperties propertyNames minProperties maxProperties
dependentRequired dependentSchemas dependencies unevaluatedProperties definitions
items prefixItems additionalItems contains minContains maxContains minItems maxItems uniqueItems unevaluatedItems
minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern
contentEncoding contentMediaType contentSchema allOf anyOf oneOf not if then else`

// warnOfKeywords finds misspelt keywords, which JSON Schema itself would silently ignore.
func warnOfKeywords(p place, tree any) {
	object, _ := tree.(map[string]any)
	known := strings.Fields(keywords)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch {
		case key == "items":
			warnOfKeywords(p.at(key), object[key])
		case key == "properties":
			properties, _ := object[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(properties)) {
				warnOfKeywords(p.at(key, name), properties[name])
			}
		case !slices.Contains(known, key) && !strings.HasPrefix(key, "$") && !strings.HasPrefix(key, "x-"):
			p.at(key).warnf("%q is no JSON Schema keyword and has no effect%s", key, document.Suggest(key, known))
		}
	}
}
