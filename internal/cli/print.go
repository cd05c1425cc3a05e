package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// print gives a command's answer: value under --json, else whatever human writes.
func (a *app) print(value any, human func(out *stream)) error {
	if a.json {
		a.printJSON(value)
	} else {
		human(a.stdout)
	}
	return nil
}

// printf is print for an answer that takes one line to say.
func (a *app) printf(value any, format string, args ...any) error {
	return a.print(value, func(out *stream) { out.printf("%s\n", visible(fmt.Sprintf(format, args...))) })
}

// printList is print for a list: an array, or a table, or the note empty.
func printList[T any](a *app, items []T, empty string, header []string, row func(T) []string) error {
	if items == nil {
		items = []T{}
	}
	return a.print(items, func(out *stream) {
		if len(items) == 0 {
			a.notef("%s", empty)
			return
		}
		rows := make([][]string, len(items))
		for i, item := range items {
			rows[i] = row(item)
		}
		out.table(header, rows)
	})
}

func (a *app) printJSON(value any) { a.stdout.printf("%s\n", indentJSON(ontology.JSON(value))) }

// indentJSON lays out valid JSON. Numbers keep their digits and keys their order.
func indentJSON(value json.RawMessage) string {
	if !json.Valid(value) {
		return visible(string(value))
	}
	return visibleJSON([]byte(document.Indent(string(value))))
}

// notef writes a line of progress or advice to stderr.
func (a *app) notef(format string, args ...any) {
	a.stderr.printf("%s\n", visible(fmt.Sprintf(format, args...)))
}

// command spells a command line for the reader to type, with the --home that they gave.
func (a *app) command(format string, args ...any) string {
	line := "tidemark " + fmt.Sprintf(format, args...)
	if a.homeFlag != "" {
		line += " --home " + shellQuote(a.homeFlag)
	}
	return line
}

// suggest lists commands to try, as pairs of a command line and its purpose.
func suggest(out *stream, pairs ...string) {
	var rows [][]string
	for i := 0; i < len(pairs); i += 2 {
		rows = append(rows, []string{"  " + out.paint(cyan, visible(pairs[i])), out.paint(dim, "# "+pairs[i+1])})
	}
	out.table(nil, rows)
}

// shellQuote makes text one word of a POSIX shell.
func shellQuote(text string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// count spells a number of things: "1 step", "1,200 steps".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// elapsed spells a duration to the precision that a reader cares for.
func elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func milliseconds(n int64) string { return elapsed(time.Duration(n) * time.Millisecond) }

// look gives a status its mark and colour.
func look(status ontology.Status) (string, style) {
	switch status {
	case ontology.Completed:
		return "✓", green
	case ontology.Degraded:
		return "✓", yellow
	case ontology.Failed, ontology.Rejected:
		return "✗", red
	case ontology.Running:
		return "●", cyan
	case ontology.Waiting:
		return "?", yellow
	case ontology.Pending:
		return "·", dim
	}
	return "-", dim
}

func (s *stream) mark(status ontology.Status) string {
	mark, style := look(status)
	return s.paint(style, mark)
}

func (s *stream) status(status ontology.Status) string {
	_, style := look(status)
	return s.paint(style, string(status))
}

// printFaults writes a document's faults, one a line, in the form that editors jump to.
func printFaults(out *stream, faults []ontology.Fault) {
	for _, fault := range faults {
		out.printf("%s\n", visible(fault.String()))
	}
}
