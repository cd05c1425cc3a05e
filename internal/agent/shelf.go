package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/kljensen/snowball/english"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// An agent with more than maxShown tools is shown that many, and up to as many again that it finds.
	maxShown = 20
	// maxClosed takes the place of maxShown as the threshold for a list that the caller wrote out. It is OpenAI's limit.
	maxClosed = 128
	// maxFound bounds the answer to one search.
	maxFound = 8
	// maxQuery bounds the bytes that are read from either end of a text when ranking.
	maxQuery = 4000
	// nameWeight is how much more a word counts in a tool's name than in its description.
	nameWeight = 3
)

const findToolsName = "find_tools"

// stock offers the tools that suit the task best, and a tool with which to find the others.
func (b *toolbox) stock(task *Task) {
	if len(task.Tools) <= maxShown || task.Closed && len(task.Tools) <= maxClosed {
		b.offer(task.Tools)
		return
	}
	ranked, _ := Rank(task.Tools, ends(task.Instructions)+" "+ends(task.Prompt))
	b.offer(task.Required)
	for _, tool := range ranked {
		if len(b.offered) < maxShown {
			b.offer([]*tools.Tool{tool})
		}
	}
	b.add(Builtin{
		Tool: model.Tool{
			Name:        findToolsName,
			Description: fmt.Sprintf("Search all %d tools that you may call, of which you see only some. Those that it finds become available.", len(task.Tools)),
			Schema: json.RawMessage(`{"type":"object","required":["query"],"properties":{` +
				`"query":{"type":"string","description":"a few words that say what the tool should do"}}}`),
		},
		Run: func(arguments json.RawMessage) (string, error) { return findTools(task.Tools, arguments) },
	})
}

func findTools(permitted []*tools.Tool, arguments json.RawMessage) (string, error) {
	var asked struct {
		Query string `json:"query"`
	}
	if err := json.Unmarshal(arguments, &asked); err != nil || asked.Query == "" {
		return "", errors.New("give query, as text")
	}
	ranked, matches := Rank(permitted, asked.Query)
	if matches == 0 {
		return "No tool matches. Try other words.", nil
	}
	return Describe(ranked[:min(matches, maxFound)]), nil
}

// load offers the tools that a search listed, in place of those found longest ago. It
// reads the journalled result, so that a replay offers the same.
func (b *toolbox) load(listing string) {
	for line := range strings.Lines(listing) {
		name, _, _ := strings.Cut(line, ":")
		if tool := b.tools[name]; tool != nil && !b.offers(name) {
			b.offer([]*tools.Tool{tool})
			b.found = append(b.found, name)
		}
	}
	stale := b.found[:max(len(b.found)-maxShown, 0)]
	b.offered = slices.DeleteFunc(slices.Clone(b.offered), func(tool model.Tool) bool { return slices.Contains(stale, tool.Name) })
	b.found = b.found[len(stale):]
}

// Describe lists tools, one a line, by the names that a model calls them by.
func Describe(listed []*tools.Tool) string {
	lines := make([]string, len(listed))
	for i, tool := range listed {
		description, _ := ontology.Clip(strings.Join(strings.Fields(tool.Description), " "), 160)
		lines[i] = model.FunctionName(tool.Qualified()) + ": " + description
	}
	return strings.Join(lines, "\n")
}

// Rank orders tools by the words that they share with a text, rare words counting most, and says how many share any.
func Rank(candidates []*tools.Tool, text string) (ranked []*tools.Tool, matches int) {
	wanted := map[string]bool{}
	for word := range strings.SplitSeq(ontology.Slug(splitHumps(ends(text))), "_") {
		wanted[english.Stem(word, true)] = true
	}
	shared, spread := make([][]term, len(candidates)), map[string]int{}
	for i, tool := range candidates {
		for _, t := range termsOf(tool) {
			if wanted[t.stem] {
				shared[i] = append(shared[i], t)
				spread[t.stem]++
			}
		}
	}
	scores := make(map[*tools.Tool]float64, len(candidates))
	for i, terms := range shared {
		for _, t := range terms {
			scores[candidates[i]] += t.weight * math.Log(1+float64(len(candidates))/float64(spread[t.stem]))
		}
	}
	ranked = slices.Clone(candidates)
	slices.SortStableFunc(ranked, func(a, b *tools.Tool) int { return cmp.Compare(scores[b], scores[a]) })
	return ranked, len(scores)
}

type term struct {
	stem   string
	weight float64
}

// indexed holds the terms of tools by digest, since each item of a for_each ranks the same ones.
var indexed = sync.OnceValue(func() *lru.Cache[string, []term] {
	cache, _ := lru.New[string, []term](8192) // fails only for a size below 1
	return cache
})

func termsOf(tool *tools.Tool) []term {
	key := tool.Qualified() + tool.Digest
	terms, known := indexed().Get(key)
	if known {
		return terms
	}
	add := func(text string, weight float64) {
		for _, word := range graph.Words(text) {
			if stem := english.Stem(word, true); !slices.ContainsFunc(terms, func(t term) bool { return t.stem == stem }) {
				terms = append(terms, term{stem, weight})
			}
		}
	}
	add(splitHumps(tool.Name), nameWeight)
	add(tool.Server+" "+splitHumps(ends(tool.Description)), 1)
	indexed().Add(key, terms)
	return terms
}

var hump = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([a-z])([A-Z])`) })

// splitHumps makes words of a camelCase name.
func splitHumps(text string) string { return hump().ReplaceAllString(text, "$1 $2") }

// ends keeps the start and the end of a long text, where a prompt has its tasks.
func ends(text string) string {
	if len(text) <= 2*maxQuery {
		return text
	}
	return text[:maxQuery] + " " + text[len(text)-maxQuery:]
}
