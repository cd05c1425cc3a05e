package console

import (
	"fmt"
	"slices"
	"sort"
	"time"
)

// idleShare bounds how long one idle stretch is drawn, as a share of all the work on its timeline.
const idleShare = 0.25

type period struct{ start, end time.Time }

// bar is a place on a timeline, as SVG lengths. The zero bar is not drawn.
type bar struct{ X, Width string }

// axis places times on a timeline. It shortens the stretches without work, or a
// day's wait for an approval would leave no room for the seconds around it.
type axis []tick

type tick struct {
	at time.Time
	// x is the length drawn up to at.
	x float64
}

// newAxis takes work that lies within whole.
func newAxis(whole period, work []period) axis {
	slices.SortFunc(work, func(a, b period) int { return a.start.Compare(b.start) })
	bounds := []time.Time{whole.start} // idle from each even one, and busy from each odd one
	var busy time.Duration
	for _, p := range work {
		if last := bounds[len(bounds)-1]; len(bounds) == 1 || p.start.After(last) {
			bounds, busy = append(bounds, p.start, p.end), busy+p.end.Sub(p.start)
		} else if p.end.After(last) {
			bounds[len(bounds)-1], busy = p.end, busy+p.end.Sub(last)
		}
	}
	a := axis{{whole.start, 0}}
	for i, at := range append(bounds[1:], whole.end) {
		length := float64(max(at.Sub(a[i].at), 0))
		if i%2 == 0 {
			length = min(length, idleShare*float64(max(busy, time.Millisecond)))
		}
		a = append(a, tick{at, a[i].x + length})
	}
	return a
}

// percent is where a time falls, from 0 to 100.
func (a axis) percent(t time.Time) float64 {
	next := sort.Search(len(a), func(i int) bool { return a[i].at.After(t) })
	switch next {
	case 0:
		return 0
	case len(a):
		return 100
	}
	from, to := a[next-1], a[next]
	x := from.x + (to.x-from.x)*float64(t.Sub(from.at))/float64(to.at.Sub(from.at))
	return 100 * x / a[len(a)-1].x
}

func (a axis) bar(p period) bar {
	const least = 1.5 // percent, so that an instant can be seen
	x := min(a.percent(p.start), 100-least)
	return bar{fmt.Sprintf("%.2f%%", x), fmt.Sprintf("%.2f%%", max(a.percent(p.end)-x, least))}
}
