package model

import (
	"fmt"
	"slices"
	"strings"
)

// Tokens are estimated from bytes, at a density that each reply's usage corrects.
const (
	defaultDensity = 0.3
	// minDensity also keeps a server that silently drops messages from teaching us that there is room.
	minDensity = 0.15
	maxDensity = 4.0
	// imageWeight is the bytes of text that cost as many tokens as a typical image.
	imageWeight = 4000

	// minKept is the least that is kept of a result which the model has not yet seen.
	minKept       = 400
	removedResult = "[This result was removed to fit the context window.%s]"
	shortenedNote = "\n[%d bytes were cut here to fit the context window.%s]\n"
)

func (c *Conversation) tokens(weight int) int { return int(float64(weight)*c.density) + 1 }

// calibrate records that a request of this weight held so many tokens.
func (c *Conversation) calibrate(weight, tokens int) {
	c.density = min(max(float64(tokens)/float64(max(weight, 1)), minDensity), maxDensity)
}

// fit shrinks the messages, as far as it can, until they and fixed more bytes
// hold at most budget tokens. It returns the weight of both. No message is
// removed, so every call keeps its result.
func (c *Conversation) fit(fixed, budget int) int {
	weight := fixed + c.encode(c.style)
	limit := int(float64(budget) / c.density)
	if weight <= limit {
		return weight
	}
	change := func(e *entry, edit func()) {
		weight -= e.weight
		edit()
		e.encode(c.style)
		weight += e.weight
	}

	// The last turn and its results are what the model is working on.
	last := len(c.entries) - 1
	for last > 0 && len(c.entries[last].Calls) == 0 {
		last--
	}
	// Free more than is needed, so that the prefix then holds still for several turns.
	for i := 0; i < last && weight > limit*3/4; i++ {
		switch e := &c.entries[i]; {
		case e.Role == RoleTool && (len(e.Content) > len(removedResult)+len(e.Recall) || len(e.Images) > 0):
			change(e, func() { e.Content, e.Images = fmt.Sprintf(removedResult, e.Recall), nil })
		case e.Reasoning != "":
			change(e, func() { e.Reasoning = "" })
		}
	}
	if weight <= limit {
		return weight
	}

	// The newest results share what is left; a small one passes on what it does not need.
	var newest []*entry
	room := limit - weight
	for i := max(last, 0); i < len(c.entries); i++ {
		if e := &c.entries[i]; e.Role == RoleTool {
			newest, room = append(newest, e), room+e.weight
		}
	}
	slices.SortStableFunc(newest, func(a, b *entry) int { return a.weight - b.weight })
	for i, e := range newest {
		if share := room / (len(newest) - i); e.weight > share {
			slack := 2 * (len(shortenedNote) + len(e.Recall))
			keep := max(int(float64(len(e.Content))*float64(share)/float64(e.weight))-slack, minKept)
			if len(e.Content) > keep+slack {
				change(e, func() { e.Content = shorten(e.Content, keep, e.Recall) })
			}
		}
		room -= e.weight
	}
	return weight
}

// shorten keeps about keep bytes of text. The end stays too, because it may say how to read on.
func shorten(text string, keep int, recall string) string {
	tail := min(keep/2, minKept)
	return strings.ToValidUTF8(text[:keep-tail]+fmt.Sprintf(shortenedNote, len(text)-keep, recall)+text[len(text)-tail:], "")
}
