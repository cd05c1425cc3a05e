package service

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Decode reads a request of REST or MCP. It refuses an unknown parameter by name, and keeps the digits of big integers.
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
