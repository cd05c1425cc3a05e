package console

import (
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// formats return plain strings, never template.HTML, so the templates escape all that they print.
var formats = template.FuncMap{
	"staticVersion": staticVersion,
	"ago":           humanize.Time,
	"instant":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"number":        humanize.Comma,
	"count":         func(n int, noun string) string { return english.Plural(n, noun, "") },
	"duration":      duration,
	"elapsed":       elapsed,
	"words":         func(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") },
	"short":         func(id ontology.RunID) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(string(id), "run:")) },
	"prose":         prose,
	"exact":         exact,
	"join":          strings.Join,
	"entryPath":     entryPath,
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

// until is the end of something that, with a zero end, is still under way.
func until(end time.Time) time.Time {
	if end.IsZero() {
		return time.Now()
	}
	return end
}

func elapsed(start, end time.Time) string { return duration(max(until(end).Sub(start), 0)) }

// prose shows a text's lines, and spells out the characters that would hide or reorder part of it.
func prose(text string) string {
	return ontology.Escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t"+ontology.Joiners)
}

// exact lays out JSON and changes no value: keys keep their order and numbers their digits.
func exact(value json.RawMessage) string {
	return ontology.Escape(document.Indent(string(value)), "\n")
}

// excerpt is the start of some content.
type excerpt struct {
	Text string
	// Whole, when the text was cut, is where all of it can be read.
	Whole string
}

func newExcerpt(text string, limit int, whole string) excerpt {
	text, cut := ontology.Clip(text, limit)
	if !cut {
		whole = ""
	}
	return excerpt{prose(document.Indent(text)), whole}
}

// link is a path with the query parameters that are set, given as name and value.
func link(path string, parameters ...string) string {
	query := url.Values{}
	for i := 0; i < len(parameters); i += 2 {
		if parameters[i+1] != "" {
			query.Set(parameters[i], parameters[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func runPath(run ontology.RunID) string { return "/runs/" + string(run) }

func entryPath(entry catalog.Entry) string {
	return "/catalog/" + string(entry.Kind) + "/" + url.PathEscape(entry.Name)
}

// typedText reads a form's field, in which a browser ends every line with CR LF.
func typedText(r *http.Request, name string) string {
	return strings.ReplaceAll(r.PostForm.Get(name), "\r\n", "\n")
}

// tab is one choice of a filter.
type tab struct {
	Label, Href string
	Current     bool
}
