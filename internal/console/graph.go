package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Past these, lines can no longer be followed, and a graph is shown as waves of cells.
const (
	maxDrawnWaves = 12
	maxDrawnWidth = 8
)

// Lengths in the drawing, in pixels.
const (
	nodeWidth, nodeHeight = 156, 48
	waveGap, rowGap       = 44, 14
	// laneHeight is the room of a line that passes through a wave.
	laneHeight = 4
	margin     = 4
	maxLabel   = 18
)

// graphView is a DAG: drawn if it has Nodes, else as Waves.
type graphView struct {
	Width, Height int
	Nodes         []*node
	Edges         []edge
	Waves         [][]*stepView
	// Counts is the legend of Waves.
	Counts map[ontology.Status]int
}

// node is a step's box or, without a step, a lane for the lines that leave one step and pass a wave.
type node struct {
	*stepView
	X, Y   int
	Label  string
	height int
	from   []*node
}

type edge struct {
	Path string
	// Selected marks a line that starts or ends at the selected step.
	Selected bool
}

func newGraph(steps []*stepView) graphView {
	var waves [][]*stepView
	widest := 0
	for _, step := range steps {
		for len(waves) <= step.Wave {
			waves = append(waves, nil)
		}
		waves[step.Wave] = append(waves[step.Wave], step)
		widest = max(widest, len(waves[step.Wave]))
	}
	if len(waves) > maxDrawnWaves || widest > maxDrawnWidth {
		counts := map[ontology.Status]int{}
		for _, step := range steps {
			counts[step.Status]++
		}
		return graphView{Waves: waves, Counts: counts}
	}
	return draw(waves)
}

// draw is a layered layout: a column for each wave, each ordered by where its nodes' lines come from.
func draw(waves [][]*stepView) graphView {
	columns, routes := route(waves)
	view := graphView{Width: len(columns)*(nodeWidth+waveGap) - waveGap + 2*margin}
	for _, column := range columns {
		view.Height = max(view.Height, heightOf(column)+2*margin)
	}
	for i, column := range columns {
		slices.SortStableFunc(column, func(a, b *node) int { return cmp.Compare(a.pull(), b.pull()) })
		y := (view.Height - heightOf(column)) / 2
		for _, n := range column {
			n.X, n.Y = margin+i*(nodeWidth+waveGap), y
			if y += n.height + rowGap; n.stepView != nil {
				view.Nodes = append(view.Nodes, n)
			}
		}
	}
	var highlighted []edge // drawn last, over the lines that share their lanes
	for _, nodes := range routes {
		if nodes[0].Selected || nodes[len(nodes)-1].Selected {
			highlighted = append(highlighted, edge{path(nodes), true})
		} else {
			view.Edges = append(view.Edges, edge{Path: path(nodes)})
		}
	}
	view.Edges = append(view.Edges, highlighted...)
	return view
}

// route makes the columns and, for each dependency, the nodes that its line passes: one in each wave.
func route(waves [][]*stepView) (columns, routes [][]*node) {
	columns = make([][]*node, len(waves))
	trails := map[string][]*node{} // a step's box, then its lanes so far
	for wave, steps := range waves {
		for _, step := range steps {
			box := &node{stepView: step, Label: label(step.ID), height: nodeHeight}
			for _, id := range step.DependsOn {
				trail := trails[id]
				if trail == nil || trail[0].Wave == wave { // unresolved, under on_unresolved: final_wave
					continue
				}
				for next := trail[0].Wave + len(trail); next < wave; next++ {
					lane := &node{height: laneHeight, from: []*node{trail[len(trail)-1]}}
					columns[next], trail = append(columns[next], lane), append(trail, lane)
				}
				trails[id], box.from = trail, append(box.from, trail[len(trail)-1])
				routes = append(routes, append(slices.Clone(trail), box))
			}
			columns[wave], trails[step.ID] = append(columns[wave], box), []*node{box}
		}
	}
	return columns, routes
}

func label(id string) string {
	if runes := []rune(id); len(runes) > maxLabel {
		return string(runes[:maxLabel-1]) + "…"
	}
	return id
}

func heightOf(column []*node) int {
	height := -rowGap
	for _, n := range column {
		height += n.height + rowGap
	}
	return height
}

func (n *node) middle() int { return n.Y + n.height/2 }

// pull is the mean height from which the node's lines come.
func (n *node) pull() int {
	sum := 0
	for _, from := range n.from {
		sum += from.middle()
	}
	return sum / max(len(n.from), 1)
}

func path(nodes []*node) string {
	var d strings.Builder
	fmt.Fprintf(&d, "M%d %d", nodes[0].X+nodeWidth, nodes[0].middle())
	for i, n := range nodes[1:] {
		bend := n.X - waveGap/2
		fmt.Fprintf(&d, "C%d %d %d %d %d %d", bend, nodes[i].middle(), bend, n.middle(), n.X, n.middle())
		if n.stepView == nil {
			fmt.Fprintf(&d, "h%d", nodeWidth)
		}
	}
	return d.String()
}
