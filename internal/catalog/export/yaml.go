package export

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-run/tidemark/ontology"
)

// YAML writes a JSON value in block style, with its keys in order and its numbers as they are.
func YAML(value json.RawMessage) (string, error) {
	tokens := json.NewDecoder(bytes.NewReader(value))
	tokens.UseNumber()
	root, err := yamlNode(tokens)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(root)
	return out.String(), err
}

// yamlNode reads one value. A YAML parser would refuse some characters that JSON holds, and take others for line ends.
func yamlNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for tokens.More() {
			child, err := yamlNode(tokens)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = tokens.Token()
		return node, err
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}
		// The encoder adds most of the quotes that are needed. What it writes for these does not read back.
		if token == "<<" || strings.IndexAny(token, " \t\n") == 0 || ontology.Escape(token, "\t\n") != token {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node, nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(ontology.JSON(token))}, err
}
