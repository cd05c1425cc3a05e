package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/rig"
	o "github.com/tidemark-run/tidemark/ontology"
)

// markup would add an element of the class "planted" to a page that did not escape it.
func markup(where string) string {
	return `</pre></textarea>'><img class=planted src=x alt=` + where + `>`
}

func TestABrowserStartsWatchesAndApprovesARun(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	b := h.browser()
	h.define(fmt.Sprintf(`
name: console-refund
description: "Refund a parcel %s"
inputs: {amount: {type: integer, minimum: 1}}
steps:
  - {id: signoff, kind: gate, task: "Refund {{ inputs.amount }}? %s"}
  - {id: pay, task: %s, tools: [rig/*], depends_on: [signoff]}`, markup("description"), markup("gate"), rig.Token(
		rig.Calling(markup("name"), `{}`),
		rig.Calling("echo", `{"said": "`+markup("result")+`"}`),
		rig.Calling("charge", `{"order": "console-order `+markup("argument")+`", "amount": 9007199254740993}`),
		rig.Turn{Text: markup("answer")})))
	showsAsText := func(selector, where string) {
		b.shows(selector, markup(where))
		assert.Zero(t, evaluate[int](b, `document.querySelectorAll(".planted").length`), where)
	}

	b.follow(`.top a[href="/catalog"]`)
	b.fill(`[name=q]`, "refund parcel")
	b.follow(`[role=search] button`)
	showsAsText(".description", "description")
	b.follow(`a[href$="/console-refund"]`)
	b.fill(`[name="input.amount"]`, "0")
	b.fill(`[name=task]`, markup("task"))
	b.do(chromedp.Click(chromedp.CSS(`[name=capture]`)))
	b.follow(`#start button`)
	b.shows(".problem", "amount")
	showsAsText("[name=task]", "task")
	b.do(chromedp.SetValue(chromedp.CSS(`[name="input.amount"]`), "12"))
	b.follow(`#start button`)

	// From here on, the page changes without being loaded again.
	b.shows("#run-status", "waiting")
	b.shows(".request", "Refund 12?")
	showsAsText(".request", "gate")
	run := o.RunID(evaluate[string](b, `location.pathname.split("/").pop()`))
	b.fill(`.request [name=reason]`, "meant for the gate"+kb.Enter)
	h.ok("approve", h.wait(run).ApprovalRequest.ApprovalID)
	showsAsText(".request:not([inert]) .arguments", "argument")
	b.shows(".request:not([inert]) .arguments", "9007199254740993")
	assert.Equal(t, []string{"meant for the gate", ""}, evaluate[[]string](b, `[...document.querySelectorAll("[name=reason]")].map(e => e.value)`))
	for _, where := range []string{"task", "name", "result"} {
		showsAsText("#step", where)
	}
	require.Empty(t, h.calls("charge", "console-order"))

	b.follow(`.request:not([inert]) [value=approved]`)
	b.shows("#run-status", "completed")
	showsAsText("#output", "answer")
	assert.Len(t, h.calls("charge", "console-order"), 1)

	b.do(chromedp.EmulateViewport(360, 640))
	for _, path := range []string{"/", "/approvals", "/catalog", "/runs/" + string(run) + "?step=pay"} {
		b.do(chromedp.Navigate(h.engine().API + path))
		assert.LessOrEqual(t, evaluate[int](b, `document.documentElement.scrollWidth`), 360, "%s fits a phone", path)
	}
}

func requestPath(envelope *o.Envelope) string {
	return "/approvals/" + url.PathEscape(envelope.ApprovalRequest.ApprovalID)
}

