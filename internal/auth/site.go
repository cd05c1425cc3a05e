package auth

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// site is where the engine is reached.
type site struct {
	// public is nil without public_url.
	public     *url.URL
	listenHost string
	// exposed says that other machines reach the engine, by names that the config need not list.
	exposed, behindProxy bool
}

func newSite(cfg *config.Config) (site, error) {
	s := site{behindProxy: cfg.BehindProxy}
	if cfg.PublicURL != "" {
		public, err := url.Parse(cfg.PublicURL)
		if err != nil || public.Host == "" || (public.Scheme != "http" && public.Scheme != "https") {
			return s, fmt.Errorf("public_url %q is not an http or https URL", cfg.PublicURL)
		}
		s.public = public
	}
	s.listenHost, _, _ = net.SplitHostPort(cfg.Listen) // the listener reports a malformed address
	loopback := cfg.Listen == "" || s.listenHost == "localhost" || net.ParseIP(s.listenHost).IsLoopback()
	s.exposed = !loopback || cfg.BehindProxy
	return s, nil
}

// answersTo refuses the names that a stranger's DNS could point at this engine.
// Addresses, localhost and a private network's dotless names are not among them.
func (s site) answersTo(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || host == s.listenHost {
		return true
	}
	if s.public == nil {
		return s.exposed
	}
	return strings.EqualFold(host, s.public.Hostname()) || (s.exposed && !strings.Contains(host, "."))
}

func (s site) isOwnOrigin(r *http.Request, origin string) bool {
	if origin == "null" { // what a browser sends under Referrer-Policy: no-referrer
		return r.Header.Get("Sec-Fetch-Site") == "same-origin"
	}
	return origin == "http://"+r.Host || origin == "https://"+r.Host || origin == s.base(r)
}

// base is the scheme and host of links to this engine: public_url, else what the request used.
func (s site) base(r *http.Request) string {
	switch {
	case s.public != nil:
		return s.public.Scheme + "://" + s.public.Host
	case r.TLS != nil || (s.behindProxy && r.Header.Get("X-Forwarded-Proto") != "http"):
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// CheckSite refuses a request for a foreign Host or from a foreign Origin, whatever its credential.
func (a *Authenticator) CheckSite(r *http.Request) error {
	if !a.site.answersTo(r.Host) {
		return ontology.Failf(ontology.CodeDenied, "this engine does not answer to the host %q: set public_url in its config", r.Host)
	}
	if origin := r.Header.Get("Origin"); origin != "" && !a.site.isOwnOrigin(r, origin) {
		return ontology.Failf(ontology.CodeDenied, "requests from the origin %q are refused", origin)
	}
	// A browser adds the session cookie by itself, so writes that rely on it get a second check.
	if r.Header.Get("Authorization") == "" && new(http.CrossOriginProtection).Check(r) != nil {
		return ontology.Failf(ontology.CodeDenied, "cross-origin requests are refused")
	}
	return nil
}
