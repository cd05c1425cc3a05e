package console

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	requestsPerPage = 20
	// A request with more than this can be read, and so decided, only on its own page.
	maxListedBytes = 8 << 10
	maxListedItems = 20
)

// requestView is a request, and the form that answers it.
type requestView struct {
	*ontology.ApprovalRequest
	Href string
	// Back is where a decision leads.
	Back string
	// Large hides the arguments, and with them the form.
	Large     bool
	MayDecide bool
	// Texts repeats the arguments that have several lines, as lines.
	Texts []part
}

func (c *console) requestView(ctx context.Context, p ontology.Principal, request *ontology.ApprovalRequest, back string, listed bool) requestView {
	view := requestView{ApprovalRequest: request, Href: "/approvals/" + url.PathEscape(request.ApprovalID), Back: back}
	size := len(request.Arguments) + len(request.Reason)
	for _, item := range request.Items {
		size += len(item.Arguments)
	}
	if view.Large = listed && (size > maxListedBytes || len(request.Items) > maxListedItems); !view.Large {
		view.Texts = texts(request.Arguments)
	}
	view.MayDecide = request.Status == ontology.VerdictPending && c.svc.MayDecide(ctx, p, request)
	return view
}

func texts(arguments json.RawMessage) (parts []part) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &fields) // a gate has none
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var text string
		if json.Unmarshal(fields[name], &text) == nil && strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
			parts = append(parts, part{ontology.Escape(name, ""), excerpt{Text: prose(text)}})
		}
	}
	return parts
}

// requests returns a page of the open requests of a run or, for "", of all, and a link to the next.
func (c *console) requests(ctx context.Context, p ontology.Principal, run ontology.RunID, cursor string, limit int, back string) (views []requestView, more string, err error) {
	open, err := c.svc.Approvals(ctx, p, run, cursor, limit)
	for i := range open.Items {
		views = append(views, c.requestView(ctx, p, &open.Items[i], back, true))
	}
	if open.Next != "" {
		more = link("/approvals", "run", string(run), "cursor", open.Next)
	}
	return views, more, err
}

type inboxView struct {
	Requests []requestView
	More     string
}

func (c *console) inbox(r *http.Request, p ontology.Principal) (*page, error) {
	run, cursor := r.Form.Get("run"), r.Form.Get("cursor")
	requests, more, err := c.requests(r.Context(), p, ontology.RunID(run), cursor, requestsPerPage, link("/approvals", "run", run))
	return &page{template: "inbox", Title: "Approvals", Section: "approvals", Live: true, Body: inboxView{requests, more}}, err
}

func (c *console) approval(r *http.Request, p ontology.Principal) (*page, error) {
	request, err := c.svc.Approval(r.Context(), p, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return &page{template: "approval", Title: "Request", Section: "approvals", Body: c.requestView(r.Context(), p, request, "/approvals", false)}, nil
}

// decide reads only the fields that go with the button that was pressed.
func (c *console) decide(r *http.Request, p ontology.Principal) (*page, error) {
	decision := ontology.Decision{Verdict: ontology.Verdict(r.PostForm.Get("decision")), Reason: typedText(r, "reason")}
	if decision.Verdict == ontology.VerdictDone {
		decision.Result = typedText(r, "result")
	}
	if decision.Verdict == ontology.VerdictApproved {
		for _, text := range r.PostForm["except"] {
			index, err := strconv.Atoi(text)
			if err != nil {
				return nil, ontology.Failf(ontology.CodeInvalid, "%q is not the number of a call", text)
			}
			decision.Except = append(decision.Except, index)
		}
	}
	_, err := c.svc.Decide(r.Context(), p, r.PathValue("id"), decision)
	return redirect(auth.LocalPath(r.PostForm.Get("back"))), err
}