func TestTheConsoleDecidesRetriesAndCancelsWithoutJavaScript(t *testing.T) {
	t.Parallel()
	h := newHome(t, "")
	v := h.visitor()
	waiting := h.run(`
name: console-batch
steps:
  - {id: pay, tool: rig/charge, for_each: "lists.range(25)", args: {order: "console-item-{{ item }}."}, on_failure: continue}
  - {id: signoff, kind: gate, task: "Done?", depends_on: [pay]}`)
	run := "/runs/" + string(waiting.RunID)
	assert.NotContains(t, v.get(run), `value="approved"`, "what a list leaves out cannot be approved from it")
	assert.Contains(t, v.get(requestPath(waiting)), "console-item-24.")

	v.post(requestPath(waiting), "decision=approved&except=3&except=17")
	gate := h.wait(waiting.RunID)
	assert.Len(t, h.calls("charge", "console-item-"), 23)
	assert.Empty(t, h.calls("charge", "console-item-17."))
	assert.Equal(t, http.StatusConflict, v.ask(http.MethodPost, requestPath(waiting), "decision=rejected").StatusCode)

	v.post(requestPath(gate), "decision=rejected&reason=not+today")
	require.Equal(t, o.Failed, h.wait(waiting.RunID).Status)
	assert.Contains(t, v.get(run), "not today")
	assert.Contains(t, v.get(run+"?step=pay"), "pay[24]")
	assert.Contains(t, v.get("/?status=failed&workflow=console-batch"), run)
	assert.NotContains(t, v.get("/?status=completed&workflow=console-batch"), run)

	assert.Contains(t, v.post(run+"/retry", "from=pay").html, "rig/charge in step pay (23)")
	retried := v.post(run+"/retry", "from=pay&repeat_writes=yes").Request.URL.Path
	require.NotEqual(t, run, retried)
	v.post(retried+"/steer", "text=gently")
	assert.Contains(t, v.post(retried+"/cancel", "").html, `status cancelled`)

	h.ok("forget", string(waiting.RunID))
	erased := v.get(run + "?step=pay")
	assert.Contains(t, erased, "rig/charge", "the record outlives the content")
	assert.NotContains(t, erased, "console-item-")
}

func TestTheConsoleKeepsToRightsAndToItsOwnSite(t *testing.T) {
	t.Parallel()
	h := newHome(t, `acl: [{who: "token:auditor", read: "*"}, {who: "token:approver", decide: "*"}]`)
	as := func(name, scopes string) *visitor {
		return h.with("TIDEMARK_TOKEN=" + strings.TrimSpace(h.ok("token", "add", name, "--scopes", scopes))).visitor()
	}
	admin, auditor, outsider := h.visitor(), as("auditor", "read"), as("outsider", "run")
	waiting := h.run(`{name: private, steps: [{id: pay, tool: rig/charge, args: {order: private-order}}]}`)
	run, request := "/runs/"+string(waiting.RunID), requestPath(waiting)

	assert.Contains(t, admin.get(run), "/temporal/namespaces/default/workflows/")
	read := auditor.get(run)
	assert.Contains(t, read, "private-order")
	assert.NotContains(t, read, `value="approved"`)
	assert.NotContains(t, read, "/temporal/")
	assert.NotContains(t, outsider.get("/")+outsider.get("/approvals")+outsider.get("/catalog"), "private")
	for _, path := range []string{run, request, "/catalog/workflow/private"} {
		page := outsider.ask(http.MethodGet, path, "")
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, page.StatusCode, path)
		assert.NotContains(t, page.html, "private-order")
	}
	for _, path := range []string{request, run + "/cancel", "/catalog/workflow/private"} {
		assert.Equal(t, http.StatusForbidden, auditor.ask(http.MethodPost, path, "decision=approved").StatusCode, path)
		assert.Equal(t, http.StatusForbidden, admin.ask(http.MethodPost, path, "decision=approved", "Origin", h.rigURL).StatusCode, path)
		assert.Equal(t, http.StatusForbidden, admin.ask(http.MethodPost, path, "decision=approved", "Sec-Fetch-Site", "same-site").StatusCode, path)
	}
	assert.Equal(t, o.Waiting, h.status(waiting.RunID).Status)
	assert.Len(t, cliJSON[[]o.RunListing](h, "runs"), 1)

	approver := as("approver", "approve")
	for _, path := range []string{"/", run} {
		assert.Contains(t, approver.get(path), `value="approved"`, "%s leads to the inbox", path)
	}

	policy := admin.ask(http.MethodGet, "/", "").Header.Get("Content-Security-Policy")
	assert.Contains(t, policy, "default-src 'none'")
	assert.NotContains(t, policy, "unsafe")
	admin.post("/logout", "")
	assert.Equal(t, http.StatusUnauthorized, admin.ask(http.MethodGet, run, "").StatusCode)
}
