package provenance

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const maxTargets = 8

var nodeID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z_]{1,32}:[^\s/]\S{0,255}$`) })

// Targets returns the node ids that a call's arguments seem to name: top-level
// strings of the form kind:name, under "id", "target" or a key that ends in "_id".
// They are content until they are found in the graph.
func Targets(args json.RawMessage) []string {
	if !bytes.Contains(args, []byte(`id"`)) && !bytes.Contains(args, []byte(`"target"`)) {
		return nil
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(args, &fields) != nil {
		return nil
	}
	var targets []string
	for name, raw := range fields {
		var value string
		if (name == "id" || name == "target" || strings.HasSuffix(name, "_id")) &&
			json.Unmarshal(raw, &value) == nil && nodeID().MatchString(value) {
			targets = append(targets, value)
		}
	}
	slices.Sort(targets)
	targets = slices.Compact(targets)
	return targets[:min(len(targets), maxTargets)]
}
