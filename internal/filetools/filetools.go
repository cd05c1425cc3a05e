// Package filetools is an MCP server of file tools, confined to one folder.
package filetools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// New makes a server for the folder at root. Neither ".." nor a link leads out
// of it. It offers write_file only when writable. Serve it with server.ServeStdio.
func New(root string, writable bool) (*server.MCPServer, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	opened, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	opened.Close()

	s := server.NewMCPServer("tidemark-files", "1", server.WithToolCapabilities(false))
	add := func(name, description string, run action, reads bool, options ...mcp.ToolOption) {
		s.AddTool(mcp.NewTool(name, append(options, mcp.WithDescription(description),
			mcp.WithReadOnlyHintAnnotation(reads), mcp.WithDestructiveHintAnnotation(!reads),
			mcp.WithIdempotentHintAnnotation(true), mcp.WithOpenWorldHintAnnotation(false))...), run.within(root))
	}
	folder := mcp.WithString("path", mcp.Description("A folder, relative to the root. Default: the root."))
	file := mcp.WithString("path", mcp.Required(), mcp.Description("A file, relative to the root."))
	add("list_directory", "List a folder, one entry a line. Folders end in a slash.", list, true, folder)
	add("read_text_file", "Read a UTF-8 text file.", read, true, file,
		mcp.WithNumber("head", mcp.Description("Read only this many lines from the start.")))
	add("search_files", "Find files at any depth by name, by the text that they hold, or by both.", search, true, folder,
		mcp.WithString("pattern", mcp.Description("A glob such as *.md or docs/**/*.go. Default: every file.")),
		mcp.WithString("text", mcp.Description("Show the lines that hold this text, in any letter case, as file:line: text.")))
	if writable {
		add("write_file", "Create or replace a text file, and any folders above it.", write, false, file,
			mcp.WithString("content", mcp.Required(), mcp.Description("The file's whole text.")))
	}
	return s, nil
}

// arguments are those of every tool.
type arguments struct {
	Path    string  `json:"path"`
	Head    int     `json:"head"`
	Pattern string  `json:"pattern"`
	Text    string  `json:"text"`
	Content *string `json:"content"`
}

// action does a tool's work. Its Path is clean, relative and slash-separated.
type action func(ctx context.Context, root *os.Root, args arguments) (string, error)

func (run action) within(dir string) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text, err := run.call(ctx, dir, request)
		if onPath, ok := errors.AsType[*fs.PathError](err); ok { // its path may be the host's
			err = fmt.Errorf("%s: %w", request.GetString("path", "."), onPath.Err)
		}
		if err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		return mcp.NewToolResultText(text), nil
	}
}

func (run action) call(ctx context.Context, dir string, request mcp.CallToolRequest) (string, error) {
	var args arguments
	if err := request.BindArguments(&args); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("the argument %s cannot be a %s", wrong.Field, wrong.Value)
		}
		return "", err
	}
	path := filepath.Clean(args.Path)
	if relative, err := filepath.Rel(dir, path); err == nil {
		path = relative
	}
	if !filepath.IsLocal(path) {
		return "", fmt.Errorf("%s is outside the folder that this server serves: give a path relative to it", args.Path)
	}
	args.Path = filepath.ToSlash(path)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return run(ctx, root, args)
}
