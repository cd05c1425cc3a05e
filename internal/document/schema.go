package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tidemark-run/tidemark/ontology"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// CompileSchema compiles a schema, of draft 2020-12 unless it says otherwise.
// A $ref to a file or a URL is an error: nothing is ever loaded.
func CompileSchema(raw json.RawMessage) (*Schema, error) {
	const location = "tidemark:///schema.json"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, fmt.Errorf("not a JSON Schema: %w", brief(invalid.Err))
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("the schema refers to %q, and references outside a schema are never loaded", outside.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %s", strings.ReplaceAll(err.Error(), location, ""))
	}
	return &Schema{compiled}, nil
}

// Validate says in one line how value breaks the schema. The error may quote the value.
func (s *Schema) Validate(value json.RawMessage) error {
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	return brief(s.compiled.Validate(instance))
}

// brief keeps the first few innermost causes of a validation error.
func brief(err error) error {
	const maxCauses, maxLength = 5, 240
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var causes []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 {
			cause, _ := ontology.Clip(strings.TrimPrefix(e.Error(), "at '': "), maxLength)
			causes = append(causes, cause)
		}
		for _, inner := range e.Causes {
			collect(inner)
		}
	}
	collect(root)
	slices.Sort(causes)
	if causes = slices.Compact(causes); len(causes) > maxCauses {
		causes = append(causes[:maxCauses], fmt.Sprintf("and %d more", len(causes)-maxCauses))
	}
	return errors.New(strings.Join(causes, "; "))
}
