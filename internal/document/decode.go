package document

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Decode fills the value that into points to, by its json tags, and reports
// every unknown key and every value of the wrong type. What is sound is filled
// in even when there are faults; what is null or absent is left as it was.
//
// The target's type settles what YAML leaves open: a number may stand for text,
// a quoted number for a number, yes and no for booleans, and one scalar for a list of one.
func (d *Doc) Decode(into any) []ontology.Fault {
	dec := decoder{reader: reader{file: d.file}, root: d.root, keys: map[reflect.Type]map[string][]int{}}
	dec.decode(d.root, reflect.ValueOf(into).Elem(), "the document")
	return dec.faults
}

type decoder struct {
	reader
	root *node
	keys map[reflect.Type]map[string][]int
}

func (d *decoder) decode(n *node, into reflect.Value, name string) {
	if raw, ok := into.Addr().Interface().(*json.RawMessage); ok {
		*raw = n.appendJSON(nil)
		return
	}
	if n.kind == null {
		return
	}
	if custom, ok := into.Addr().Interface().(json.Unmarshaler); ok {
		if err := custom.UnmarshalJSON(n.appendJSON(nil)); err != nil {
			d.fault(n.line, "%s: %v", name, err)
		}
		return
	}
	if want := d.fill(n, into, name); want != "" {
		d.fault(n.line, "%s must be %s, not %s", name, want, n.describe())
	}
}

// fill returns what was wanted, if n is not that.
func (d *decoder) fill(n *node, into reflect.Value, name string) (want string) {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(n, into.Elem(), name)
	case reflect.Interface:
		into.Set(reflect.ValueOf(n.plain()))
	case reflect.Struct:
		if n.kind != mapping {
			return "a mapping"
		}
		d.fillStruct(n, into)
	case reflect.Map:
		if n.kind != mapping {
			return "a mapping"
		}
		into.Set(reflect.MakeMapWithSize(into.Type(), len(n.fields)))
		for _, f := range n.fields {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(f.value, value, f.key)
			into.SetMapIndex(reflect.ValueOf(f.key).Convert(into.Type().Key()), value)
		}
	case reflect.Slice:
		items := n.items
		if n.kind == mapping || n.kind != list && into.Type().Elem().Kind() != reflect.String {
			return "a list"
		} else if n.kind != list {
			items = []*node{n}
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		name = "each entry of " + name
		for i, item := range items {
			d.decode(item, into.Index(i), name)
		}
	default:
		return fillScalar(n, into)
	}
	return ""
}

func fillScalar(n *node, into reflect.Value) (want string) {
	spelled := n.source
	if n.kind == number {
		spelled = n.literal
	}
	switch {
	case into.Kind() == reflect.String:
		if n.kind == list || n.kind == mapping {
			return "text"
		}
		into.SetString(n.source)
	case into.Kind() == reflect.Bool:
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(spelled))
		if i < 0 {
			return "true or false"
		}
		into.SetBool(i%2 == 1)
	case into.CanFloat():
		f, err := strconv.ParseFloat(spelled, 64)
		if err != nil {
			return "a number"
		}
		into.SetFloat(f)
	default:
		// 1e6 and 5.0 are whole too, but a quoted "1.000" may mean a thousand.
		if f, err := strconv.ParseFloat(spelled, 64); err == nil && n.kind == number &&
			f == math.Trunc(f) && math.Abs(f) < 1<<53 && !strings.HasSuffix(spelled, ".000") {
			spelled = strconv.FormatInt(int64(f), 10)
		}
		if spelled == "null" || json.Unmarshal([]byte(spelled), into.Addr().Interface()) != nil {
			return "a whole number"
		}
	}
	return ""
}

func (d *decoder) fillStruct(n *node, into reflect.Value) {
	keys := d.keys[into.Type()]
	if keys == nil {
		keys = Keys(into.Type())
		d.keys[into.Type()] = keys
	}
	for _, f := range n.fields {
		if index, known := keys[f.key]; known {
			d.decode(f.value, into.FieldByIndex(index), f.key)
		} else if n != d.root || f.key != "$schema" { // editors find their schema under that key
			d.fault(f.line, "unknown key %q%s", f.key, Suggest(f.key, slices.Sorted(maps.Keys(keys))))
		}
	}
}

// Keys maps each key that Decode accepts for a struct type to the index of its field.
func Keys(t reflect.Type) map[string][]int {
	keys := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if outer, taken := keys[key]; key != "" && key != "-" && (!taken || len(f.Index) < len(outer)) {
			keys[key] = f.Index
		}
	}
	return keys
}

// plain is what encoding/json would give with UseNumber.
func (n *node) plain() any {
	switch n.kind {
	case boolean:
		return n.literal == "true"
	case number:
		return json.Number(n.literal)
	case text:
		return n.source
	case list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain()
		}
		return items
	case mapping:
		fields := make(map[string]any, len(n.fields))
		for _, f := range n.fields {
			fields[f.key] = f.value.plain()
		}
		return fields
	default:
		return nil
	}
}

// describe never quotes text, which in a config may be a secret.
func (n *node) describe() string {
	if n.kind == boolean || n.kind == number {
		return n.source
	}
	return map[kind]string{text: "text", list: "a list", mapping: "a mapping"}[n.kind]
}
