// Package schema holds the JSON Schema of Tidemark's documents, for editors.
package schema

import _ "embed"

// Definition describes a workflow definition or an agent template.
//
//go:embed definition.schema.json
var Definition []byte
