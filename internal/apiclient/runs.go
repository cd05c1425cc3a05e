package apiclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidemark-run/tidemark/ontology"
)

// Start admits a run and returns its envelope without waiting.
func (c *Client) Start(ctx context.Context, request ontology.RunRequest) (*ontology.Envelope, error) {
	var envelope ontology.Envelope
	return &envelope, c.Post(ctx, "/runs", request, &envelope)
}

// Status returns a run's envelope as it is now.
func (c *Client) Status(ctx context.Context, run ontology.RunID) (*ontology.Envelope, error) {
	var envelope ontology.Envelope
	return &envelope, c.Get(ctx, Path("runs", run), nil, &envelope)
}

// Watch passes the run's envelope to more, now and at every change, until more
// returns false or the run ends. A stream that breaks earlier is ErrUnreachable.
func (c *Client) Watch(ctx context.Context, run ontology.RunID, more func(*ontology.Envelope) bool) error {
	response, err := c.send(ctx, http.MethodGet, Path("runs", run, "events"), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for event := ""; ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return c.unreachable(ctx, err)
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case string(field) == "event":
			event = string(bytes.TrimSpace(value))
		case string(field) == "data" && event == "error":
			if failure := problem(bytes.NewReader(value)); failure != nil {
				return failure
			}
		case string(field) == "data" && event == "envelope":
			var envelope ontology.Envelope
			if err := json.Unmarshal(value, &envelope); err != nil {
				return fmt.Errorf("reading the events of %s: %w", run, err)
			}
			if !more(&envelope) || envelope.Status.Settled() {
				return nil
			}
		}
	}
}

// Approval returns a request with its exact arguments.
func (c *Client) Approval(ctx context.Context, id string) (*ontology.ApprovalRequest, error) {
	var request ontology.ApprovalRequest
	return &request, c.Get(ctx, Path("approvals", id), nil, &request)
}

// Decide settles a request and returns it. One that is already settled is CodeConflict.
func (c *Client) Decide(ctx context.Context, id string, decision ontology.Decision) (*ontology.ApprovalRequest, error) {
	var request ontology.ApprovalRequest
	return &request, c.Post(ctx, Path("approvals", id), decision, &request)
}
