package console

import (
	"bytes"
	"html/template"
	"net/http"
	"sync"

	"github.com/tidemark-run/tidemark/ontology"
)

// page is what the layout shows around a template, which gets Body.
type page struct {
	template, redirect string

	Title string
	// Section is the navigation's current entry.
	Section string
	// Live asks the browser to keep the page up to date.
	Live bool
	// Problem is shown above the body, and sets the response's status.
	Problem *ontology.Failure
	Body    any

	Who string
	// Asked says that a request waits in the caller's inbox.
	Asked bool
}

func redirect(path string) *page { return &page{redirect: path} }

// templates are parsed on first use, so that a command pays nothing for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(formats).ParseFS(files, "templates/layout.html", "templates/parts/*.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"runs", "run", "inbox", "approval", "catalog", "entry", "repeat", "error"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

func (c *console) render(w http.ResponseWriter, r *http.Request, p ontology.Principal, shown *page) {
	open, _ := c.svc.Approvals(r.Context(), p, "", "", 1) // the inbox itself says why it cannot be read
	shown.Who, shown.Asked = p.ID, len(open.Items) > 0

	var html bytes.Buffer
	if err := templates()[shown.template].Execute(&html, shown); err != nil {
		http.Error(w, c.public(r, err).Message, http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if shown.Problem != nil {
		w.WriteHeader(shown.Problem.Code.HTTPStatus())
	}
	_, _ = html.WriteTo(w) // the browser may have left
}
