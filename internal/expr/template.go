package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Template is a text, or a JSON value with texts in it, that may hold {{ }}.
// What an expression gives is never expanded again. It is safe for concurrent use.
type Template struct {
	// Type is what is known of its value. That of an object has all its fields.
	Type  *Type
	Reads []Read

	// Either text is set, or frame is: JSON with a gap for each of holes.
	text  []part
	frame [][]byte
	holes []*Template
}

// part is literal text or, if expr is set, one {{ }}.
type part struct {
	literal string
	expr    *Expr
}

// Report hears of a fault at a path of keys and indexes inside a template.
type Report func(path []any, err error)

// Literal is the template that gives text as it is.
func Literal(text string) *Template {
	return &Template{Type: &Type{Kinds: Text}, text: []part{{literal: text}}}
}

// CompileText compiles a text. A template that had faults must not be evaluated.
func CompileText(source string, env *Env, report Report) *Template {
	if !strings.Contains(source, "{{") {
		return Literal(source)
	}
	t := &Template{Type: &Type{Kinds: Text}}
	for rest := source; rest != ""; {
		before, after, found := strings.Cut(rest, "{{")
		if before != "" {
			t.text = append(t.text, part{literal: before})
		}
		if !found {
			break
		}
		end := closing(after)
		if end < 0 {
			report(nil, errors.New(`a {{ has no }}, or a quote inside it is left open; for the braces themselves write {{ "{{" }}`))
			break
		}
		e, err := compile(strings.TrimSpace(after[:end]), env, env.variable)
		if rest = after[end+2:]; err != nil {
			report(nil, err)
			e = &Expr{}
		}
		t.text, t.Reads = append(t.text, part{expr: e}), append(t.Reads, e.Reads...)
	}
	if whole := t.whole(); whole != nil {
		t.Type = whole.Type
	}
	return t
}

// CompileJSON compiles every text in a JSON value. Keys stay as they are.
func CompileJSON(raw json.RawMessage, env *Env, report Report) *Template {
	tokens := json.NewDecoder(bytes.NewReader(raw))
	tokens.UseNumber()
	t := &Template{}
	framed := 0 // raw[:framed] is in t.frame and t.holes
	var walk func(path []any) *Type
	walk = func(path []any) *Type {
		start := int(tokens.InputOffset())
		token, _ := tokens.Token() // raw is known to be valid
		end := int(tokens.InputOffset())
		start = end - len(bytes.TrimLeft(raw[start:end], " \t\r\n,:"))
		known := &Type{Kinds: NewValue(raw[start:end]).kind()}
		if text, ok := token.(string); ok && strings.Contains(text, "{{") {
			hole := CompileText(text, env, func(_ []any, err error) { report(slices.Clone(path), err) })
			t.frame, t.holes, t.Reads = append(t.frame, raw[framed:start]), append(t.holes, hole), append(t.Reads, hole.Reads...)
			framed = end
			return hole.Type
		}
		switch known.Kinds {
		case List:
			for i := 0; tokens.More(); i++ {
				walk(append(path, i))
			}
		case Object:
			known = Record(map[string]*Type{})
			for tokens.More() {
				key, _ := tokens.Token()
				name, _ := key.(string)
				known.Fields[name] = walk(append(path, name))
			}
		default:
			return known
		}
		_, _ = tokens.Token() // the closing bracket
		return known
	}
	if !json.Valid(raw) {
		report(nil, errors.New("not JSON"))
		return t
	}
	t.Type = walk(nil)
	t.frame = append(t.frame, raw[framed:])
	return t
}

// Template gives the expression's value.
func (e *Expr) Template() *Template {
	return &Template{Type: e.Type, Reads: e.Reads, text: []part{{expr: e}}}
}

// whole returns the expression of a text that is just {{ x }}.
func (t *Template) whole() *Expr {
	if len(t.text) != 1 {
		return nil
	}
	return t.text[0].expr
}

// Text evaluates the template as text: strings as they are, null as nothing, other values as JSON.
func (t *Template) Text(scope *Scope) (string, error) {
	if t.text == nil {
		value, err := t.JSON(scope)
		return ontology.Text(value), err
	}
	if len(t.text) == 1 && t.text[0].expr == nil {
		return t.text[0].literal, nil
	}
	var out strings.Builder
	for _, p := range t.text {
		if out.WriteString(p.literal); p.expr == nil {
			continue
		}
		value, err := p.expr.JSON(scope)
		if err != nil {
			return "", err
		}
		if out.WriteString(ontology.Text(value)); out.Len() > maxExpanded {
			return "", p.expr.failure(errTooLarge)
		}
	}
	return out.String(), nil
}

// maxExpanded leaves room for a definition's own text around one value of the largest size.
const maxExpanded = ontology.MaxValueBytes + ontology.MaxDefinitionBytes

// JSON evaluates the template as a value. A text that is just {{ x }} keeps the type of x.
func (t *Template) JSON(scope *Scope) (json.RawMessage, error) {
	if whole := t.whole(); whole != nil {
		return whole.JSON(scope)
	}
	if t.text != nil {
		text, err := t.Text(scope)
		return ontology.JSON(text), err
	}
	out := slices.Clone(t.frame[0])
	for i, hole := range t.holes {
		value, err := hole.JSON(scope)
		if err != nil {
			return nil, err
		}
		if out = append(append(out, value...), t.frame[i+1]...); len(out) > maxExpanded {
			return nil, ontology.Failf(ontology.CodeExpression, "%v", errTooLarge)
		}
	}
	return out, nil
}
