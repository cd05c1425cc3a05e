package graph

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidemark-run/tidemark/ontology"
)

// MaxWords is how many of a text's words a search uses.
const MaxWords = 48

// maxWordBytes is the longest token that Lucene keeps whole.
const maxWordBytes = 255

var stopWords = sync.OnceValue(func() []string {
	return slices.Sorted(strings.FieldsSeq(`a about am an and any are as at be been but by can could d did do does
		for from had has have he her his how i if in into is it its just ll m me my no not of on or our please re s
		she should so some such t than that the their them then there these they this those to us ve was we were
		what when where which who why will with would you your`))
})

// Words returns what a search for the text looks for: its first MaxWords distinct
// words, in lower case, less the commonest English ones. A word holds only
// letters, marks and digits, so it means nothing in any query syntax.
func Words(text string) []string {
	var words []string
	for word := range strings.SplitSeq(ontology.Slug(text), "_") {
		if _, stop := slices.BinarySearch(stopWords(), word); stop || word == "" || len(word) > maxWordBytes || slices.Contains(words, word) {
			continue
		}
		if words = append(words, word); len(words) == MaxWords {
			break
		}
	}
	return words
}
