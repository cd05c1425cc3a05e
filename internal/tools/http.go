package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tidemark-run/tidemark/internal/config"
)

// idleLimit is under the 5 s after which Node and uvicorn close an idle
// connection. A call that crossed such a close would have an unknown outcome.
const idleLimit = 4 * time.Second

// web is the HTTP client of one server. As its own round tripper, it adds the
// credentials and records how far each request got.
type web struct {
	server, url string
	header      http.Header
	tokens      *tokens // nil without auth
	pool        *http.Transport
	client      *http.Client
}

func newWeb(name string, settings config.Server, calls int) (*web, error) {
	if target, err := url.Parse(settings.URL); err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("url must start with http:// or https:// and name a host")
	}
	if !slices.Contains([]string{"", "http", "streamable-http", "sse"}, settings.Type) {
		return nil, fmt.Errorf("type is %q: write stdio, http or sse", settings.Type)
	}
	secure, err := settings.TLS.Config()
	if err != nil {
		return nil, err
	}
	w := &web{server: name, url: settings.URL, header: http.Header{}}
	for key, value := range settings.Headers {
		if !httpguts.ValidHeaderFieldName(key) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("headers.%s is not a valid HTTP header", key)
		}
		// net/http resends a POST that bears an idempotency header under its canonical name.
		if key = http.CanonicalHeaderKey(key); strings.HasSuffix(key, "Idempotency-Key") {
			key = strings.ToLower(key)
		}
		w.header[key] = []string{value}
	}
	// Over HTTP/1.1, net/http resends a POST only if no byte of it was written.
	// Over HTTP/2 it also does so after some stream errors.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	w.pool = &http.Transport{
		Proxy: http.ProxyFromEnvironment, Protocols: &protocols, TLSClientConfig: secure,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: calls + 1, IdleConnTimeout: idleLimit,
	}
	w.client = &http.Client{Transport: w, CheckRedirect: w.checkRedirect}
	if settings.Auth != nil {
		w.tokens = newTokens(name, *settings.Auth, w.pool)
	}
	return w, nil
}

func (w *web) close() {
	w.pool.CloseIdleConnections()
	if w.tokens != nil {
		w.tokens.client.CloseIdleConnections()
	}
}

// checkRedirect keeps credentials and arguments within the configured origin.
func (w *web) checkRedirect(next *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host):
		return refused(w.server, "redirects to another origin, %s://%s: if that is right, put it in the url", next.URL.Scheme, next.URL.Host)
	case next.Method != first.Method || len(via) > 5:
		return refused(w.server, "redirects in a way that a request cannot follow: put the final address in the url")
	}
	return nil
}

// attempt records what became of one JSON-RPC request.
type attempt struct {
	// call is the caller's context and life the session's. They are nil when the reply needs no draining.
	call, life context.Context
	// reached says that the server may have acted on the request. It is never unset.
	reached atomic.Bool
	// status is that of the reply, and spoke says that its media type is one of MCP's.
	status atomic.Int32
	spoke  atomic.Bool
}

type attemptKey struct{}

func (a *attempt) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, attemptKey{}, a)
}

// RoundTrip sends a request. After a 401 it renews the token and sends it once more.
func (w *web) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for key, values := range w.header {
		request.Header[key] = values
	}
	if host := w.header.Get("Host"); host != "" {
		request.Host = host
	}
	if w.tokens == nil {
		return w.send(request)
	}
	stale := ""
	for {
		token, err := w.tokens.get(request.Context(), stale)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := w.send(request)
		if err != nil || response.StatusCode != http.StatusUnauthorized || stale != "" {
			return response, err
		}
		response.Body.Close()
		stale, request = token, request.Clone(request.Context())
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (w *web) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	try, _ := ctx.Value(attemptKey{}).(*attempt)
	// Resuming a stream and answering a server's ping use the call's context too.
	// What becomes of those says nothing about the call.
	if try == nil || try.reached.Load() {
		return w.pool.RoundTrip(request)
	}
	var body *drainedBody
	if try.call != nil {
		body = &drainedBody{}
		ctx, body.abort = context.WithCancel(try.life)
		body.detach = context.AfterFunc(try.call, body.abort)
	}
	var connected atomic.Bool
	try.status.Store(0)
	response, err := w.pool.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // asked again only if nothing was written
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})))
	if err != nil {
		try.reached.Store(connected.Load())
		if body != nil {
			body.detach()
			body.abort()
		}
		return nil, err
	}
	kind := response.Header.Get("Content-Type")
	try.spoke.Store(strings.Contains(kind, "json") || strings.Contains(kind, "event-stream"))
	try.status.Store(int32(response.StatusCode))
	try.reached.Store(!turnedAway(response))
	if body != nil {
		body.ReadCloser, response.Body = response.Body, body
	}
	return response, nil
}

// turnedAway reports whether a reply proves that the request was not acted on.
// Other errors do not: a gateway may pass on a status from the middle of a call.
func turnedAway(response *http.Response) bool {
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusForbidden:
		return response.Header.Get("WWW-Authenticate") != ""
	}
	return false
}

// drainedBody lets a connection be used again. mcp-go drops a streamed reply
// just before its end, which would cost every call a new connection and TLS handshake.
type drainedBody struct {
	io.ReadCloser
	abort   context.CancelFunc
	detach  func() bool
	ended   atomic.Bool
	closing sync.Once
}

func (b *drainedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.ended.Store(true)
	}
	return n, err
}

func (b *drainedBody) Close() error {
	b.closing.Do(func() {
		finish := func() {
			b.abort()
			b.ReadCloser.Close()
		}
		if abandoned := !b.detach(); abandoned || b.ended.Load() {
			finish()
			return
		}
		go func() {
			defer finish()
			defer time.AfterFunc(time.Second, b.abort).Stop()
			_, _ = io.CopyN(io.Discard, b.ReadCloser, 64<<10) // failing only costs the connection
		}()
	})
	return nil
}
