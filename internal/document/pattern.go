package document

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// backtrackLimit bounds one match of a pattern that needs backtracking. Past it, the text does not match.
const backtrackLimit = 2 * time.Second

// compilePattern prefers Go's engine, which takes linear time. JSON Schema's patterns are
// ECMAScript's, though, and those of common libraries use look-ahead, which that engine lacks.
func compilePattern(source string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(source); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = backtrackLimit
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(text string) bool {
	matched, err := b.Regexp.MatchString(text)
	return matched && err == nil
}
