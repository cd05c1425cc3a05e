// Package console is the engine's web pages: runs, approvals and the catalog.
// It only translates: the service checks every right. Pages are rendered on the
// server and work without JavaScript, which only keeps them up to date.
package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/service"
	"github.com/tidemark-run/tidemark/ontology"
)

// contentPolicy allows nothing inline and nothing from elsewhere.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxForm leaves room for an input of the largest size, which a form's encoding may triple.
const maxForm = 3*ontology.MaxValueBytes + 1<<20

//go:embed static templates
var files embed.FS

// Options say where Temporal's UI is.
type Options struct {
	// TemporalUI is the base of links to it. Empty leaves them out.
	TemporalUI, Namespace string
	// Embedded says that the engine serves that UI itself, and so only to admins.
	Embedded bool
}

type console struct {
	svc *service.Service
	Options
}

// handler answers with a page, a redirect or an error.
type handler func(r *http.Request, p ontology.Principal) (*page, error)

// New returns the console. Mount it behind api.New, which authenticates each
// request and refuses those that another site made.
func New(svc *service.Service, options Options) http.Handler {
	c := &console{svc, options}
	mux := http.NewServeMux()
	for pattern, handle := range c.pages() {
		mux.Handle(pattern, c.serve(handle))
	}
	mux.Handle("/", c.serve(notFound))
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable") // links carry staticVersion
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	return mux
}

func (c *console) pages() map[string]handler {
	return map[string]handler{
		"GET /{$}":                    c.runs,
		"GET /runs/{id}":              c.run,
		"POST /runs/{id}/cancel":      c.cancel,
		"POST /runs/{id}/retry":       c.retry,
		"POST /runs/{id}/steer":       c.steer,
		"GET /approvals":              c.inbox,
		"GET /approvals/{id}":         c.approval,
		"POST /approvals/{id}":        c.decide,
		"GET /catalog":                c.catalog,
		"GET /catalog/{kind}/{name}":  c.entry,
		"POST /catalog/{kind}/{name}": c.start,
	}
}

// Routes lists the console's pages and forms, as /openapi.json lists the API's.
func Routes() []string { return slices.Sorted(maps.Keys(new(console).pages())) }

func notFound(r *http.Request, _ ontology.Principal) (*page, error) {
	return nil, ontology.Failf(ontology.CodeNotFound, "There is no page at %s.", r.URL.Path)
}

func (c *console) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		p := auth.Principal(r.Context())
		var shown *page
		err := readForm(w, r)
		if err == nil {
			shown, err = handle(r, p)
		}
		if err != nil {
			shown = &page{template: "error", Title: "That did not work", Problem: c.public(r, err)}
		}
		if shown.redirect != "" {
			http.Redirect(w, r, shown.redirect, http.StatusSeeOther)
			return
		}
		c.render(w, r, p, shown)
	}
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if err := r.ParseForm(); err != nil {
		return ontology.Failf(ontology.CodeInvalid, "The form could not be read: %v.", err)
	}
	return nil
}

func (c *console) public(r *http.Request, err error) *ontology.Failure {
	return c.svc.Public(r.Context(), r.Pattern, err)
}

var staticVersion = sync.OnceValues(func() (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(files, "static", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(path)
		digest.Write(content)
		return err
	})
	return fmt.Sprintf("%.6x", digest.Sum(nil)), err
})
