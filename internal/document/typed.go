package document

import (
	"encoding/json"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Typed reads what a person typed as the kind of value that schema wants. Where the schema
// takes both, JSON wins, unless the default shows that text is meant.
func Typed(text string, schema json.RawMessage) json.RawMessage {
	asText := ontology.JSON(text)
	var declared struct {
		Type    ontology.NameList `json:"type"`
		Default json.RawMessage   `json:"default"`
	}
	_ = json.Unmarshal(schema, &declared) // true and false are schemas too, and declare nothing
	kinds := strings.Join(declared.Type, ",")
	compiled, err := CompileSchema(schema)
	if err != nil || kinds == "string" || kinds == "" && strings.HasPrefix(string(declared.Default), `"`) {
		return asText
	}
	wantsText := kinds == "" || strings.Contains(kinds, "string")
	if value := json.RawMessage(strings.TrimSpace(text)); json.Valid(value) {
		if !wantsText || value[0] != '"' && compiled.Validate(value) == nil {
			return value
		}
	} else if !wantsText && len(value) > 0 {
		if doc, _ := Parse("", []byte(text)); doc != nil {
			return doc.JSON()
		}
	}
	return asText
}
