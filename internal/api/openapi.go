package api

import (
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// description serves the OpenAPI document of the routes that are registered when it is first asked for.
func description(spec *huma.OpenAPI) http.HandlerFunc {
	encoded := sync.OnceValue(func() []byte {
		allowNulls(spec.Components.Schemas)
		return ontology.JSON(spec)
	})
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(encoded())
	}
}

// allowNulls says what huma leaves out: a nil map or struct pointer that is not omitted is sent as null.
func allowNulls(registry huma.Registry) {
	for name, schema := range registry.Map() {
		owner := registry.TypeFromRef("#/components/schemas/" + name)
		for key, index := range document.Keys(owner) {
			kind := owner.FieldByIndex(index).Type.Kind()
			if (kind == reflect.Pointer || kind == reflect.Map) && slices.Contains(schema.Required, key) {
				schema.Properties[key] = &huma.Schema{AnyOf: []*huma.Schema{schema.Properties[key], {Type: "null"}}}
			}
		}
	}
}
