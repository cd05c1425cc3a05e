package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// secretPrefix marks a secret in the Standard Webhooks form: the key in base64.
const secretPrefix = "whsec_"

// Webhook is a receiver of notices, with its defaults filled in.
type Webhook config.Webhook

// Webhooks fills in the defaults. Without `on`, a webhook gets every event. When none asks for
// tool_call, all get it, so that auto_notify is never silent. Without a secret, one is derived.
func Webhooks(webhooks []config.Webhook, keys *seal.Keyring) []Webhook {
	callsWanted := slices.ContainsFunc(webhooks, func(w config.Webhook) bool {
		return len(w.On) == 0 || slices.Contains(w.On, ontology.EventToolCall)
	})
	hooks := make([]Webhook, len(webhooks))
	for i, hook := range webhooks {
		if len(hook.On) == 0 {
			hook.On = []string{string(ontology.Waiting), string(ontology.Completed), string(ontology.Failed), string(ontology.Cancelled), ontology.EventToolCall}
		} else if !callsWanted {
			hook.On = append(slices.Clone(hook.On), ontology.EventToolCall)
		}
		if hook.Secret == "" {
			hook.Secret = secretPrefix + keys.Current().MAC("webhook", hook.URL) // hex digits are base64 too
		}
		hooks[i] = Webhook(hook)
	}
	return hooks
}

// encode adds to a notice a link, and a line that chat services show as it is.
func encode(notice ontology.Notice, baseURL string) []byte {
	what := notice.Event
	switch notice.Event {
	case ontology.EventToolCall:
		what = "is calling " + notice.Tool
	case string(ontology.Waiting):
		what = "waits for a decision at " + notice.Step
	}
	payload := struct {
		ontology.Notice
		Link string `json:"link,omitempty"`
		Text string `json:"text"`
	}{Notice: notice}
	where := string(notice.RunID)
	if baseURL != "" {
		payload.Link = strings.TrimSuffix(baseURL, "/") + "/runs/" + string(notice.RunID)
		where = payload.Link
	}
	payload.Text = fmt.Sprintf("%s %s: %s", notice.Workflow, what, where)
	return ontology.JSON(payload)
}

// signature follows Standard Webhooks.
func (h Webhook) signature(id, timestamp string, body []byte) string {
	key := []byte(h.Secret)
	if encoded, ok := strings.CutPrefix(h.Secret, secretPrefix); ok {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			key = decoded
		}
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// send makes one try. Its error leaves out the URL, which often holds a secret.
func (h Webhook) send(ctx context.Context, client *http.Client, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", h.signature(id, timestamp, body))
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // lets the connection be reused
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}
