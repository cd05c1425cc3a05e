package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

type runsView struct {
	Filter ontology.RunFilter
	Tabs   []tab
	Runs   []ontology.RunListing
	// Newest and Older link to other pages of the list.
	Newest, Older string
}

func (c *console) runs(r *http.Request, p ontology.Principal) (*page, error) {
	filter := ontology.RunFilter{
		Status: ontology.Status(r.Form.Get("status")), Workflow: strings.TrimSpace(r.Form.Get("workflow")), Cursor: r.Form.Get("cursor"),
	}
	if run, err := ontology.ParseRunID(filter.Workflow); err == nil {
		return redirect(runPath(run)), nil
	}
	found, err := c.svc.Runs(r.Context(), p, filter)
	if ontology.CodeOf(err) == ontology.CodeDenied && p.Has(ontology.ScopeApprove) {
		return redirect("/approvals"), nil
	} else if err != nil {
		return nil, err
	}
	list := func(status ontology.Status, cursor string) string {
		return link("/", "status", string(status), "workflow", filter.Workflow, "cursor", cursor)
	}
	view := runsView{Filter: filter, Runs: found.Items}
	for _, status := range []ontology.Status{"", ontology.Running, ontology.Waiting, ontology.Failed, ontology.Completed, ontology.Cancelled} {
		view.Tabs = append(view.Tabs, tab{cmp.Or(string(status), "all"), list(status, ""), status == filter.Status})
	}
	if filter.Cursor != "" {
		view.Newest = list(filter.Status, "")
	}
	if found.Next != "" {
		view.Older = list(filter.Status, found.Next)
	}
	return &page{template: "runs", Title: "Runs", Section: "runs", Live: filter.Cursor == "", Body: view}, nil
}

func (c *console) cancel(r *http.Request, p ontology.Principal) (*page, error) {
	run, err := ontology.ParseRunID(r.PathValue("id"))
	if err == nil {
		_, err = c.svc.Cancel(r.Context(), p, run)
	}
	return redirect(runPath(run)), err
}

func (c *console) steer(r *http.Request, p ontology.Principal) (*page, error) {
	run, err := ontology.ParseRunID(r.PathValue("id"))
	if err == nil {
		err = c.svc.Steer(r.Context(), p, run, typedText(r, "text"))
	}
	return redirect(link(runPath(run), "steered", "1")), err
}

// repeatView asks before a retry that would make writes again.
type repeatView struct {
	Run          ontology.RunID
	From, Writes string
}

func (c *console) retry(r *http.Request, p ontology.Principal) (*page, error) {
	run, err := ontology.ParseRunID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	request := ontology.RetryRequest{From: r.PostForm.Get("from"), RepeatWrites: r.PostForm.Has("repeat_writes")}
	next, err := c.svc.Retry(r.Context(), p, run, request)
	if ontology.CodeOf(err) == ontology.CodeRepeatsWrites {
		return &page{template: "repeat", Title: "Repeat these writes?", Section: "runs", Body: repeatView{run, request.From, err.Error()}}, nil
	}
	return redirect(runPath(next)), err
}
