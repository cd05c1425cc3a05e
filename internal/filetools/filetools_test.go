package filetools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// served makes a folder, beside a file that must stay out of reach.
func served(t *testing.T) (s *server.MCPServer, root string) {
	parent := t.TempDir()
	root = filepath.Join(parent, "root")
	for name, text := range map[string]string{
		"../outside.txt": "hidden tide", "a.md": "one\nHigh Tide\nthree\n", "docs/deep/b.md": "low tide", "docs/c.go": "package c",
		".git/HEAD": "tide", "blob": "tide\x00", "big": "first\n" + strings.Repeat("x", maxReadBytes),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	require.NoError(t, os.Symlink("..", filepath.Join(root, "up")))
	s, err := New(root, true)
	require.NoError(t, err)
	return s, root
}

func call(t *testing.T, s *server.MCPServer, tool, args string) (text string, failed bool) {
	reply := s.HandleMessage(t.Context(), json.RawMessage(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+args+`}}`))
	data, err := json.Marshal(reply)
	require.NoError(t, err)
	var decoded struct{ Result mcp.CallToolResult }
	require.NoError(t, json.Unmarshal(data, &decoded))
	require.Len(t, decoded.Result.Content, 1, string(data))
	return decoded.Result.Content[0].(mcp.TextContent).Text, decoded.Result.IsError
}

func TestReading(t *testing.T) {
	s, root := served(t)
	for _, c := range [][3]string{
		{"list_directory", `{}`, ".git/\na.md\nbig\nblob\ndocs/\nup\n"},
		{"list_directory", `{"path":"./docs/"}`, "c.go\ndeep/\n"},
		{"read_text_file", `{"path":` + strconv.Quote(filepath.Join(root, "docs/c.go")) + `}`, "package c"},
		{"read_text_file", `{"path":"big","head":1}`, "first\n"},
		{"search_files", `{"pattern":"*.md"}`, "a.md\ndocs/deep/b.md\n"},
		{"search_files", `{"path":"docs","pattern":"deep/*"}`, "docs/deep/b.md\n"},
		{"search_files", `{"pattern":"*.rs"}`, "[no matches]\n"},
		{"search_files", `{"text":"tide"}`, "a.md:2: High Tide\ndocs/deep/b.md:1: low tide\n[not searched, being binary, over 2 MiB or unreadable: 2]\n"},
	} {
		text, failed := call(t, s, c[0], c[1])
		assert.False(t, failed, c[1])
		assert.Equal(t, c[2], text, c[1])
	}
}

func TestRefusalsNameTheirCauseAndNoHostPath(t *testing.T) {
	s, root := served(t)
	for _, c := range [][3]string{
		{"read_text_file", `{"path":"../outside.txt"}`, "outside the folder"},
		{"read_text_file", `{"path":"up/outside.txt"}`, "escapes"},
		{"list_directory", `{"path":"up"}`, "escapes"},
		{"search_files", `{"path":"up"}`, "escapes"},
		{"write_file", `{"path":"up/outside.txt","content":""}`, "up/outside.txt: "},
		{"write_file", `{"path":"docs","content":""}`, "not a regular file"},
		{"write_file", `{"path":"a.md"}`, "content is missing"},
		{"read_text_file", `{"path":"missing"}`, "missing: no such file"},
		{"read_text_file", `{"path":"big"}`, "2 MiB"},
		{"read_text_file", `{"path":"blob"}`, "not UTF-8"},
		{"read_text_file", `{"path":7}`, "path cannot be a number"},
		{"list_directory", `{"path":"a.md"}`, "not a folder"},
		{"search_files", `{"pattern":"["}`, "not a glob"},
	} {
		text, failed := call(t, s, c[0], c[1])
		assert.True(t, failed, c[1])
		assert.Contains(t, text, c[2], c[1])
		assert.NotContains(t, text, root)
	}
	outside, err := os.ReadFile(filepath.Join(root, "../outside.txt"))
	require.NoError(t, err)
	assert.Equal(t, "hidden tide", string(outside))

	_, err = New(filepath.Join(root, "missing"), false)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestWriting(t *testing.T) {
	s, root := served(t)
	for _, content := range []string{"a long first text", "short"} {
		_, failed := call(t, s, "write_file", `{"path":"new/dir/f","content":"`+content+`"}`)
		require.False(t, failed)
		text, _ := call(t, s, "read_text_file", `{"path":"new/dir/f"}`)
		assert.Equal(t, content, text)
	}
	text, _ := call(t, s, "list_directory", `{"path":"new/dir"}`)
	assert.Equal(t, "f\n", text)
	assert.False(t, *s.GetTool("write_file").Tool.Annotations.ReadOnlyHint)

	s, err := New(root, false)
	require.NoError(t, err)
	require.Len(t, s.ListTools(), 3)
	for name, offered := range s.ListTools() {
		assert.True(t, *offered.Tool.Annotations.ReadOnlyHint, name)
	}
}

func TestAReplacedFileKeepsItsPermissions(t *testing.T) {
	s, root := served(t)
	file := filepath.Join(root, "a.md")
	for _, mode := range []os.FileMode{0o600, 0o666, 0o775} {
		require.NoError(t, os.Chmod(file, mode))
		text, failed := call(t, s, "write_file", `{"path":"a.md","content":"new"}`)
		require.False(t, failed, text)
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode())
	}
}
