package plan

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
	published "github.com/tidemark-run/tidemark/schema"
)

// The published schema must have just the keys that the structs have, each described and of the field's type.
func TestPublishedSchemaMatchesTheStructs(t *testing.T) {
	var root map[string]any
	require.NoError(t, json.Unmarshal(published.Definition, &root))
	defs := root["$defs"].(map[string]any)
	var match func(at string, typ reflect.Type, schema map[string]any)
	match = func(at string, typ reflect.Type, schema map[string]any) {
		if ref, ok := schema["$ref"].(string); ok && strings.HasPrefix(ref, "#/$defs/") {
			schema = defs[strings.TrimPrefix(ref, "#/$defs/")].(map[string]any)
		}
		if typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		assert.NotEmpty(t, schema["description"], at)
		if reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			return
		}
		assert.Contains(t, string(ontology.JSON(schema["type"])), map[reflect.Kind]string{
			reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer",
			reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
		}[typ.Kind()], at)
		if typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Struct {
			match(at, typ.Elem(), schema["items"].(map[string]any))
		} else if typ.Kind() == reflect.Struct {
			keys, properties := document.Keys(typ), schema["properties"].(map[string]any)
			delete(properties, "$schema")
			require.Equal(t, slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(properties)), at)
			assert.Equal(t, false, schema["additionalProperties"], at)
			for key, index := range keys {
				match(at+"."+key, typ.FieldByIndex(index).Type, properties[key].(map[string]any))
			}
		}
	}
	match("workflow", reflect.TypeFor[ontology.Definition](), defs["workflow"].(map[string]any))
	match("template", reflect.TypeFor[ontology.Template](), defs["template"].(map[string]any))
}

func TestPublishedSchemaAgreesWithTheCompiler(t *testing.T) {
	schema, err := document.CompileSchema(published.Definition)
	require.NoError(t, err)
	for source, sound := range map[string]bool{
		releaseNotes: true,
		`{kind: agent, name: a, tools: git/*, timeout: 90}`:         true,
		`{name: a, steps: [{id: a, task: x, timeout: 1h30m}]}`:      true,
		`{name: a, steps: []}`:                                      false,
		`{name: a, steps: [{id: a.b, task: x}]}`:                    false,
		`{name: a, steps: [{id: a, task: x, concurrency: 2}]}`:      false,
		`{name: a, steps: [{id: a, task: x, timeout: soon}]}`:       false,
		`{name: a, steps: [{id: a, task: x, output: {type: str}}]}`: false,
	} {
		doc, faults := document.Parse("f", []byte(source))
		require.Empty(t, faults)
		checked, _ := Check("f", []byte(source), nil)
		assert.Equal(t, sound, checked != nil, source)
		assert.Equal(t, sound, schema.Validate(doc.JSON()) == nil, source)
	}
}
