package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// sameSite refuses foreign hosts and origins, and keeps browsers from framing or sniffing a reply.
func (s *server) sameSite(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		if err := s.auth.CheckSite(r); err != nil {
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// textOnly refuses a URL that no name or cursor could match, and that PostgreSQL would take for a fault of ours.
func textOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, err := url.QueryUnescape(r.URL.RawQuery)
		if text := r.URL.Path + " " + query; err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			writeProblem(w, newProblem(ontology.CodeInvalid, "the URL must be percent-encoded UTF-8 with no NUL"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if ontology.CodeOf(err) == ontology.CodeUnauthenticated {
		w.Header().Set("WWW-Authenticate", s.auth.Challenge(r))
	}
	writeProblem(w, s.problemFor(r.Context(), "authenticate", err))
}

// authenticated lets only verified callers through.
func (s *server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		verified, err := s.auth.Authenticate(r)
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, verified)
	})
}

// loggedIn is authenticated for pages: it shows a browser the way in.
func (s *server) loggedIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		verified, err := s.auth.Authenticate(r)
		browsing := r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
		switch {
		case err == nil:
			next.ServeHTTP(w, verified)
		case browsing && ontology.CodeOf(err) == ontology.CodeUnauthenticated:
			s.showLogin(w, http.StatusUnauthorized, r.URL.RequestURI(), "")
		default:
			s.refuse(w, r, err)
		}
	})
}

func scoped(scope ontology.Scope, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := policy.CheckScope(auth.Principal(r.Context()), scope); err != nil {
			writeProblem(w, newProblem(ontology.CodeDenied, "%v", err))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// withoutCredential keeps a caller's token and session from a program that the engine proxies.
func withoutCredential(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		others := slices.DeleteFunc(r.Cookies(), auth.IsOwnCookie)
		r = r.Clone(r.Context())
		r.Header.Del("Authorization")
		r.Header.Del("Cookie")
		for _, cookie := range others {
			r.AddCookie(cookie)
		}
		next.ServeHTTP(w, r)
	})
}

func limitBody(limit int64, next http.Handler) http.Handler {
	next = http.MaxBytesHandler(next, limit)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if withinLimit(w, r, limit) {
			next.ServeHTTP(w, r)
		}
	})
}

func notFound(w http.ResponseWriter, r *http.Request) {
	writeProblem(w, newProblem(ontology.CodeNotFound, "nothing is served at %s: /openapi.json lists the routes", r.URL.Path))
}

func orNotFound(handler http.Handler) http.Handler {
	if handler == nil {
		return http.HandlerFunc(notFound)
	}
	return handler
}

// problemsForMisses answers an unknown path or method with a Problem, where the mux would use plain text.
func problemsForMisses(mux *http.ServeMux) http.Handler {
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			other := *r
			other.Method = method
			if _, pattern := mux.Handler(&other); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			notFound(w, r)
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		problem := newProblem(ontology.CodeInvalid, "%s takes %s", r.URL.Path, strings.Join(allowed, " or "))
		problem.Status, problem.Title = http.StatusMethodNotAllowed, http.StatusText(http.StatusMethodNotAllowed)
		writeProblem(w, problem)
	})
	return mux
}
