package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// This file holds what REST and MCP share: how requests are described and read, and what errors say.

// NewSchemas returns a registry that describes this package's requests and results as JSON Schema.
func NewSchemas() huma.Registry {
	registry := huma.NewMapRegistry("#/components/schemas/", schemaName)
	registry.RegisterTypeAlias(reflect.TypeFor[ontology.NameList](), reflect.TypeFor[nameListSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[ontology.Duration](), reflect.TypeFor[durationSchema]())
	registry.RegisterTypeAlias(reflect.TypeFor[dispatch.ID](), reflect.TypeFor[*string]())
	return registry
}

// schemaName keeps apart the types of different packages, which may share a name: catalog.Report is CatalogReport.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, owner := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if slices.Contains([]string{".", "ontology", "service", "api"}, owner) {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}

type (
	nameListSchema struct{}
	durationSchema struct{}
)

func (nameListSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}, {Type: huma.TypeString}}}
}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"90s", "7d"}}
}

// Decode reads a request. It refuses an unknown parameter by name, and keeps the digits of big integers.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	if err == nil {
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return ontology.Failf(ontology.CodeInvalid, "text follows the JSON value")
		}
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
		if name == "" {
			name = "the request"
		}
		return ontology.Failf(ontology.CodeInvalid, "%s must be %s, not %s", name, jsonKind(mismatch.Type), mismatch.Value)
	}
	// encoding/json has no type for this error.
	if quoted, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		name, _ := strconv.Unquote(quoted)
		return ontology.Failf(ontology.CodeInvalid, "unknown parameter %s%s", quoted, suggestParameter(name, reflect.TypeOf(into)))
	}
	return ontology.Failf(ontology.CodeInvalid, "%v", err)
}

func suggestParameter(name string, of reflect.Type) string {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct {
		return ""
	}
	return document.Suggest(name, slices.Sorted(maps.Keys(document.Keys(of))))
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	}
	return "a 64-bit integer"
}

// Public is what a caller is told of an error. One that is no Failure may name hosts
// and paths, so it goes to the log, under the operation's name, and not to the caller.
func (s *Service) Public(ctx context.Context, operation string, err error) *ontology.Failure {
	if failure, ok := errors.AsType[*ontology.Failure](err); ok {
		return failure
	}
	if ctx.Err() != nil {
		return ontology.Failf(ontology.CodeUnavailable, "the request was interrupted")
	}
	s.Log.Error("request failed", "operation", operation, "error", err)
	return ontology.Failf(ontology.CodeInternal, "%s failed: the engine's log has the cause", operation)
}
