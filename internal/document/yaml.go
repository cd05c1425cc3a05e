package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-run/tidemark/ontology"
)

const quoteHint = `put quotes around a value that starts with {{, as in "{{ inputs.name }}"`

type yamlReader struct {
	*reader
	// anchors holds nil for an anchor whose value is still being read.
	anchors map[*yaml.Node]*node
}

func (r *reader) readYAML(data []byte) *node {
	y := yamlReader{r, map[*yaml.Node]*node{}}
	root := &node{}
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := stream.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			return y.syntaxError(err, data)
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case root.kind != null:
			return r.stop(doc.Line, "a second document starts here: keep one document in a file")
		default:
			root = y.value(doc.Content[0], 0)
		}
	}
}

// syntaxError adds the usual cure to the parser's message.
func (y *yamlReader) syntaxError(err error, data []byte) *node {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = m[2]
	}
	if at := bytes.Index(data, []byte(":\u00a0")); at >= 0 && 1+bytes.Count(data[:at], []byte("\n")) <= line {
		message += `; a ":" is followed by a no-break space (U+00A0), where YAML needs a plain one`
	}
	// The parser often names the line where the enclosing block starts, so look from there on.
	lines := bytes.SplitN(data, []byte("\n"), line)
	rest := lines[len(lines)-1]
	for _, cause := range []struct{ message, pattern, cure string }{
		{"did not find expected", `(?m)^ *(- +)?[\w-]+: +\{\{`, quoteHint},
		{"found", `(?m)^ *\t`, "indent with spaces, not tabs"},
		{"found", "(?m)^```", "remove the ``` lines of the Markdown code fence"},
		{"mapping values", `\A.*: .*:( |\r?\n)`, `put quotes around a value that holds ": "`},
		{"did not find expected", `(?m)^ *(- +)?[\w-]+: +("[^"\\\n]*"|'[^'\n]*') +[^\s#]`, "a value that starts with a quote must end with it: quote the whole value"},
	} {
		if at := regexp.MustCompile(cause.pattern).FindIndex(rest); at != nil && strings.HasPrefix(message, cause.message) {
			return y.stop(line+bytes.Count(rest[:at[0]], []byte("\n")), "not valid YAML: %s", cause.cure)
		}
	}
	return y.stop(line, "not valid YAML: %s", message)
}

func (y *yamlReader) value(from *yaml.Node, depth int) *node {
	switch {
	case y.stopped:
		return &node{}
	case depth > maxNesting:
		return y.tooDeep(from.Line)
	case from.Kind == yaml.AliasNode:
		n, read := y.anchors[from.Alias]
		if !read {
			return y.value(from.Alias, depth)
		}
		if n == nil {
			return y.stop(from.Line, "alias *%s is inside its own anchor", from.Value)
		}
		return n
	}
	n := &node{line: from.Line, size: 1 + len(from.Value)}
	if from.Anchor != "" {
		y.anchors[from] = nil
		defer func() { y.anchors[from] = n }()
	}
	switch from.Kind {
	case yaml.SequenceNode:
		n.kind, n.items = list, make([]*node, len(from.Content))
		for i, item := range from.Content {
			n.items[i] = y.value(item, depth+1)
			y.grow(n, n.items[i].size)
		}
	case yaml.MappingNode:
		y.mapping(n, from, depth)
	default:
		y.scalar(n, from)
	}
	return n
}

func (y *yamlReader) grow(n *node, size int) {
	if n.size += size; n.size > ontology.MaxDefinitionBytes {
		y.stop(n.line, "with its aliases expanded, the file is larger than the limit of %d MiB", ontology.MaxDefinitionBytes>>20)
	}
}

func (y *yamlReader) mapping(n *node, from *yaml.Node, depth int) {
	n.kind = mapping
	var merged []*node
	for i := 0; i < len(from.Content) && !y.stopped; i += 2 {
		key, value := from.Content[i], y.value(from.Content[i+1], depth+1)
		y.grow(n, len(key.Value)+value.size)
		switch {
		case key.Kind == yaml.MappingNode:
			y.fault(key.Line, "%s", quoteHint)
		case key.Kind != yaml.ScalarNode:
			y.fault(key.Line, "a key must be plain text")
		case key.ShortTag() != "!!merge":
			n.fields = append(n.fields, field{key.Value, key.Line, value})
		case value.kind == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	have := y.distinct(n.fields)
	for _, other := range merged {
		if other.kind != mapping {
			y.fault(other.line, "<< merges mappings only")
		}
		for _, f := range other.fields {
			if _, set := have[f.key]; !set && !y.stopped {
				have[f.key] = f.line
				n.fields = append(n.fields, f)
			}
		}
	}
}

// scalar reads YAML 1.2: no and off are text, and so are dates. So is 0123,
// which some read as octal and others as decimal, and which is usually a code.
func (y *yamlReader) scalar(n *node, from *yaml.Node) {
	n.kind, n.source = text, from.Value
	n.cut = from.Style == 0 && len(from.LineComment) > 1 && from.LineComment[1] != ' '
	switch tag := from.ShortTag(); tag {
	case "!!str", "!!timestamp", "!!merge":
	case "!!null":
		n.kind = null
	case "!!bool":
		n.kind, n.literal = boolean, strconv.FormatBool(strings.EqualFold(from.Value, "true"))
	case "!!int", "!!float":
		digits := strings.TrimLeft(from.Value, "+-")
		if len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9' {
			return
		}
		n.kind, n.literal = number, from.Value
		if json.Unmarshal([]byte(from.Value), new(float64)) == nil {
			return
		}
		var value any
		err := from.Decode(&value)
		literal, unfit := json.Marshal(value)
		if n.literal = string(literal); err != nil || unfit != nil {
			y.fault(from.Line, "%s is not a number that JSON can hold: put it in quotes", from.Value)
		}
	default:
		y.fault(from.Line, "YAML reads %s as a tag: put quotes around a value that starts with !", tag)
	}
}
