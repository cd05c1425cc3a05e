package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// listingLife bounds the age of a listing, for servers that announce no changes.
	listingLife = time.Minute
	maxPages    = 1000
)

// listing is what one session offered at one time.
type listing struct {
	session *session
	tools   []*Tool // sorted by name
	changes int64   // the session's count of changes, when it was asked
	at      time.Time
}

func (l *listing) current() bool { return l.changes == l.session.changes.Load() }
func (l *listing) expired() bool { return time.Since(l.at) > listingLife }

// listTools reads every page of the server's tools. One malformed definition
// does not hide the others. Unchanged tools are taken from previous.
func (s *server) listTools(ctx context.Context, c *session, previous []*Tool) (*listing, *Error) {
	l := &listing{session: c, changes: c.changes.Load(), at: time.Now()}
	seen := map[string]bool{}
	for cursor := ""; !seen[cursor]; {
		if seen[cursor] = true; len(seen) > maxPages {
			return nil, refused(s.name, "lists more than %d pages of tools", maxPages)
		}
		reply, failure := c.request(ctx, mcp.MethodToolsList, &params{Cursor: cursor}, nil)
		if failure != nil {
			return nil, failure
		}
		if reply.Error != nil {
			if reply.Error.Code == mcp.METHOD_NOT_FOUND {
				break
			}
			return nil, refused(s.name, "refused to list its tools: %s", reply.Error.Message)
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
		}
		if err := json.Unmarshal(reply.Result, &page); err != nil {
			return nil, refused(s.name, "sent a malformed list of tools: %v", err)
		}
		for _, definition := range page.Tools {
			tool, err := parseTool(s.name, s.identity, definition)
			if err == nil && c.routed() {
				err = mcp.ValidateParamHeaderAnnotations(tool.mirrored)
			}
			if err != nil {
				s.log.Warn("left out an MCP tool whose definition is malformed", "reason", err)
				continue
			}
			if old := find(previous, tool.Name); old != nil && old.Digest == tool.Digest {
				tool = old
			}
			l.tools = append(l.tools, tool)
		}
		cursor = page.NextCursor
	}
	slices.SortStableFunc(l.tools, func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	l.tools = slices.Clip(slices.CompactFunc(l.tools, func(a, b *Tool) bool { return a.Name == b.Name }))
	return l, nil
}
