package tools

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/tidemark-run/tidemark/ontology"
)

// Error is the error of List, Resolve and Call.
type Error struct {
	*ontology.Failure
	// Sent is false only when the call provably never ran.
	Sent bool
	// Transient marks an outage that is worth waiting out. With Sent, the call
	// itself may have caused it, so a caller that repeats the call must count its tries.
	Transient bool

	// cause is the context's error, when that ended the wait.
	cause error
	// gone says that the session is over, and that a new one may do better.
	gone bool
	// status is the HTTP status of the reply, if there was one.
	status int
}

// Unwrap gives the Failure and, after a cancellation or a time-out, the context's error.
func (e *Error) Unwrap() []error {
	if e.cause == nil {
		return []error{e.Failure}
	}
	return []error{e.Failure, e.cause}
}

func final(code ontology.Code, format string, args ...any) *Error {
	return &Error{Failure: ontology.Failf(code, format, args...)}
}

// refused is a failure that waiting will not mend.
func refused(server, format string, args ...any) *Error {
	return final(ontology.CodeServerRefused, "MCP server %q %s", server, fmt.Sprintf(format, args...))
}

// unavailable is an outage.
func unavailable(server, format string, args ...any) *Error {
	e := refused(server, format, args...)
	e.Code, e.Transient = ontology.CodeServerUnavailable, true
	return e
}

// interrupted reports the end of a context.
func interrupted(ctx context.Context, server string) *Error {
	e := final(ontology.CodeCancelled, "the wait for MCP server %q was cancelled", server)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e = final(ontology.CodeTimeout, "MCP server %q did not answer in time", server)
	}
	e.cause = ctx.Err()
	return e
}

// unreachable classifies a failure to get an HTTP reply. It leaves the URL
// out, since a URL may hold a credential.
func unreachable(server string, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		own := *known
		return &own
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch) || certificateRefused(err) {
		return refused(server, "failed the TLS handshake: %v; check its url and tls settings", err)
	}
	return unavailable(server, "is unreachable: %v", err)
}

// passing reports whether an HTTP status stands for an outage rather than a refusal.
func passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented
}

// certificateRefused reports whether the peer ended the handshake with an alert.
func certificateRefused(err error) bool {
	remote, ok := errors.AsType[*net.OpError](err)
	return ok && remote.Op == "remote error"
}
