package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/tidemark-run/tidemark/ontology"
)

const frameInterval = 100 * time.Millisecond

// progress shows a run's steps on stderr. Each step that settles gets a line
// that stays; on a terminal, the steps under way are redrawn below those.
type progress struct {
	out  *stream
	live bool

	mu    sync.Mutex
	steps []ontology.StepState
	width int                           // of the longest step id
	told  map[string]ontology.StepState // the last line that stays, by step
	since map[string]time.Time          // when a step was first seen running
	drawn int                           // lines to erase before the next frame
}

func newProgress(out *stream) *progress {
	return &progress{
		out: out, live: out.terminal && os.Getenv("TERM") != "dumb",
		told: map[string]ontology.StepState{}, since: map[string]time.Time{},
	}
}

// animate redraws until the function that it returns is called, which leaves only the lines that stay.
func (p *progress) animate() (stop func()) {
	if !p.live {
		return func() {}
	}
	quit := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		frames := time.NewTicker(frameInterval)
		defer frames.Stop()
		for {
			select {
			case <-quit:
				return
			case <-frames.C:
				p.mu.Lock()
				p.draw(nil, p.underWay())
				p.mu.Unlock()
			}
		}
	})
	return func() {
		close(quit)
		drawing.Wait()
		p.draw(nil, nil)
	}
}

// update takes in the run's latest steps.
func (p *progress) update(steps []ontology.StepState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps, p.width = steps, idWidth(steps)
	var news []string
	for _, step := range steps {
		if step.Status != ontology.Running {
			delete(p.since, step.ID)
		} else if p.since[step.ID].IsZero() {
			p.since[step.ID] = time.Now()
		}
		last := p.told[step.ID]
		heldUp := !p.live && step.Notice != "" && step.Notice != last.Notice
		if heldUp || step.Status.Settled() && step.Status != last.Status {
			p.told[step.ID] = step
			news = append(news, stepLine(p.out, step, p.width))
		}
	}
	if news != nil {
		p.draw(news, p.underWay())
	}
}

// draw erases the last frame, adds the lines that stay, and draws the next frame.
func (p *progress) draw(stay, frame []string) {
	text := ""
	if p.drawn > 0 {
		text = "\r" + ansi.CursorUp(p.drawn) + ansi.EraseScreenBelow
	}
	if lines := slices.Concat(stay, frame); len(lines) > 0 {
		text += strings.Join(lines, "\n") + "\n"
	}
	p.drawn = len(frame)
	p.out.printf("%s", text)
}

// underWay is the frame: as many unsettled steps as fit the screen, pending ones last.
func (p *progress) underWay() []string {
	if !p.live {
		return nil
	}
	var active, pending []ontology.StepState
	for _, step := range p.steps {
		if step.Status == ontology.Pending {
			pending = append(pending, step)
		} else if !step.Status.Settled() {
			active = append(active, step)
		}
	}
	steps := slices.Concat(active, pending)
	columns, rows := p.out.size()
	room := min(len(steps), max(min(rows-3, 15), 1))
	var lines []string
	for _, step := range steps[:room] {
		if since, ok := p.since[step.ID]; ok {
			step.DurationMS = time.Since(since).Truncate(frameInterval).Milliseconds()
		}
		lines = append(lines, stepLine(p.out, step, p.width))
	}
	if room < len(steps) {
		lines = append(lines, p.out.paint(dim, fmt.Sprintf("    and %d more", len(steps)-room)))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, columns-1, "…") // a line that wrapped could not be erased
	}
	return lines
}

func idWidth(steps []ontology.StepState) (width int) {
	for _, step := range steps {
		width = max(width, len(step.ID))
	}
	return min(width, 40)
}

// stepLine is one step as run and status show it.
func stepLine(out *stream, step ontology.StepState, width int) string {
	details := []string{out.status(step.Status)}
	if step.DurationMS > 0 {
		details = append(details, out.paint(dim, milliseconds(step.DurationMS)))
	}
	if step.Error != "" && string(step.Error) != string(step.Status) {
		details = append(details, out.paint(red, string(step.Error)))
	}
	if step.Notice != "" {
		details = append(details, out.paint(yellow, "held up: "+strings.ReplaceAll(string(step.Notice), "_", " ")))
	}
	return fmt.Sprintf("  %s %-*s  %s", out.mark(step.Status), width, oneLine(step.ID), strings.Join(details, "  "))
}
