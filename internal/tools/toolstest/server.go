// Package toolstest is a real MCP server for tests. Its tools misbehave on
// request, and it writes every call to a ledger file that outlives its process.
package toolstest

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/internal/config"
)

const ledgerVariable = "TOOLSTEST_LEDGER"

// Secret is what the tool fail gives away in its error, and on stderr.
const Secret = "sk-toolstest-51d0c7"

// Ledger is the path of a file of events: "start PID", "TOOL ARGUMENTS", "cancelled", "overlap".
type Ledger string

// NewLedger makes an empty ledger.
func NewLedger(t testing.TB) Ledger { return Ledger(filepath.Join(t.TempDir(), "ledger")) }

// Add appends an event. "release" lets the tools hang and hang_read finish.
func (l Ledger) Add(event string) {
	// It fails only once the test has removed its folder.
	if file, err := os.OpenFile(string(l), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		defer file.Close()
		fmt.Fprintln(file, event)
	}
}

// Events returns what follows the first word, for each event that starts with word.
func (l Ledger) Events(word string) (details []string) {
	data, _ := os.ReadFile(string(l)) // no file, no events
	for line := range strings.Lines(string(data)) {
		if first, rest, _ := strings.Cut(strings.TrimSpace(line), " "); first == word {
			details = append(details, rest)
		}
	}
	return details
}

// Count counts the events that start with word.
func (l Ledger) Count(word string) int { return len(l.Events(word)) }

// Stdio returns the settings of a server that is this test binary, which must call ServeIfChild as it starts.
func (l Ledger) Stdio() config.Server {
	self, _ := os.Executable() // a failure shows when the server starts
	return config.Server{Command: self, Env: map[string]string{ledgerVariable: string(l)}}
}

// Wrapped is Stdio behind a script that starts a stubborn helper, whose pid is the event "helper".
func (l Ledger) Wrapped() config.Server {
	s := l.Stdio()
	s.Command, s.Args = "sh", []string{"-c", `(trap '' HUP TERM; exec sleep 600) & echo "helper $!" >>"$` + ledgerVariable + `"; "$0"; exit`, s.Command}
	return s
}

// Alive counts the servers and helpers that still run. It needs /proc.
func (l Ledger) Alive() (n int) {
	for _, pid := range append(l.Events("start"), l.Events("helper")...) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
			n++
		}
	}
	return n
}

// ServeIfChild serves on stdio and exits, if the process was started from Stdio's settings.
func ServeIfChild() {
	l := Ledger(os.Getenv(ledgerVariable))
	if l == "" {
		return
	}
	l.Add("start " + strconv.Itoa(os.Getpid()))
	fmt.Println("a banner that is not JSON")
	_ = server.ServeStdio(l.Server(func() { os.Exit(3) })) // it ends with its input
	os.Exit(0)
}

// Server makes the server. The tool die calls crash.
func (l Ledger) Server(crash func()) *server.MCPServer {
	s := server.NewMCPServer("toolstest", "1", server.WithToolCapabilities(true))
	type request = mcp.CallToolRequest
	add := func(name string, readOnly bool, run func(context.Context, request) *mcp.CallToolResult, arguments ...mcp.ToolOption) {
		s.AddTool(mcp.NewTool(name, append(arguments, mcp.WithReadOnlyHintAnnotation(readOnly))...), func(ctx context.Context, r request) (*mcp.CallToolResult, error) {
			l.Add(name + " " + string(r.Params.RawArguments))
			return run(ctx, r), nil
		})
	}
	text := mcp.NewToolResultText
	echo := func(_ context.Context, r request) *mcp.CallToolResult {
		return mcp.NewToolResultStructured(r.Params.RawArguments, string(r.Params.RawArguments))
	}
	add("echo", true, echo)
	var writing atomic.Int32
	add("write", false, func(ctx context.Context, r request) *mcp.CallToolResult {
		if writing.Add(1) > 1 {
			l.Add("overlap")
		}
		defer writing.Add(-1)
		time.Sleep(2 * time.Millisecond)
		return echo(ctx, r)
	})
	hang := func(ctx context.Context, _ request) *mcp.CallToolResult {
		for l.Count("release") == 0 {
			select {
			case <-ctx.Done():
				l.Add("cancelled")
				return text("cancelled")
			case <-time.After(10 * time.Millisecond):
			}
		}
		return text("released")
	}
	add("hang", false, hang)
	add("hang_read", true, hang)
	add("die", false, func(context.Context, request) *mcp.CallToolResult { crash(); return text("too late") })
	add("die_once", true, func(context.Context, request) *mcp.CallToolResult {
		if l.Count("die_once") == 1 {
			crash()
		}
		return text("survived")
	})
	add("fail", true, func(context.Context, request) *mcp.CallToolResult {
		fmt.Fprintln(os.Stderr, Secret)
		return mcp.NewToolResultError("the key " + Secret + " was refused")
	})
	add("file", true, echo, mcp.WithString("text", mcp.MaxLength(100_000)),
		mcp.WithObject("to", mcp.Properties(map[string]any{"code": map[string]any{"type": "string", "pattern": "^[A-Z]{2}$"}})))
	add("search", true, func(context.Context, request) *mcp.CallToolResult { return text(string(l)) })
	add("env", true, func(context.Context, request) *mcp.CallToolResult { return text(strings.Join(os.Environ(), "\n")) })
	add("meta", true, func(_ context.Context, r request) *mcp.CallToolResult {
		return mcp.NewToolResultStructuredOnly(map[string]any{"meta": r.Params.Meta, "traceparent": r.Header.Get("Traceparent")})
	})
	add("big", true, func(_ context.Context, r request) *mcp.CallToolResult {
		return text(strings.Repeat("x", r.GetInt("bytes", 0)))
	})
	add("image", true, func(context.Context, request) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewImageContent(base64.StdEncoding.EncodeToString(PNG()), "image/png")}}
	})
	add("change", false, func(context.Context, request) *mcp.CallToolResult {
		add("added", true, echo)
		add("echo", false, echo)
		return text("echo now writes")
	})
	return s
}

// PNG is the image, of about 1 MB, that the tool image returns.
func PNG() []byte {
	noise := image.NewGray(image.Rect(0, 0, 1024, 1024))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix) // never fails
	var out bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&out, noise) // nor does a buffer
	return out.Bytes()
}
