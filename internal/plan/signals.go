package plan

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// maxRead is how many characters of a goal are classified.
	maxRead = 8000
	// A goal of more than longGoal words is a job. One of up to shortGoal words is chat, unless the catalog says otherwise.
	longGoal  = 40
	shortGoal = 6
	// signalStrength is what each structural signal adds, and what is enough.
	signalStrength = 2
)

// signals is what a goal's text says with no I/O.
type signals struct {
	// words are the goal's, in lower case and without the punctuation around them, sorted and distinct.
	words []string
	count int
	// cut says that only the goal's start was read.
	cut      bool
	strength int
	// smallTalk is a greeting, thanks or the like, and nothing else.
	smallTalk bool
}

func readSignals(goal string) signals {
	text, cut := ontology.Clip(goal, maxRead)
	text = strings.ToLower(strings.TrimSpace(text))
	words := strings.Fields(text)
	s := signals{count: len(words), cut: cut}
	for i, word := range words {
		words[i] = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	slices.Sort(words)
	s.words = slices.Compact(words)
	breaks := strings.Count(text, ". ") + strings.Count(text, "? ") + strings.Count(text, "; ")
	for _, signal := range [...]bool{strings.HasPrefix(text, "/"), s.count > longGoal, breaks >= 2 || strings.Contains(text, " and then ")} {
		if signal {
			s.strength += signalStrength
		}
	}
	s.smallTalk = !cut && s.count <= 2*shortGoal &&
		!slices.ContainsFunc(graph.Words(text), func(word string) bool { return !slices.Contains(pleasantries, word) })
	return s
}

var pleasantries = strings.Fields(`afternoon again all bonjour bye cheers ciao day doing evening everyone fine going good goodbye
	great greetings hallo hello hey hi hiya hola howdy lot many meet morning much nice night ok okay say see sorry sup thank thanks
	today up very welcome well yes yo`)

func (s *signals) has(word string) bool {
	_, found := slices.BinarySearch(s.words, word)
	return found
}

// names reports whether the goal names a server, alone or as server/tool.
func (s *signals) names(server string) bool {
	server = strings.ToLower(server)
	next, _ := slices.BinarySearch(s.words, server+"/")
	return s.has(server) || next < len(s.words) && strings.HasPrefix(s.words[next], server+"/")
}

const defaultClass = "default"

// classes pool the outcomes of like goals. The first with one of its keywords in the goal wins.
var classes = []struct {
	name     string
	keywords []string
}{
	{"extraction", strings.Fields("extract parse classify label tag json csv")},
	{"code", strings.Fields("code function bug debug refactor implement compile script sql python")},
	{"judge", strings.Fields("judge review evaluate assess score grade critique compare verify")},
	{"plan", strings.Fields("plan roadmap schedule strategy decompose outline")},
	{"reasoning", strings.Fields("why prove reason solve calculate analyse analyze explain deduce")},
	{"brainstorm", strings.Fields("brainstorm ideas ideate suggest imagine invent")},
	{"generate", strings.Fields("write draft generate compose create summarise summarize translate")},
	{name: defaultClass},
}

func (s *signals) class() string {
	for _, class := range classes {
		if slices.ContainsFunc(class.keywords, s.has) {
			return class.name
		}
	}
	return defaultClass
}
