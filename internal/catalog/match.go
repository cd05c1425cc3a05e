package catalog

import (
	"slices"
	"strings"

	"github.com/kljensen/snowball/english"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Match says how well a hit fits a query. Unlike a score, it does not rise when nothing better is stored.
type Match string

// A weak match shares a word or so with the query; a strong one is plainly what was asked for.
const (
	MatchWeak   Match = "weak"
	MatchFair   Match = "fair"
	MatchStrong Match = "strong"
)

// explain compares each hit's own name, description and tags with the query.
func explain(hits []Hit, text string) {
	words := graph.Words(text)
	stems := make([]string, len(words))
	for i, word := range words {
		stems[i] = stem(word)
	}
	for i := range hits {
		hit := &hits[i]
		has := strings.Split(ontology.Slug(hit.Name+" "+hit.Description+" "+strings.Join(hit.Tags, " ")), "_")
		for j, word := range words {
			// A stem starts as its word does, which spares stemming most of them.
			if slices.ContainsFunc(has, func(other string) bool { return other != "" && other[0] == word[0] && stem(other) == stems[j] }) {
				hit.Matched = append(hit.Matched, word)
			}
		}
		name := graph.Words(hit.Name)
		named := len(slices.DeleteFunc(slices.Clone(name), func(word string) bool { return !slices.Contains(stems, stem(word)) }))
		hit.Score, hit.Fit = round(hit.Score), round(float64(len(hit.Matched))/float64(max(len(words), 1)))
		hit.Match = hit.grade(named, len(name))
	}
}

// grade takes how many words of the entry's name the query has, and how many there are.
// Vectors alone never make a strong match, because each model has its own scale.
func (h *Hit) grade(named, nameWords int) Match {
	matched, wholeName := len(h.Matched), named > 0 && named == nameWords
	fair := matched >= 2 && (h.Fit >= 0.3 || named > 0) || matched >= 3 || wholeName || named > 0 && h.Fit >= 0.5 || h.Fit == 1
	switch {
	case matched >= 2 && h.Fit > 0.6, matched >= 3 && h.Fit >= 0.4, named >= 2 && 3*named >= 2*nameWords,
		wholeName && h.Fit >= 0.5, fair && h.nearness >= 0.4:
		return MatchStrong
	case fair, h.nearness >= 0.25:
		return MatchFair
	}
	return MatchWeak
}

func stem(word string) string { return english.Stem(word, true) }
