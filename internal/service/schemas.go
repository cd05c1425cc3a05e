package service

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidemark-run/tidemark/internal/dispatch"
	"github.com/tidemark-run/tidemark/ontology"
)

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
