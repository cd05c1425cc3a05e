package model

import (
	"container/list"
	"context"
	"math"
	"sync"

	o "github.com/tidemark-run/tidemark/ontology"
)

// class is a priority's place in classes.
type class int

const (
	interactive class = iota
	orchestration
	background
)

var classes = [...]o.Priority{o.PriorityInteractive, o.PriorityOrchestration, o.PriorityBackground}

func classOf(p o.Priority) class { return min(class(p.Rank()), background) }

const (
	// reserveShare is the part of a route's capacity that background work may not use.
	reserveShare = 0.34
	// patience is how often a waiting class lets others go first before it takes a turn.
	patience = 8
)

// gate admits a route's requests: the most urgent class first, and in order of arrival within a class.
type gate struct {
	mu             sync.Mutex
	free           int
	freeBackground int
	queues         [len(classes)]list.List // of chan struct{}, closed on admission
	passed         [len(classes)]int
}

func newGate(capacity int) *gate {
	reserve := min(max(int(math.Round(reserveShare*float64(capacity))), 1), capacity-1)
	return &gate{free: capacity, freeBackground: capacity - reserve}
}

// enter waits for a slot, which the caller gives back with leave. If it has to
// wait, it calls queued with 1 before and with -1 after.
func (g *gate) enter(ctx context.Context, c class, queued func(int64)) error {
	g.mu.Lock()
	if g.open(c) { // leave hands slots on at once, so nobody who could use this one is waiting
		g.count(c, -1)
		g.mu.Unlock()
		return nil
	}
	admitted := make(chan struct{})
	place := g.queues[c].PushBack(admitted)
	g.mu.Unlock()

	queued(1)
	defer queued(-1)
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-admitted:
		g.handOn(c)
	default:
		g.queues[c].Remove(place)
	}
	return ctx.Err()
}

func (g *gate) leave(c class) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handOn(c)
}

func (g *gate) open(c class) bool { return g.free > 0 && (c != background || g.freeBackground > 0) }

func (g *gate) count(c class, freed int) {
	g.free += freed
	if c == background {
		g.freeBackground += freed
	}
}

// handOn frees a slot of class from, and gives it to the next in line.
func (g *gate) handOn(from class) {
	g.count(from, 1)
	next := class(-1)
	for c := range class(len(classes)) {
		if g.queues[c].Len() == 0 || !g.open(c) {
			continue
		}
		if g.passed[c]++; next < 0 || g.passed[c] > max(patience, g.passed[next]) {
			next = c
		}
	}
	if next >= 0 {
		g.passed[next] = 0
		g.count(next, -1)
		close(g.queues[next].Remove(g.queues[next].Front()).(chan struct{}))
	}
}
