package export

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML writes a JSON value in block style, with its keys in order and its numbers as they are.
func YAML(value json.RawMessage) (string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(value, &root); err != nil {
		return "", err
	}
	unstyle(&root)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(&root)
	return out.String(), err
}

// unstyle leaves quotes and brackets to the encoder, which keeps those that are needed.
func unstyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		unstyle(child)
	}
}
