package api

import (
	"context"
	_ "embed"
	"html/template"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/ontology"
)

//go:embed login.html
var loginSource string

var loginPage = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(loginSource)) })

type loginLinkRequest struct {
	Next string `json:"next,omitempty" doc:"The path that the link leads to. Default: /."`
}

type loginLinkInput struct {
	Body    *loginLinkRequest
	request *http.Request
}

// Resolve implements huma.Resolver.
func (in *loginLinkInput) Resolve(ctx huma.Context) []error {
	in.request, _ = humago.Unwrap(ctx)
	return nil
}

func (s *server) loginLinks() {
	route(s, operation{Pattern: "POST /api/login-links", ID: "createLoginLink", Summary: "Make a link that logs one browser in as the caller"},
		func(_ context.Context, _ ontology.Principal, in *loginLinkInput) (auth.LoginLink, error) {
			return s.auth.NewLink(in.request, orZero(in.Body).Next)
		})
	route(s, operation{Pattern: "GET /api/whoami", ID: "whoami", Summary: "The caller, as the ACL sees them"},
		func(_ context.Context, p ontology.Principal, _ *struct{}) (ontology.Principal, error) { return p, nil })
}

// login serves the pages that need no credential because they lead to one.
func (s *server) login(site *http.ServeMux) {
	site.HandleFunc("GET "+auth.LoginPath, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if !query.Has("code") {
			s.showLogin(w, http.StatusOK, query.Get("next"), "")
			return
		}
		next, err := s.auth.LoginWithLink(w, r, query.Get("code"))
		s.leadOn(w, r, next, err)
	})
	site.Handle("POST "+auth.LoginPath, limitBody(maxSmallBody, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.leadOn(w, r, auth.LocalPath(r.PostFormValue("next")), s.auth.LoginWithToken(w, r, r.PostFormValue("token")))
	})))
	site.HandleFunc("GET /login/oidc", func(w http.ResponseWriter, r *http.Request) {
		issuer, err := s.auth.BeginOIDCLogin(w, r, r.URL.Query().Get("next"))
		s.leadOn(w, r, issuer, err)
	})
	site.HandleFunc("GET "+auth.CallbackPath, func(w http.ResponseWriter, r *http.Request) {
		next, err := s.auth.FinishOIDCLogin(w, r)
		s.leadOn(w, r, next, err)
	})
	site.HandleFunc("GET "+auth.ResourcePath, func(w http.ResponseWriter, r *http.Request) {
		resource := s.auth.Resource(r)
		if resource == nil {
			notFound(w, r)
			return
		}
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(ontology.JSON(resource))
	})
	site.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) {
		s.auth.Logout(w)
		s.leadOn(w, r, auth.LoginPath, nil)
	})
}

func (s *server) leadOn(w http.ResponseWriter, r *http.Request, next string, err error) {
	if err != nil {
		problem := s.problemFor(r.Context(), "login", err)
		s.showLogin(w, problem.Status, next, problem.Detail)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Location", next)
	w.WriteHeader(http.StatusSeeOther)
}

func (s *server) showLogin(w http.ResponseWriter, status int, next, problem string) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = loginPage().Execute(w, map[string]any{"Next": auth.LocalPath(next), "Problem": problem, "OIDC": s.auth.HasOIDCLogin()})
}
