package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"regexp"
	"sync"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/tidemark-run/tidemark/ontology"
)

// stdioWire speaks to a child process.
type stdioWire struct {
	*transport.Stdio
	*process
	server string
}

func (s *server) spawn(_ context.Context, c *session) (wire, *Error) {
	p, err := startProcess(s.settings, s.log)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, refused(s.name, "cannot start: %v; install it, or give its full path as the command", err)
	} else if err != nil {
		return nil, refused(s.name, "cannot start: %v", err)
	}
	// The session ends only once all output has been read: a server may answer and exit at once.
	output := &lineLimiter{source: bufio.NewReaderSize(p.stdout, 64<<10), ended: c.end}
	w := &stdioWire{Stdio: transport.NewIO(output, lineWriter{p.stdin}, nil), process: p, server: s.name}
	w.SetRequestHandler(answer)
	if err := w.Start(c.life); err != nil {
		p.stop()
		return nil, refused(s.name, "cannot start: %v", err)
	}
	return w, nil
}

func (w *stdioWire) Close() error {
	w.stop() // first, so that a call that finishes during the grace period gets its reply
	return w.Stdio.Close()
}

func (w *stdioWire) exchange(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, *Error) {
	select {
	case <-w.exited:
		return nil, w.lost(false)
	default:
	}
	type outcome struct {
		reply *transport.JSONRPCResponse
		err   error
	}
	// A write to a server that has stopped reading blocks, whatever the context says.
	done := make(chan outcome, 1)
	go func() {
		reply, err := w.SendRequest(ctx, request)
		done <- outcome{reply, err}
	}()
	var got outcome
	select {
	case got = <-done:
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	switch {
	case got.err == nil:
		return got.reply, nil
	case errors.Is(got.err, errUnwritten):
		return nil, w.lost(false)
	case ctx.Err() != nil:
		failure := interrupted(ctx, w.server)
		failure.Sent = true
		return nil, failure
	}
	return nil, w.lost(true)
}

func (w *stdioWire) lost(sent bool) *Error {
	failure := unavailable(w.server, "exited before it answered")
	failure.Sent, failure.gone = sent, true
	return failure
}

var errUnwritten = errors.New("the message was not written")

// lineWriter marks the failed writes that left no whole message in the pipe.
type lineWriter struct{ io.WriteCloser }

func (w lineWriter) Write(line []byte) (int, error) {
	n, err := w.WriteCloser.Write(line)
	if err != nil && n < len(line)-1 { // a message that lacks only its newline may still be read
		err = errUnwritten
	}
	return n, err
}

// lineLimiter passes a server's output on, line by line. It turns a reply that
// is too long into an error reply, without ever holding the whole of it.
type lineLimiter struct {
	source *bufio.Reader
	ended  func()
	rest   []byte
	err    error
}

func (l *lineLimiter) Read(p []byte) (int, error) {
	for len(l.rest) == 0 {
		if l.err != nil {
			l.ended()
			return 0, io.EOF
		}
		l.rest, l.err = l.next()
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}

func (l *lineLimiter) next() ([]byte, error) {
	const edge = 256
	chunk, err := l.source.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return chunk, err
	}
	line, size := bytes.Clone(chunk), len(chunk)
	for errors.Is(err, bufio.ErrBufferFull) {
		if size > maxMessageBytes {
			line = append(line[:edge], line[len(line)-edge:]...)
		}
		chunk, err = l.source.ReadSlice('\n')
		line, size = append(line, chunk...), size+len(chunk)
	}
	if size <= maxMessageBytes {
		return line, err
	}
	// A reply's id stands before or after its result. Without one, the call runs into its deadline.
	match := edgeID().FindSubmatch(append(line[:edge:edge], line[len(line)-edge:]...))
	var id mcp.RequestId
	if match == nil || id.UnmarshalJSON(append(match[1], match[2]...)) != nil {
		return nil, err
	}
	return append(ontology.JSON(oversized(id)), '\n'), err
}

var edgeID = sync.OnceValue(func() *regexp.Regexp {
	const version = `\s*"jsonrpc"\s*:\s*"2\.0"\s*`
	return regexp.MustCompile(`^\s*\{(?:` + version + `,)?\s*"id"\s*:\s*(\d+)|"id"\s*:\s*(\d+)\s*(?:,` + version + `)?\}\s*$`)
})

// oversized stands in for a reply that was too long to read.
func oversized(id mcp.RequestId) *transport.JSONRPCResponse {
	return transport.NewJSONRPCErrorResponse(id, mcp.INTERNAL_ERROR, tooLarge, nil)
}
