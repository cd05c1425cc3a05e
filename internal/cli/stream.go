package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// style is an ANSI text attribute. The terminal's own palette gives the colours.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// stream is stdout or stderr.
type stream struct {
	io.Writer
	terminal, color bool
	// size gives a terminal's columns and rows.
	size func() (int, int)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newStream(file *os.File) *stream {
	s := &stream{Writer: file, terminal: isTerminal(file)}
	s.color = s.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	s.size = func() (int, int) {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}
	return s
}

func (s *stream) printf(format string, args ...any) { fmt.Fprintf(s, format, args...) }

func (s *stream) paint(style style, text string) string {
	if !s.color || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// table writes aligned rows under a header, which may be nil. Cells are written
// as they are: pass text from outside through oneLine. On a terminal, a last
// column headed DESCRIPTION is cut at the screen's edge.
func (s *stream) table(header []string, rows [][]string) {
	cut := s.terminal && len(header) > 0 && header[len(header)-1] == "DESCRIPTION"
	if header != nil {
		titles := make([]string, len(header))
		for i, title := range header {
			titles[i] = s.paint(dim, title)
		}
		rows = append([][]string{titles}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	var out strings.Builder
	columns, _ := s.size()
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			if i < len(row)-1 {
				cell += strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
			} else if cut {
				cell = ansi.Truncate(cell, max(columns-ansi.StringWidth(line), 12), "…")
			}
			line += cell
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	s.printf("%s", out.String())
}

// quote writes text from outside behind a gutter, so that none of its lines can pass for ours.
func (s *stream) quote(indent, text string) {
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(visible(text), "\n"), "\n") {
		out.WriteString(indent + s.paint(dim, "│") + " " + line + "\n")
	}
	s.printf("%s", out.String())
}

// content writes an output: unchanged into a pipe, and made legible on a terminal. It ends with a newline.
func (s *stream) content(text string) {
	if s.terminal && strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)) {
		text = indentJSON([]byte(text))
	} else if s.terminal {
		text = visible(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	s.printf("%s\n", strings.TrimSuffix(text, "\n"))
}
