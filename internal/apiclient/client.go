// Package apiclient is a light client of the engine's REST API.
package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// ErrUnreachable is in the chain of an error when the engine gave no whole
// answer. Every other refusal is an *ontology.Failure.
var ErrUnreachable = errors.New("the engine did not answer")

// pageSize is how many entries List asks for at a time.
const pageSize = 200

// web follows no redirect that turns a write into a GET, whose success would pass for the write's.
var web = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}}

const maxRedirects = 10

// Client calls one engine with one token. It is safe for concurrent use.
type Client struct {
	// URL is the engine's address, without /api.
	URL   string
	Token string
}

// New returns a client of the engine at address.
func New(address, token string) *Client {
	return &Client{URL: strings.TrimSuffix(strings.TrimRight(address, "/"), "/api"), Token: token}
}

// Path joins segments, each escaped, into a path below /api.
func Path[S ~string](resource string, name S, rest ...string) string {
	segment := url.PathEscape(string(name))
	if segment == "." || segment == ".." { // the engine would redirect to another resource
		segment = strings.Repeat("%2E", len(segment))
	}
	return strings.Join(append([]string{"", resource, segment}, rest...), "/")
}

// Query encodes pairs of key and value, leaving out those whose value is empty.
func Query(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// Get decodes the resource at path, which is relative to /api.
func (c *Client) Get(ctx context.Context, path string, query url.Values, into any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.do(ctx, http.MethodGet, path, nil, into)
}

// Post sends body as JSON and decodes the answer.
func (c *Client) Post(ctx context.Context, path string, body, into any) error {
	return c.do(ctx, http.MethodPost, path, body, into)
}

// Delete removes the resource at path.
func (c *Client) Delete(ctx context.Context, path string) error {
	return c.do(ctx, http.MethodDelete, path, nil, nil)
}

// do makes one request. A nil body sends none, and a nil into discards the answer.
func (c *Client) do(ctx context.Context, method, path string, body, into any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	if into != nil {
		if err := json.Unmarshal(data, into); err != nil {
			return ontology.Failf(ontology.CodeUnavailable, "%s does not answer like a Tidemark engine: %v", c.URL, err)
		}
	}
	return nil
}

// List follows a list's pages until it has limit entries; zero means all. The result is never nil.
func List[T any](ctx context.Context, c *Client, path string, filter url.Values, limit int) ([]T, error) {
	query := url.Values{}
	maps.Copy(query, filter)
	items := []T{}
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(items))
		}
		query.Set("limit", strconv.Itoa(size))
		var page ontology.Page[T]
		if err := c.Get(ctx, path, query, &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Next == "" || limit > 0 && len(items) >= limit {
			return items, nil
		}
		query.Set("cursor", page.Next)
	}
}

// send returns a successful response, whose body the caller closes.
func (c *Client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var payload io.Reader
	if body != nil {
		payload = bytes.NewReader(ontology.JSON(body))
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/api"+path, payload)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeInvalid, "%q is not an engine's URL", c.URL)
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	joinTrace(request)
	response, err := web.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func (c *Client) unreachable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.URL, cause)
}

// problem reads problem details, or returns nil.
func problem(body io.Reader) *ontology.Failure {
	var details struct {
		ontology.Failure
		Detail string `json:"detail"`
	}
	if json.NewDecoder(body).Decode(&details) != nil || details.Code == "" {
		return nil
	}
	details.Message = details.Detail
	return &details.Failure
}

// refusal reads an error's body. One without problem details comes from a proxy or another program.
func (c *Client) refusal(response *http.Response) error {
	if failure := problem(response.Body); failure != nil {
		return failure
	}
	if target, err := response.Location(); err == nil {
		return ontology.Failf(ontology.CodeUnavailable, "%s redirects to %s: use the engine's own URL", c.URL, target.Redacted())
	}
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("%w at %s: %s", ErrUnreachable, c.URL, response.Status)
	}
	return ontology.Failf(ontology.CodeUnavailable, "%s does not answer like a Tidemark engine: %s", c.URL, response.Status)
}
