package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// minConcealed is the length of the shortest value that is taken for a secret.
// Hiding shorter ones would garble messages.
const minConcealed = 4

var (
	reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`) })
	variable  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })
)

// references resolves ${...} and remembers the values, to keep them out of messages.
type references struct {
	dir    string
	hidden [][2]string // a value and its reference
}

// expand resolves each reference once: a value is never searched for more.
func (r *references) expand(_ []any, text string) (string, error) {
	var problems []string
	expanded := reference().ReplaceAllStringFunc(text, func(ref string) string {
		if ref == "$${" {
			return "${"
		}
		value, err := r.resolve(ref)
		if err != nil {
			problems = append(problems, err.Error())
		} else if len(value) >= minConcealed {
			// Messages quote a value, or its JSON form.
			r.hidden = append(r.hidden, [][2]string{{value, ref}, {escape(value), ref}, {escape(escape(value)), ref}}...)
		}
		return value
	})
	if problems != nil {
		return text, errors.New(strings.Join(problems, "; "))
	}
	return expanded, nil
}

func (r *references) resolve(ref string) (string, error) {
	inner, closed := strings.CutSuffix(ref[len("${"):], "}")
	if path, ok := strings.CutPrefix(inner, "file:"); ok && closed {
		data, err := os.ReadFile(from(r.dir, path))
		if err != nil {
			return "", fmt.Errorf("%s: %w", ref, err)
		}
		return strings.TrimRight(string(data), "\r\n"), nil
	}
	name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(inner, "env:"), ":-")
	if !closed || !variable().MatchString(name) {
		return "", errors.New("a reference is ${VAR}, ${VAR:-default} or ${file:PATH}; write $${ for the text ${")
	}
	value, set := os.LookupEnv(name)
	switch {
	case value == "" && hasFallback:
		return fallback, nil
	case !set:
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

// concealer puts each reference in place of its value. The longest goes first, since one value may start with another.
func (r *references) concealer() *strings.Replacer {
	slices.SortStableFunc(r.hidden, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var pairs []string
	for _, pair := range r.hidden {
		pairs = append(pairs, pair[:]...)
	}
	return strings.NewReplacer(pairs...)
}

func escape(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// blank reports whether YAML text holds only comments.
func blank(data []byte) bool {
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}
