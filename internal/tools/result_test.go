package tools

import (
	"testing"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
)

var contentTypes = map[string]string{
	`{"type":"text","text":"a"},{"type":"text","text":"b"}`:                      "a\nb",
	`{"type":"image","mimeType":"image/png","data":"R0lGODlhAA=="}`:              "[image: image/gif, 7 bytes]",
	`{"type":"image","mimeType":"image/svg+xml","data":"PHN2Zy8+"}`:              "[image: image/svg+xml, 6 bytes, not shown]",
	`{"type":"image","data":"?"}`:                                                "[image: its data is not base64]",
	`{"type":"audio","mimeType":"audio/wav","data":"AAAA"}`:                      "[audio: audio/wav, 3 bytes, not shown]",
	`{"type":"resource","resource":{"uri":"a://b","text":"inside"}}`:             "inside",
	`{"type":"resource","resource":{"uri":"a://b","blob":"AAAA"}}`:               "[resource a://b: unknown type, 3 bytes, not shown]",
	`{"type":"resource_link","uri":"a://b","name":"B","description":"A letter"}`: "[link: a://b B A letter]",
	`{"type":"hologram"}`: "[hologram content, empty or of a kind that is not shown]",
	`{"type":"json","data":{"a":1}},{"type":"text","text":"kept"}`: "[json content, empty or of a kind that is not shown]\nkept",
}

func TestEveryContentTypeBecomesText(t *testing.T) {
	for content, want := range contentTypes {
		result := readResult(&transport.JSONRPCResponse{Result: []byte(`{"content":[` + content + `]}`)})
		assert.Equal(t, want, result.Text)
		assert.False(t, result.IsError)
	}
}

func TestRepliesThatAreErrors(t *testing.T) {
	for want, reply := range map[string]*transport.JSONRPCResponse{
		"no":                  {Result: []byte(`{"isError":true,"content":[{"type":"text","text":"no"}]}`)},
		"not an MCP result":   {Result: []byte(`[]`)},
		"input_required":      {Result: []byte(`{"resultType":"input_required","requestState":"s"}`)},
		`-32602: bad {"a":1}`: {Error: &mcp.JSONRPCErrorDetails{Code: -32602, Message: "bad", Data: map[string]int{"a": 1}}},
	} {
		result := readResult(reply)
		assert.True(t, result.IsError, want)
		assert.Contains(t, result.Text, want)
	}
}

func FuzzResult(f *testing.F) {
	for content := range contentTypes {
		f.Add([]byte(`{"content":[` + content + `]}`))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		result := readResult(&transport.JSONRPCResponse{Result: raw})
		require.True(t, result.Text != "" || result.Images == nil && result.Structured == nil, "content went unmentioned")
	})
}

func TestDigestFollowsTheServerAndTheDefinition(t *testing.T) {
	digest := func(env map[string]string, definition string) string {
		s := connect(t, config.Server{Command: "db", Env: env}).servers["s"]
		tool, err := parseTool(s.name, s.identity, []byte(definition))
		require.NoError(t, err)
		return tool.Digest
	}
	env := map[string]string{"HOST": "test", "API_TOKEN": "1"}
	base := digest(env, `{"name":"a","title":"A"}`)
	assert.Equal(t, base, digest(env, `{"title": "A", "name": "a"}`))
	assert.Equal(t, base, digest(map[string]string{"HOST": "test", "API_TOKEN": "2"}, `{"name":"a","title":"A"}`))
	assert.NotEqual(t, base, digest(map[string]string{"HOST": "live", "API_TOKEN": "1"}, `{"name":"a","title":"A"}`))
	assert.NotEqual(t, base, digest(env, `{"name":"a","title":"B"}`))
}
