// Package document reads the YAML and JSON files that people write, keeping
// every number's digits and every value's line, and checks values against JSON Schemas.
package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark-run/tidemark/ontology"
)

// Doc is a parsed file. A path into it is a list of keys (string) and indexes (int).
type Doc struct {
	file string
	root *node
}

type kind uint8

const (
	null kind = iota
	boolean
	number
	text
	list
	mapping
)

// node is one value. Aliases share their anchor's node.
type node struct {
	kind kind
	line int
	// source is a scalar as it was written; literal is the JSON of a boolean or a number.
	source, literal string
	items           []*node
	fields          []field
	// size is about the length of the value with its aliases expanded.
	size int
	// cut says that a comment which looks like more of the text, such as #12, ended it.
	cut bool
}

type field struct {
	key   string
	line  int
	value *node
}

const maxNesting = 100

// MaxFaults bounds the faults that are listed for one document. One more says that there are others.
const MaxFaults = 200

// TooManyFaults is the message of that last one.
var TooManyFaults = fmt.Sprintf("more than %d faults: the rest are not listed", MaxFaults)

// Parse reads one YAML or JSON document of at most ontology.MaxDefinitionBytes,
// aliases expanded. An empty file is null. The Doc is nil when there are faults.
func Parse(file string, data []byte) (*Doc, []ontology.Fault) {
	r := reader{file: file}
	root := r.read(data)
	if r.faults != nil {
		return nil, r.faults
	}
	return &Doc{file: file, root: root}, nil
}

// reader holds what both syntaxes share.
type reader struct {
	file   string
	faults []ontology.Fault
	// stopped is set by a fault after which reading on is pointless.
	stopped bool
}

func (r *reader) read(data []byte) *node {
	if len(data) > ontology.MaxDefinitionBytes {
		return r.stop(0, "the file is larger than the limit of %d MiB", ontology.MaxDefinitionBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		line := 1 + slices.IndexFunc(bytes.Split(data, []byte("\n")), func(l []byte) bool { return !utf8.Valid(l) })
		return r.stop(line, "the text is not UTF-8: save the file as UTF-8")
	}
	if json.Valid(data) || strings.EqualFold(filepath.Ext(r.file), ".json") {
		return r.readJSON(data)
	}
	return r.readYAML(data)
}

func (r *reader) fault(line int, format string, args ...any) {
	if r.stopped || len(r.faults) > MaxFaults {
		return
	}
	message := TooManyFaults
	if len(r.faults) < MaxFaults {
		message = fmt.Sprintf(format, args...)
	}
	r.faults = append(r.faults, ontology.Fault{File: r.file, Line: line, Message: message})
}

func (r *reader) stop(line int, format string, args ...any) *node {
	r.fault(line, format, args...)
	r.stopped = true
	return &node{}
}

func (r *reader) tooDeep(line int) *node {
	return r.stop(line, "values are nested deeper than the limit of %d levels", maxNesting)
}

// distinct reports the keys that appear twice, and returns the line of each key.
func (r *reader) distinct(fields []field) map[string]int {
	lines := make(map[string]int, len(fields))
	for _, f := range fields {
		if first, twice := lines[f.key]; twice {
			r.fault(f.line, "key %q appears twice (first on line %d)", f.key, first)
		}
		lines[f.key] = f.line
	}
	return lines
}

// JSON returns the document as compact JSON, with its keys in the order written.
func (d *Doc) JSON() json.RawMessage { return d.root.appendJSON(nil) }

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case boolean, number:
		return append(out, n.literal...)
	case text:
		return append(out, ontology.JSON(n.source)...)
	case list:
		out = append(out, '[')
		for i, item := range n.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	case mapping:
		out = append(out, '{')
		for i, f := range n.fields {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(append(out, ontology.JSON(f.key)...), ':')
			out = f.value.appendJSON(out)
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

// MapStrings replaces each string value, once, with what rewrite returns for
// it. An error becomes a fault on the value's line. The path is valid only during the call.
func (d *Doc) MapStrings(rewrite func(path []any, s string) (string, error)) []ontology.Fault {
	var faults []ontology.Fault
	seen := map[*node]bool{}
	var visit func(n *node, path []any)
	visit = func(n *node, path []any) {
		if seen[n] {
			return
		}
		seen[n] = true
		if n.kind == text {
			if rewritten, err := rewrite(path, n.source); err != nil {
				faults = append(faults, d.Faultf(path, "%v", err))
			} else {
				n.source = rewritten
			}
		}
		for i, item := range n.items {
			visit(item, append(path, i))
		}
		for _, f := range n.fields {
			visit(f.value, append(path, f.key))
		}
	}
	visit(d.root, nil)
	return faults
}

// Faultf makes a fault on the line of path, or of as much of path as exists.
// On a nil Doc the fault has no place.
func (d *Doc) Faultf(path []any, format string, args ...any) ontology.Fault {
	fault := ontology.Fault{Message: fmt.Sprintf(format, args...)}
	if d != nil {
		_, line := d.find(path)
		fault.File, fault.Line = d.file, max(line, 1)
	}
	return fault
}

// CutShort warns of each unquoted text under one of keys that a # ended, as in "Close issue #12".
func (d *Doc) CutShort(keys ...string) []ontology.Fault {
	var faults []ontology.Fault
	var visit func(n *node)
	visit = func(n *node) {
		for _, item := range n.items {
			visit(item)
		}
		for _, f := range n.fields {
			if visit(f.value); f.value.cut && slices.Contains(keys, f.key) {
				faults = append(faults, ontology.Fault{File: d.file, Line: f.line, Warning: true,
					Message: f.key + " ends at the #, which starts a comment: put the text in quotes to keep the rest"})
			}
		}
	}
	visit(d.root)
	return faults
}

// Has reports whether the document holds a value other than null at path.
func (d *Doc) Has(path ...any) bool {
	n, _ := d.find(path)
	return n != nil && n.kind != null
}

// find returns the node at path, or nil, and the line of the last part of path that exists.
func (d *Doc) find(path []any) (*node, int) {
	n, line := d.root, d.root.line
	for _, part := range path {
		if i, ok := part.(int); ok && i >= 0 && i < len(n.items) {
			n, line = n.items[i], n.items[i].line
			continue
		}
		key, _ := part.(string)
		i := slices.IndexFunc(n.fields, func(f field) bool { return f.key == key })
		if i < 0 {
			return nil, line
		}
		n, line = n.fields[i].value, n.fields[i].line
	}
	return n, line
}
