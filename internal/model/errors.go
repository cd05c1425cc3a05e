package model

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	maxComplaintBytes = 64 << 10
	maxComplaintChars = 1000
	maxRetryAfter     = time.Hour
	// minMasked is the length of the shortest header value that is taken for a secret. Hiding shorter ones would garble complaints.
	minMasked = 4
)

// Servers have no common error codes, so their complaints are known by their words.
var (
	saysOverflow = []string{
		"maximum context length", "maximum model length", "max_model_len", "exceed_context_size", "context_length_exceeded",
		"context size", "context length", "context window", "prompt is too long", "input is too long", "too many tokens",
		"`inputs` tokens + `max_new_tokens`", "'max_tokens' or 'max_completion_tokens' is too large", "max_tokens must be at least 1",
	}
	saysGrammar = []string{
		"grammar", "schema", "regex", "pattern", "guided", "structured output", "repetitions", "response_format", "resolving ref",
	}
	saysNoTools = []string{"enable-auto-tool-choice", "tool-call-parser", "--jinja", "does not support tools", "tools are not supported"}
	saysBadCall = []string{"failed to parse tool call", "error parsing tool call", "tool_use_failed", "failed to parse input at pos", "does not match the expected"}
	// llama.cpp and Ollama answer 500 to some requests that can never succeed.
	saysHopeless = []string{
		"jinja", "chat template", "roles must alternate", "system role", "image input",
		"grammar", "schema conversion", "json schema", "unsupported param", "with stream",
	}
)

func (e *Error) says(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(e.said, word) })
}

func (r *route) failf(code o.Code, format string, args ...any) *Error {
	message := fmt.Sprintf("model route %q: ", r.name) + fmt.Sprintf(format, args...)
	return &Error{Failure: &o.Failure{Code: code, Message: message}, Transient: code == o.CodeModelUnavailable}
}

// refusal reads a response that is not a success.
func (r *route) refusal(response *http.Response) *Error {
	defer response.Body.Close()
	if to, err := response.Location(); err == nil && response.StatusCode < 400 {
		return r.failf(o.CodeModelRefused, "the server redirects to %s://%s%s, and the route's key goes nowhere else: correct base_url", to.Scheme, to.Host, to.Path)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaintBytes)) // the status alone will do
	e := r.complaint(response.StatusCode, body)
	e.RetryAfter = retryAfter(response.Header)
	return e
}

// streamStatus is the HTTP status that an error inside a stream stands for.
func streamStatus(body []byte) int {
	for _, code := range gjson.GetManyBytes(body, "error.code", "code", "error.status", "error.http_status_code") {
		if 400 <= code.Int() && code.Int() < 600 {
			return int(code.Int())
		}
	}
	kind := Error{said: strings.ToLower(gjson.GetBytes(body, "[error.type,type,error_type]").Raw)}
	if kind.says("invalid_request", "badrequest", "validation", "authentication", "permission") {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// complaint classifies what a server said.
func (r *route) complaint(status int, body []byte) *Error {
	text := string(body)
	for _, found := range gjson.GetMany(text, "error.message", "message", "error", "detail") {
		if found.String() != "" {
			text = found.String()
			break
		}
	}
	text = r.mask(text)
	text, _ = o.Clip(strings.ToValidUTF8(strings.TrimSpace(text), ""), maxComplaintChars)

	heard := Error{said: strings.ToLower(string(body) + "\n" + text)}
	code, advice := o.CodeModelRefused, ""
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "check the route's api_key"
	case heard.says("insufficient_quota"):
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status == http.StatusTooEarly || status > http.StatusNotImplemented:
		code = o.CodeModelUnavailable
	case status == http.StatusRequestEntityTooLarge || heard.says(saysOverflow...):
		code = o.CodeContextOverflow
	case heard.says(saysBadCall...):
		code, advice = o.CodeLeakedCall, toolFlags("")
	case heard.says(saysNoTools...):
		advice = toolFlags("")
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		advice = "check the route's model, and its base_url, which usually ends in /v1"
	case status == http.StatusInternalServerError && !heard.says(saysHopeless...):
		code = o.CodeModelUnavailable
	}
	if advice != "" {
		advice = " (" + advice + ")"
	}
	e := r.failf(code, "the server answered %d: %s%s", status, cmp.Or(text, http.StatusText(status)), advice)
	e.status, e.said = status, heard.said
	return e
}

// mask hides the route's key, and the values of its headers, since any of them may be a credential.
func (r *route) mask(text string) string {
	var secrets []string
	if key := strings.TrimSpace(r.APIKey); key != "" {
		secrets = append(secrets, key)
	}
	for _, value := range r.Headers {
		value = strings.TrimSpace(value)
		_, credential, _ := strings.Cut(value, " ") // a server may quote "Bearer X" without its scheme
		for _, secret := range []string{value, strings.TrimSpace(credential)} {
			if len(secret) >= minMasked {
				secrets = append(secrets, secret)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may start with another
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "***")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// retryAfter reads seconds, a date, or OpenAI's milliseconds.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	seconds, err := strconv.ParseFloat(value, 64)
	if ms, msErr := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); msErr == nil {
		seconds = ms / 1000
	} else if at, dateErr := http.ParseTime(value); err != nil && dateErr == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// explain classifies whatever ended an exchange.
func (r *route) explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if body, ok := errors.AsType[serverError](err); ok {
		return r.complaint(streamStatus(body), body)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL, whose query may hold a secret
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted || op != nil && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate"):
		return r.failf(o.CodeModelRefused, "%v (check the route's tls.ca, tls.cert and tls.server_name)", err)
	case errors.Is(err, errNotAPI) || errors.Is(err, http.ErrSchemeMismatch):
		return r.failf(o.CodeModelRefused, "%v (check the route's base_url, which usually ends in /v1)", err)
	case errors.Is(err, errTooLarge):
		return r.failf(o.CodeLimit, "%v", err)
	}
	return r.failf(o.CodeModelUnavailable, "%v", err)
}

var (
	statedWindow = pattern(`(?:maximum context length (?:is|of)|maximum model length (?:is|of)|context length (?:is only|is|of only|of)|` +
		`max_model_len\D{1,30}?|"n_ctx"\s*:|context (?:size|length|window) (?:\(|of|is)|must be <=|tokens >)\s*(\d{3,9})`)
	statedPrompt = pattern(`"n_prompt_tokens"\s*:\s*(\d+)|(\d+) (?:input tokens|in the messages)|resulted in (\d+) tokens|prompt \(length (\d+)`)
)

// stated returns the window and the prompt's size that an overflow names, or zeros.
func (e *Error) stated() (window, prompt int) {
	if m := statedWindow().FindStringSubmatch(e.said); m != nil {
		window, _ = strconv.Atoi(m[1]) // at most nine digits
	}
	if m := statedPrompt().FindStringSubmatch(e.said); m != nil {
		prompt, _ = strconv.Atoi(strings.Join(m[1:], "")) // saturates, and calibrate bounds it
	}
	return window, prompt
}
