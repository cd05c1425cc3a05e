package console

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	eventsPerPage = 200
	maxPartShown  = 8 << 10
)

// event is one row of a step's timeline: a prompt, a model's turn or a tool call.
type event struct {
	// Key names the row for as long as the run goes on.
	Key string
	// Place is where inside the step. It is shown above the first of a place's events.
	Place       string
	Kind, Title string
	Code        ontology.Code
	// Note says what a call with no result is doing, or who let it run.
	Note  string
	Usage ontology.Usage
	Parts []part
	Took  string
	Bar   bar

	// when is zero for what takes no time.
	when period
}

// part is one labelled piece of an event's content.
type part struct {
	Label string
	excerpt
}

func (e *event) add(label, text string) {
	if text != "" {
		e.Parts = append(e.Parts, part{label, excerpt{Text: text}})
	}
}

func (e *event) ended(at time.Time, milliseconds int64) {
	took := time.Duration(milliseconds) * time.Millisecond
	e.when, e.Took = period{at.Add(-took), at}, duration(took)
}

// eventsOfTranscript joins each call with its result. It takes each place's entries together and in order.
func eventsOfTranscript(transcript []ontology.TranscriptEntry) (events []event) {
	var place string
	var turns int
	var hasModel bool
	calls := map[string]int{}
	for i, entry := range transcript {
		if entry.Step != place {
			place, turns, hasModel = entry.Step, 0, entry.Role == "system" // a tool step's call is kept as a turn with no prompt
		}
		e := event{Key: place + ":" + strconv.Itoa(i), Place: place, Kind: "prompt", Code: entry.Error}
		switch entry.Role {
		case model.RoleTool:
			if at, ok := calls[place+":"+entry.CallID]; ok {
				call := &events[at]
				call.Code, call.Note = entry.Error, ""
				call.add("Result", entry.Content)
				call.ended(entry.At, entry.DurationMS)
			}
			continue
		case model.RoleAssistant:
			turns++
			e.Kind, e.Title, e.Usage = "turn", "Turn "+strconv.Itoa(turns), entry.Usage
			e.Key = place + ":" + e.Title
			e.add("Reasoning", entry.Reasoning)
			e.add("Reply", entry.Content)
			e.ended(entry.At, entry.DurationMS)
		case model.RoleUser:
			if e.Title = "Task"; turns > 0 {
				e.Title = "Message"
			}
			e.add("", entry.Content)
		default:
			e.Title = "Instructions"
			e.add("", entry.Content)
		}
		if hasModel {
			events = append(events, e)
		}
		for _, asked := range entry.ToolCalls {
			call := event{Key: place + ":" + asked.ID, Place: place, Kind: "call", Title: asked.Name, Note: "no result"}
			call.add("Arguments", asked.Arguments)
			calls[call.Key] = len(events)
			events = append(events, call)
		}
	}
	return events
}

func eventsOfCalls(calls []ontology.CallRecord) []event {
	events := make([]event, len(calls))
	for i, call := range calls {
		e := event{Key: strconv.Itoa(call.Sequence), Place: cmp.Or(call.Place, call.Step), Kind: "call", Title: call.Tool, Code: call.Code}
		if call.Server != "" {
			e.Title = call.Server + "/" + call.Tool
		}
		if call.DecidedBy != "" {
			e.Note = "reviewed"
		}
		e.ended(call.At, call.DurationMS)
		events[i] = e
	}
	return events
}

// show totals a step's events, and lays out the page of them that starts at from.
func (d *stepDetail) show(events []event, from int) {
	for _, e := range events {
		d.Usage = d.Usage.Plus(e.Usage)
	}
	from = min(max(from, 0), len(events))
	to := min(from+eventsPerPage, len(events))
	pageAt := func(from int) string { return link(runPath(d.Run), "step", d.ID, "from", strconv.Itoa(from)) + "#step" }
	if from > 0 {
		d.Earlier = pageAt(max(from-eventsPerPage, 0))
	}
	if to < len(events) {
		d.Later = pageAt(to)
	}
	d.Events = events[from:to]

	times, place := axisOf(d.Events), d.ID
	transcript := link("/api"+runPath(d.Run)+"/transcript", "step", d.ID)
	for i := range d.Events {
		e := &d.Events[i]
		if e.Place == place {
			e.Place = ""
		} else {
			place = e.Place
		}
		if !e.when.end.IsZero() {
			e.Bar = times.bar(e.when)
		}
		e.Title, _ = ontology.Clip(e.Title, 200) // a model may make up any name
		for j, part := range e.Parts {
			e.Parts[j].excerpt = newExcerpt(part.Text, maxPartShown, transcript)
		}
	}
}

func axisOf(events []event) axis {
	var whole period
	var work []period
	for _, e := range events {
		if e.when.end.IsZero() {
			continue
		}
		if work == nil || e.when.start.Before(whole.start) {
			whole.start = e.when.start
		}
		if work = append(work, e.when); e.when.end.After(whole.end) {
			whole.end = e.when.end
		}
	}
	return newAxis(whole, work)
}
