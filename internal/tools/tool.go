package tools

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Tool is one version of a server's tool. It never changes.
type Tool struct {
	Server, Name, Description string
	// Schema is the input schema, with its numbers as the server wrote them.
	Schema json.RawMessage
	// The hints are the server's own claims. A tool that makes none is destructive.
	ReadOnly, Idempotent, Destructive bool
	// Digest covers the server's transport identity and the tool's whole definition.
	Digest string

	// mirrored is set when the schema asks for arguments to be copied into HTTP headers.
	mirrored *mcp.Tool
	compile  sync.Once
	schema   *document.Schema
}

// Qualified returns "server/tool".
func (t *Tool) Qualified() string { return t.Server + "/" + t.Name }

// Validate checks arguments against the input schema, and fails with
// CodeBadArguments. If the schema does not compile, any object passes and the server judges it.
func (t *Tool) Validate(args json.RawMessage) error {
	t.compile.Do(func() {
		if schema, err := document.CompileSchema(t.Schema); err == nil {
			t.schema = schema
		}
	})
	if !document.IsObject(args) {
		return notAnObject(t)
	}
	if t.schema != nil {
		if err := t.schema.Validate(args); err != nil {
			return ontology.Failf(ontology.CodeBadArguments, "the arguments of %s do not fit its schema: %v", t.Qualified(), err)
		}
	}
	return nil
}

func notAnObject(t *Tool) *ontology.Failure {
	return ontology.Failf(ontology.CodeBadArguments, "the arguments of %s are not a JSON object", t.Qualified())
}

// parseTool reads one entry of a tools/list result.
func parseTool(server, identity string, definition json.RawMessage) (*Tool, error) {
	var entry struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		InputSchema json.RawMessage `json:"inputSchema"`
		Annotations struct {
			ReadOnly    bool  `json:"readOnlyHint"`
			Idempotent  bool  `json:"idempotentHint"`
			Destructive *bool `json:"destructiveHint"`
		} `json:"annotations"`
	}
	if err := json.Unmarshal(definition, &entry); err != nil {
		return nil, err
	}
	if entry.Name == "" {
		return nil, errors.New("it has no name")
	}
	if !document.IsObject(entry.InputSchema) {
		entry.InputSchema = json.RawMessage(`{"type":"object"}`)
	}
	// Keys are sorted first: some servers write them in a new order each time.
	var canonical any
	decoder := json.NewDecoder(bytes.NewReader(definition))
	decoder.UseNumber()
	if err := decoder.Decode(&canonical); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(ontology.JSON([]any{server, identity, canonical}))
	hints := entry.Annotations
	tool := &Tool{
		Server: server, Name: entry.Name, Description: entry.Description, Schema: entry.InputSchema,
		ReadOnly: hints.ReadOnly, Idempotent: hints.Idempotent,
		Destructive: !hints.ReadOnly && (hints.Destructive == nil || *hints.Destructive),
		Digest:      hex.EncodeToString(digest[:]),
	}
	if bytes.Contains(tool.Schema, []byte("x-mcp-header")) {
		tool.mirrored = &mcp.Tool{Name: tool.Name, RawInputSchema: tool.Schema}
	}
	return tool, nil
}

func find(sorted []*Tool, name string) *Tool {
	at, ok := slices.BinarySearchFunc(sorted, name, func(t *Tool, name string) int { return strings.Compare(t.Name, name) })
	if !ok {
		return nil
	}
	return sorted[at]
}
