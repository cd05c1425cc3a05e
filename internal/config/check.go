package config

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// The lengths of the shortest token and deployment key.
const (
	minToken = 16
	minKey   = 32
)

// path leads to a value through keys and indexes.
type path []any

func (p path) to(more ...any) path { return append(slices.Clip(p), more...) }

func (p path) String() string {
	var text strings.Builder
	for _, part := range p {
		if index, ok := part.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprintf(&text, ".%v", part)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// checker gathers faults. Its messages quote names, never URLs or credentials.
type checker struct {
	*Config
	doc    *document.Doc
	faults []ontology.Fault
}

func (c *Config) check(doc *document.Doc) []ontology.Fault {
	k := &checker{Config: c, doc: doc}
	for _, name := range names(c.Models) {
		k.route(path{"models", name}, name, c.Models[name])
	}
	for _, name := range names(c.Servers) {
		k.server(path{"mcpServers", name}, name, c.Servers[name])
	}
	k.routeName(path{"search", "embedding"}, c.Search.Embedding)
	k.access()
	k.listener()
	k.stores()
	k.count(path{"worker", "max_steps"}, c.Worker.MaxSteps)
	k.require(c.Retention.History == 0 || c.Retention.History.Std() >= time.Hour, path{"retention", "history"}, "must be at least 1h")
	return k.faults
}

func (k *checker) route(at path, name string, r Route) {
	k.require(r.BaseURL != "", at, "needs base_url, such as http://localhost:8000/v1")
	k.webURL(at.to("base_url"), r.BaseURL)
	k.count(at.to("max_concurrency"), r.MaxConcurrency)
	k.count(at.to("context_window"), r.ContextWindow)
	k.routeName(at.to("fallback"), r.Fallback)
	k.tls(at.to("tls"), r.TLS)
	next := r.Fallback
	for range len(k.Models) {
		if next == name && name != "" {
			k.require(false, at.to("fallback"), "leads back to this route")
			return
		}
		next = k.Models[next].Fallback
	}
}

func (k *checker) server(at path, name string, s Server) {
	k.require(name != "" && !strings.ContainsAny(name, "/* \t"), at, "needs a name without a slash, a star or a space")
	k.require((s.Command == "") != (s.URL == ""), at, "needs either command or url")
	k.oneOf(at.to("type"), s.Type, "stdio", "http", "streamable-http", "sse")
	k.webURL(at.to("url"), s.URL)
	switch {
	case s.Command != "" && s.URL == "":
		k.require(s.Type == "" || s.Type == "stdio", at.to("type"), "must be stdio for a command")
		k.require(s.Auth == nil && len(s.Headers) == 0 && s.TLS == TLS{}, at, "runs a command, so auth, headers and tls do not apply: use env")
	case s.Command == "" && s.URL != "":
		k.require(s.Type != "stdio", at.to("type"), "must be http or sse for a url")
		k.require(len(s.Args)+len(s.Env) == 0 && s.Cwd == "", at, "has a url, so args, env and cwd do not apply")
	}
	if a := s.Auth; a != nil {
		k.require(a.Issuer != "" && a.ClientID != "" && a.ClientSecret != "", at.to("auth"), "needs issuer, client_id and client_secret")
		k.webURL(at.to("auth", "issuer"), a.Issuer)
	}
	k.count(at.to("max_concurrency"), s.MaxConcurrency)
	k.count(at.to("max_writes"), s.MaxWrites)
	k.tls(at.to("tls"), s.TLS)
}

func (k *checker) access() {
	k.rights()
	k.toolPatterns(path{"skills", "default_tools"}, k.Skills.DefaultTools)
	for i, hook := range k.Notify {
		k.require(hook.URL != "", path{"notify", i}, "needs url")
		k.webURL(path{"notify", i, "url"}, hook.URL)
		for j, event := range hook.On {
			k.oneOf(path{"notify", i, "on", j}, event, "waiting", "completed", "failed", "cancelled", "tool_call")
		}
	}
	k.require(k.Token == "" || len(k.Token) >= minToken, path{"token"}, "must have at least %d characters", minToken)
	for i, key := range k.Keys {
		k.require(len(strings.TrimSpace(key)) >= minKey, path{"keys", i}, "must have at least %d characters", minKey)
	}
	if o := k.OIDC; o.Issuer+o.Audience+o.ClientID != "" {
		k.require(o.Issuer != "" && o.Audience != "", path{"oidc"}, "needs issuer and audience")
		k.webURL(path{"oidc", "issuer"}, o.Issuer)
	}
}

func (k *checker) listener() {
	k.tls(path{"tls"}, k.TLS)
	k.require(k.TLS == TLS{} || k.TLS.Cert != "", path{"tls"}, "needs cert and key")
	k.webURL(path{"public_url"}, k.PublicURL)
	if host, ok := k.address(path{"listen"}, k.Listen); ok {
		k.require(Loopback(host) || k.TLS.Cert != "" || k.BehindProxy, path{"listen"},
			"reaches beyond this machine: set tls, or behind_proxy: true if a proxy provides TLS")
	}
}

func (k *checker) stores() {
	t := k.Temporal
	k.address(path{"temporal", "address"}, t.Address)
	k.webURL(path{"temporal", "ui"}, t.UI)
	k.tls(path{"temporal", "tls"}, t.TLS)
	k.require(!t.Embedded() || t.APIKey == "" && t.UI == "" && t.TLS == TLS{}, path{"temporal"}, "needs address or profile for api_key, tls or ui")
	if host, ok := k.address(path{"temporal", "listen"}, t.Listen); ok {
		k.require(t.Embedded(), path{"temporal", "listen"}, "is for the embedded server, which address or profile turns off")
		k.require(Loopback(host), path{"temporal", "listen"}, "must be on loopback: the embedded server has no TLS")
	}
	k.require(!t.Plaintext || t.TLS == TLS{}, path{"temporal", "plaintext"}, "contradicts tls")
	if u := k.Journal.URL; u != "" {
		k.require(strings.HasPrefix(u, "postgres://") || strings.HasPrefix(u, "postgresql://"), path{"journal", "url"}, "must start with postgres://")
	}
	k.url(path{"graph", "url"}, k.Graph.URL, "neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc")
	k.require(k.Graph.URL != "" || k.Graph == Graph{}, path{"graph"}, "needs url")
}

func (k *checker) require(ok bool, at path, format string, args ...any) {
	if !ok {
		k.faults = append(k.faults, k.doc.Faultf(at, "%s %s", at, fmt.Sprintf(format, args...)))
	}
}

func (k *checker) count(at path, n int) { k.require(n >= 0, at, "must not be negative") }

// The checks below pass an empty value.

func (k *checker) oneOf(at path, value string, known ...string) {
	k.require(value == "" || slices.Contains(known, value), at, "must be one of %s%s", strings.Join(known, ", "), document.Suggest(value, known))
}

func (k *checker) routeName(at path, name string) {
	_, known := k.Models[name]
	k.require(name == "" || known, at, "names the route %q, which is not in models%s", name, document.Suggest(name, names(k.Models)))
}

func (k *checker) webURL(at path, text string) { k.url(at, text, "http", "https") }

func (k *checker) url(at path, text string, schemes ...string) {
	u, err := url.Parse(text)
	k.require(text == "" || err == nil && u.Host != "" && slices.Contains(schemes, u.Scheme), at,
		"must be a URL that starts with %s://", strings.Join(schemes, ":// or "))
}

func (k *checker) address(at path, text string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	k.require(text == "" || err == nil, at, "must be HOST:PORT")
	return host, err == nil
}

func (k *checker) tls(at path, t TLS) {
	_, err := t.Config()
	k.require(err == nil, at, "is unusable: %v", err)
}

// Loopback reports whether only this machine can reach a listener on host.
func Loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
