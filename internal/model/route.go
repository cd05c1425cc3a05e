package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tidemark-run/tidemark/internal/config"
	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	defaultConcurrency = 64
	defaultStall       = 2 * time.Minute
	connectTimeout     = 10 * time.Second
	maxDocumentBytes   = 64 << 20
	maxResends         = 3
)

// route is one endpoint and what has been learnt of it.
type route struct {
	config.Route
	name      string
	stall     time.Duration
	client    openai.Client
	transport *http.Transport
	gate      *gate
	watch     *watch

	quirks                   atomic.Uint32
	givesFinish, omitsFinish atomic.Bool
	outage                   atomic.Pointer[outage]
	served                   atomic.Pointer[served]
	discovering              chan struct{} // holds one token while the server is being asked
}

func newRoute(name string, c config.Route, instruments *instruments) (*route, error) {
	base, err := url.Parse(c.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("base_url must be an http or https URL, such as http://localhost:8000/v1")
	}
	for _, key := range ownFields {
		if c.ExtraBody[key] != nil {
			return nil, fmt.Errorf("extra_body may not set %q", key)
		}
	}
	if c.MaxConcurrency < 0 || c.ContextWindow < 0 {
		return nil, errors.New("max_concurrency and context_window may not be negative")
	}
	tlsConfig, err := c.TLS.Config()
	if err != nil {
		return nil, err
	}
	capacity := cmp.Or(c.MaxConcurrency, defaultConcurrency)
	r := &route{
		Route: c, name: name, stall: cmp.Or(c.StallTimeout.Std(), defaultStall),
		gate: newGate(capacity), watch: instruments.watch(name, base), discovering: make(chan struct{}, 1),
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true, // a compressing proxy holds events back
			MaxIdleConnsPerHost: capacity,
			IdleConnTimeout:     90 * time.Second,
			WriteBufferSize:     32 << 10,
		},
	}

	// Not openai.NewClient, which would send the environment's OPENAI_API_KEY to this server.
	r.client.Options = []option.RequestOption{
		option.WithBaseURL(c.BaseURL),
		option.WithAPIKey(strings.TrimSpace(c.APIKey)),
		option.WithMaxRetries(0),
		option.WithHTTPClient(&http.Client{Transport: liveConnections{r.transport}, CheckRedirect: sameOrigin}),
		option.WithMiddleware(r.intercept),
	}
	for key, value := range c.Headers {
		r.client.Options = append(r.client.Options, option.WithHeader(key, value))
	}
	for key, values := range base.Query() {
		r.client.Options = append(r.client.Options, option.WithQuery(key, values[0]))
	}
	return r, nil
}

// sameOrigin follows only redirects that keep the method, and the key on its own server.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func (r *route) intercept(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	propagation.TraceContext{}.Inject(request.Context(), propagation.HeaderCarrier(request.Header))
	response, err := next(request)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return nil, r.refusal(response)
	}
	return response, err
}

// liveConnections sends a request again if a connection from the pool gave no
// response. llama.cpp closes its connection after a stream without saying so, and
// net/http resends a POST only if it had written none of it.
type liveConnections struct{ pool *http.Transport }

func (l liveConnections) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	for resent := 0; ; resent++ {
		var reused atomic.Bool
		try := request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
			GetConn: func(string) { reused.Store(false) },
			GotConn: func(connection httptrace.GotConnInfo) { reused.Store(connection.Reused) },
		}))
		// Also the first time: net/http would take openai-go's wrapped body for a slow one, and send the headers ahead of it.
		if request.GetBody != nil {
			if try.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err = l.pool.RoundTrip(try)
		if err == nil || !reused.Load() || resent == maxResends || request.Context().Err() != nil {
			return response, err
		}
	}
}

// send returns a successful response, whose body the caller closes.
func (r *route) send(ctx context.Context, method, path string, body any, priority o.Priority) (*http.Response, error) {
	var response *http.Response
	err := r.client.Execute(ctx, method, path, body, &response, priorityHeaders[classOf(priority)])
	return response, err
}

// priorityHeaders spell the classes as gateways that read the header expect.
var priorityHeaders = [len(classes)]option.RequestOption{
	option.WithHeader("x-resource-priority", "interactive"),
	option.WithHeader("x-resource-priority", "orchestration"),
	option.WithHeader("x-resource-priority", "background_ingestion"),
}

// fetch exchanges one JSON document for another within limit. A nil body makes it a GET.
func (r *route) fetch(ctx context.Context, limit time.Duration, path string, body, into any) *Error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	response, err := r.send(ctx, method, path, body, o.PriorityOrchestration)
	if err != nil {
		return r.explain(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	if err != nil {
		return r.explain(err)
	}
	if json.Unmarshal(data, into) != nil {
		return r.explain(errNotAPI)
	}
	return nil
}

func (r *route) enter(ctx context.Context, c class) error {
	var since time.Time
	err := r.gate.enter(ctx, c, func(change int64) {
		if change > 0 {
			since = time.Now()
		}
		r.watch.queued.Add(ctx, change, r.watch.byClass[c])
	})
	if err == nil {
		r.watch.admitted(ctx, c, since)
	}
	return err
}

func (r *route) leave(ctx context.Context, c class) {
	r.gate.leave(c)
	r.watch.inFlight.Add(ctx, -1, r.watch.byClass[c])
}
