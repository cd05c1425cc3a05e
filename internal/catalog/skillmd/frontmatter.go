package skillmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// fields is a mapping of the front matter. Its keys are in lower case, with _ for -.
type fields map[string]any

// split parts a file into its front matter and its body, whose first line's number it returns.
func (r *reader) split(text string) (front fields, body string, bodyLine int) {
	opened, start, at, number := 0, 0, 0, 0
	for line := range strings.Lines(text) {
		number++
		at += len(line)
		mark := strings.TrimRightFunc(line, unicode.IsSpace)
		switch {
		case opened == 0 && strings.TrimSpace(mark) == "---":
			opened, start = number, at
		case opened == 0 && mark != "":
			return nil, text, 1
		case opened > 0 && (mark == "---" || mark == "..."):
			// Blank lines stand for what precedes the YAML, so that its faults have the file's lines.
			return r.decode(strings.Repeat("\n", opened) + text[start:at-len(line)]), text[at:], number + 1
		}
	}
	if opened > 0 {
		r.refuse(opened, "the front matter has no closing --- line")
	}
	return nil, "", number
}

func (r *reader) decode(source string) fields {
	if strings.TrimSpace(source) == "" {
		return nil
	}
	doc, faults := document.Parse(r.file, []byte(source))
	if len(faults) > 0 {
		var again []ontology.Fault
		if doc, again = document.Parse(r.file, []byte(quoteProse(source))); len(again) > 0 {
			r.faults = append(r.faults, faults...)
			return nil
		}
	}
	var mapping map[string]any
	decoder := json.NewDecoder(bytes.NewReader(doc.JSON()))
	decoder.UseNumber()
	if decoder.Decode(&mapping) != nil {
		r.refuse(1, "the front matter must hold keys and values, such as name and description")
	}
	front := newFields(mapping)
	// Agent Skills allows no further keys at the top, so authors who follow it put them under metadata.
	for key, value := range front.section("metadata") {
		if _, set := front[key]; !set && key != "name" && key != "tools" {
			front[key] = value
		}
	}
	return front
}

var proseValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(name|description|when[-_]to[-_]use|argument-hint|allowed-tools|compatibility|license|title|author):[ \t]+([^|>\s].*(?:\n[ \t]+\S.*)*)$`)
})

// quoteProse quotes the values that people write as prose, as in
// "description: Use when: ...". YAML forbids that, and other clients accept it.
func quoteProse(source string) string {
	return proseValue().ReplaceAllStringFunc(source, func(entry string) string {
		if _, faults := document.Parse("", []byte(entry)); len(faults) == 0 {
			return entry
		}
		key, value, _ := strings.Cut(entry, ":")
		return fmt.Sprintf("%s: %s", key, ontology.JSON(strings.Join(strings.Fields(value), " ")))
	})
}

func newFields(mapping map[string]any) fields {
	front := make(fields, len(mapping))
	for key, value := range mapping {
		normal := strings.ReplaceAll(strings.ToLower(key), "-", "_")
		if _, exact := mapping[normal]; !exact || normal == key {
			front[normal] = value
		}
	}
	return front
}

// section returns the mapping under key, which is empty if the key holds anything else.
func (f fields) section(key string) fields {
	mapping, _ := f[key].(map[string]any)
	return newFields(mapping)
}

// text returns a scalar as written, and a list joined by commas.
func (f fields) text(key string) string { return scalar(f[key]) }

func scalar(value any) string {
	switch value := value.(type) {
	case nil, map[string]any:
		return ""
	case []any:
		parts := make([]string, len(value))
		for i, part := range value {
			parts[i] = scalar(part)
		}
		return strings.Join(parts, ", ")
	default:
		return strings.TrimSpace(fmt.Sprint(value))
	}
}

// list reads a list, or one string with commas.
func (f fields) list(key string) []string { return commaList(f.text(key)) }

// commaList splits text at the commas outside parentheses, and trims each part of spaces and backticks.
func commaList(text string) []string {
	var parts []string
	for _, part := range splitOutside(text, func(c rune) bool { return c == ',' }) {
		if part = strings.Trim(part, "` \t"); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func splitOutside(text string, separates func(rune) bool) []string {
	var parts []string
	depth, start := 0, 0
	for at, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && separates(c):
			parts, start = append(parts, text[start:at]), at+1
		}
	}
	return append(parts, text[start:])
}

// toolNames reads names that spaces may separate too, and writes mcp__server__tool as server/tool.
func toolNames(entries []string) []string {
	var names []string
	for _, entry := range entries {
		for _, name := range splitOutside(entry, func(c rune) bool { return c == ' ' }) {
			if rest, ok := strings.CutPrefix(name, "mcp__"); ok {
				server, tool, found := strings.Cut(rest, "__")
				if !found {
					tool = "*"
				}
				name = server + "/" + tool
			}
			if name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
