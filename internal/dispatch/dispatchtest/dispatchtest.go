// Package dispatchtest holds a valid dispatch for tests to vary.
package dispatchtest

import (
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"
)

//go:embed harbour.json
var harbour []byte

var shorthand = strings.NewReplacer("strategy.", "subagent_strategy.", "role.", "subagent_strategy.roles.", "wave.", "subagent_strategy.execution_waves.")

// Harbour is a dispatch of two waves. In the first, two read-only agents of the
// skill sounder and one of clerk (write scope register/) work up to the gate
// surveyed. In the second, one agent of drafter may write under charts.
//
// Each edit is "PATH=JSON", or "PATH=" to delete a field. A path is dotted, and may start with strategy, role or wave.
func Harbour(edits ...string) []byte {
	if len(edits) == 0 {
		return harbour
	}
	var doc any
	must(json.Unmarshal(harbour, &doc))
	for _, edit := range edits {
		path, value, _ := strings.Cut(edit, "=")
		apply(doc, strings.Split(shorthand.Replace(path), "."), value)
	}
	edited, err := json.MarshalIndent(doc, "", " ")
	must(err)
	return edited
}

func apply(node any, path []string, value string) {
	if items, ok := node.([]any); ok {
		i, err := strconv.Atoi(path[0])
		must(err)
		apply(items[i], path[1:], value)
	} else if fields := node.(map[string]any); len(path) > 1 {
		apply(fields[path[0]], path[1:], value)
	} else if value == "" {
		delete(fields, path[0])
	} else {
		fields[path[0]] = json.RawMessage(value)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
