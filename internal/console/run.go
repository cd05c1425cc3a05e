package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	maxOutputShown   = 64 << 10
	maxRequestsShown = 5
)

type runView struct {
	*ontology.Envelope
	Open, Steered bool
	Temporal      string
	// Result is the run's output.
	Result   excerpt
	Requests []requestView
	// MoreRequests links to the rest of the run's requests.
	MoreRequests string
	Graph        graphView
	Timeline     []*stepView
	Selected     *stepDetail
}

// stepView is a step as the graph and the timeline show it.
type stepView struct {
	ontology.StepOutline
	Status       ontology.Status
	Code, Notice ontology.Code
	Href, Took   string
	Bar          bar
	// Selected marks the step whose detail is shown, and Related those next to it in the graph.
	Selected, Related bool
}

func (s *stepView) ran() bool { return !s.StartedAt.IsZero() && s.Status != ontology.Skipped }

// stepDetail is what one step did.
type stepDetail struct {
	*stepView
	Run    ontology.RunID
	Closed bool
	Output excerpt
	Usage  ontology.Usage
	// Failure is set unless the run's own, shown above, is the same.
	Failure *ontology.Failure
	// Erased says that Events come from the content-free record.
	Erased         bool
	Events         []event
	Earlier, Later string
}

func (c *console) run(r *http.Request, p ontology.Principal) (*page, error) {
	ctx := r.Context()
	run, err := ontology.ParseRunID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	envelope, err := c.svc.Status(ctx, p, run)
	if ontology.CodeOf(err) == ontology.CodeDenied {
		// A notice links here, also for an approver who may decide a request but not read its run.
		if open, _ := c.svc.Approvals(ctx, p, run, "", 1); len(open.Items) > 0 {
			return redirect(link("/approvals", "run", string(run))), nil
		}
	}
	if err != nil {
		return nil, err
	}
	view := runView{Envelope: envelope, Open: !envelope.Status.Settled(), Steered: r.Form.Has("steered")}
	if view.Result, err = c.output(ctx, p, run, "", envelope.Status); err != nil {
		return nil, err
	}
	if view.Open {
		if view.Requests, view.MoreRequests, err = c.requests(ctx, p, run, "", maxRequestsShown, runPath(run)); err != nil {
			return nil, err
		}
	}
	outline, err := c.svc.Outline(ctx, p, run)
	if err != nil {
		return nil, err
	}
	view.Temporal, view.Timeline = c.temporalLink(p, outline.WorkflowID), stepViews(envelope, outline)
	if selected := choose(view.Timeline, r.Form.Get("step")); selected != nil {
		from, _ := strconv.Atoi(r.Form.Get("from")) // anything else is the start
		if view.Selected, err = c.stepDetail(ctx, p, envelope, selected, from); err != nil {
			return nil, err
		}
	}
	view.Graph = newGraph(view.Timeline)
	title := envelope.Resolution.Name + " · " + string(envelope.Status)
	return &page{template: "run", Title: title, Section: "runs", Live: view.Open, Body: view}, nil
}

func (c *console) temporalLink(p ontology.Principal, workflowID string) string {
	if c.TemporalUI == "" || c.Embedded && !p.Has(ontology.ScopeAdmin) {
		return ""
	}
	return strings.TrimSuffix(c.TemporalUI, "/") + "/namespaces/" + url.PathEscape(c.Namespace) + "/workflows/" + url.PathEscape(workflowID)
}

func stepViews(envelope *ontology.Envelope, outline ontology.RunOutline) []*stepView {
	states := make(map[string]ontology.StepState, len(envelope.Steps))
	for _, state := range envelope.Steps {
		states[state.ID] = state
	}
	var work []period
	steps := make([]*stepView, len(outline.Steps))
	for i, step := range outline.Steps {
		state := states[step.ID]
		steps[i] = &stepView{
			StepOutline: step, Status: state.Status, Code: state.Error, Notice: state.Notice,
			Href: link(runPath(envelope.RunID), "step", step.ID) + "#step",
		}
		if steps[i].ran() && step.Kind != ontology.KindGate && state.Status != ontology.Waiting {
			work = append(work, period{step.StartedAt, until(step.EndedAt)})
		}
	}
	times := newAxis(period{envelope.StartedAt, until(envelope.EndedAt)}, work)
	for _, step := range steps {
		if step.ran() {
			step.Took, step.Bar = elapsed(step.StartedAt, step.EndedAt), times.bar(period{step.StartedAt, until(step.EndedAt)})
		}
	}
	return steps
}

// choose selects the step with an id or, failing that, the one that most needs a look.
func choose(steps []*stepView, id string) *stepView {
	if len(steps) == 0 {
		return nil
	}
	at := slices.IndexFunc(steps, func(s *stepView) bool { return s.ID == id })
	for _, status := range []ontology.Status{ontology.Waiting, ontology.Failed, ontology.Rejected, ontology.Running, ontology.Cancelled} {
		if at < 0 {
			at = slices.IndexFunc(steps, func(s *stepView) bool { return s.Status == status })
		}
	}
	chosen := steps[max(at, 0)]
	chosen.Selected = true
	for _, step := range steps {
		step.Related = slices.Contains(chosen.DependsOn, step.ID) || slices.Contains(step.DependsOn, chosen.ID)
	}
	return chosen
}

// output is that of a completed step or, for "", run.
func (c *console) output(ctx context.Context, p ontology.Principal, run ontology.RunID, step string, status ontology.Status) (excerpt, error) {
	if status != ontology.Completed {
		return excerpt{}, nil
	}
	output, err := c.svc.Output(ctx, p, run, step)
	if err != nil {
		return excerpt{}, unlessErased(err)
	}
	return newExcerpt(ontology.Text(output.Output), maxOutputShown, link("/api"+runPath(run)+"/output", "step", step)), nil
}

func unlessErased(err error) error {
	if ontology.CodeOf(err) == ontology.CodeErased {
		return nil
	}
	return err
}

func (c *console) stepDetail(ctx context.Context, p ontology.Principal, envelope *ontology.Envelope, step *stepView, from int) (*stepDetail, error) {
	run := envelope.RunID
	detail := &stepDetail{stepView: step, Run: run, Closed: envelope.Status.Settled()}
	transcript, err := c.svc.Transcript(ctx, p, run, step.ID)
	events := eventsOfTranscript(transcript)
	if detail.Erased = ontology.CodeOf(err) == ontology.CodeErased; detail.Erased {
		var calls []ontology.CallRecord
		calls, err = c.svc.Calls(ctx, p, run, step.ID)
		events = eventsOfCalls(calls)
	}
	if err != nil {
		return nil, err
	}
	detail.show(events, from)
	if step.Code != "" && (envelope.Error == nil || ontology.StepOf(envelope.Error.Step) != step.ID) {
		detail.Failure, err = c.svc.StepFailure(ctx, p, run, step.ID)
		return detail, unlessErased(err)
	}
	detail.Output, err = c.output(ctx, p, run, step.ID, step.Status)
	return detail, err
}
