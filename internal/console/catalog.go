package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

const entriesPerPage = 50

type catalogView struct {
	Query   string
	Kind    catalog.Kind
	Tabs    []tab
	Entries []catalog.Entry
	Tools   []ontology.ToolListing
	More    string
}

func (c *console) catalog(r *http.Request, p ontology.Principal) (*page, error) {
	kind, err := catalog.ParseKind(r.Form.Get("kind"))
	if err != nil {
		return nil, err
	}
	view := &catalogView{Query: strings.TrimSpace(r.Form.Get("q")), Kind: kind}
	for _, choice := range []struct {
		label string
		kind  catalog.Kind
	}{{"all", ""}, {"workflows", catalog.KindWorkflow}, {"skills", catalog.KindSkill}, {"agents", catalog.KindAgent}, {"tools", catalog.KindTool}} {
		view.Tabs = append(view.Tabs, tab{choice.label, link("/catalog", "kind", string(choice.kind), "q", view.Query), choice.kind == kind})
	}
	shown := &page{template: "catalog", Title: "Catalog", Section: "catalog", Body: view}
	if err := c.find(r, p, view); err != nil {
		shown.Problem = c.public(r, err)
	}
	return shown, nil
}

func (c *console) find(r *http.Request, p ontology.Principal, view *catalogView) error {
	switch {
	case view.Kind == catalog.KindTool:
		tools, err := c.svc.Tools(r.Context(), p)
		view.Tools = slices.DeleteFunc(tools, func(tool ontology.ToolListing) bool {
			return !strings.Contains(strings.ToLower(tool.Name+" "+tool.Description), strings.ToLower(view.Query))
		})
		return err
	case view.Query != "":
		hits, err := c.svc.Search(r.Context(), p, view.Query, view.Kind, entriesPerPage)
		for _, hit := range hits {
			view.Entries = append(view.Entries, hit.Entry)
		}
		return err
	}
	found, err := c.svc.List(r.Context(), p, view.Kind, r.Form.Get("cursor"), entriesPerPage)
	if view.Entries = found.Items; found.Next != "" {
		view.More = link("/catalog", "kind", string(view.Kind), "cursor", found.Next)
	}
	return err
}

type entryView struct {
	*catalog.Detail
	Graph graphView
	// Form is nil for a caller who may not start the entry.
	Form *startForm
}

func (c *console) entryPage(r *http.Request, p ontology.Principal) (*page, *entryView, error) {
	detail, err := c.svc.Show(r.Context(), p, r.PathValue("kind")+":"+r.PathValue("name"))
	if err != nil {
		return nil, nil, err
	}
	steps := make([]*stepView, len(detail.Steps))
	for i, step := range detail.Steps {
		steps[i] = &stepView{StepOutline: step.StepOutline}
	}
	view := &entryView{Detail: detail, Graph: newGraph(steps)}
	if p.Has(ontology.ScopeRun) && c.svc.Policy.MayRun(p, detail.Name) {
		view.Form = newStartForm(detail)
	}
	return &page{template: "entry", Title: detail.Name, Section: "catalog", Body: view}, view, nil
}

func (c *console) entry(r *http.Request, p ontology.Principal) (*page, error) {
	shown, _, err := c.entryPage(r, p)
	return shown, err
}

// start shows the form again, as it was filled in, if the run is refused.
func (c *console) start(r *http.Request, p ontology.Principal) (*page, error) {
	shown, view, err := c.entryPage(r, p)
	if err != nil {
		return nil, err
	}
	form := cmp.Or(view.Form, newStartForm(view.Detail))
	form.fill(r)
	run, err := c.svc.Start(r.Context(), p, form.request(view.Entry))
	if err != nil {
		shown.Problem = c.public(r, err)
		return shown, nil
	}
	return redirect(runPath(run)), nil
}
