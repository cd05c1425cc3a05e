package offline

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// tools lists all that a script's servers offer. One that is named but not scripted is nil.
func (p *project) tools(s script) map[string]*tool {
	offered := map[string]*tool{}
	for name := range p.named {
		offered[name] = nil
	}
	for name, scripted := range s.Tools {
		offered[name] = &scripted
	}
	return offered
}

type connectionKey struct{}

// serveTools offers tools as MCP servers on loopback, so that calls take the path of real ones.
func serveTools(tools map[string]*tool, seen *record) (servers map[string]config.Server, stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	mux, offers := http.NewServeMux(), map[string]*server.MCPServer{}
	servers = map[string]config.Server{}
	for qualified, scripted := range tools {
		owner, name, _ := strings.Cut(qualified, "/")
		if offers[owner] == nil {
			offers[owner] = server.NewMCPServer(owner, "1", server.WithToolCapabilities(false))
			address := "/" + rand.Text()
			mux.Handle("POST "+address, server.NewStreamableHTTPServer(offers[owner], server.WithStateLess(true)))
			servers[owner] = config.Server{URL: "http://" + listener.Addr().String() + address}
		}
		// A server/* must stand for some tool, so a server with none scripted offers this one.
		player := &player{name: qualified, tool: scripted, seen: seen, served: map[int]int{}}
		offers[owner].AddTool(describe(strings.ReplaceAll(name, "*", "unscripted"), scripted), player.call)
	}
	web := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, c)
	}}
	go func() { _ = web.Serve(listener) }() // it ends with Close
	return servers, web.Close, nil
}

func describe(name string, t *tool) mcp.Tool {
	if t == nil {
		t = &tool{}
	}
	described := mcp.Tool{Name: name, RawInputSchema: json.RawMessage(`{"type":"object"}`), Annotations: mcp.ToolAnnotation{
		ReadOnlyHint: &t.ReadOnly, IdempotentHint: &t.Idempotent, DestructiveHint: new(!t.ReadOnly && !t.Idempotent),
	}}
	if t.Schema != nil {
		described.RawInputSchema = t.Schema
	}
	return described
}

// player answers one tool's calls.
type player struct {
	name string
	tool *tool
	seen *record

	mu sync.Mutex
	// served counts the calls that each case has answered.
	served map[int]int
}

func (p *player) call(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	args := request.Params.RawArguments
	p.seen.called(p.name, args)
	if p.tool == nil {
		return mcp.NewToolResultError(p.seen.offScript("%s was called, and `tools` does not say what it returns", p.name).Message), nil
	}
	chosen := p.choose(args)
	if chosen.Lost {
		_ = ctx.Value(connectionKey{}).(net.Conn).Close() // it may have closed by itself
	}
	value, err := chosen.value()
	switch {
	case err != nil:
		return nil, err
	case chosen.Error != "":
		return mcp.NewToolResultError(chosen.Error), nil
	case bytes.HasPrefix(value, []byte("{")): // MCP's structured content is an object
		return mcp.NewToolResultStructured(value, string(value)), nil
	}
	return mcp.NewToolResultText(ontology.Text(value)), nil
}

func (p *player) choose(args json.RawMessage) answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range p.tool.Cases {
		if matches(c.Args, args) && (c.Times == 0 || p.served[i] < c.Times) {
			p.served[i]++
			return c.answer
		}
	}
	return p.tool.answer
}
