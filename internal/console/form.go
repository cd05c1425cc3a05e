package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// startForm starts a workflow, a skill or an agent.
type startForm struct {
	Fields  []field
	Task    string
	Capture bool
	// Nonce makes one form, sent twice with the same values, start one run.
	Nonce string
}

// field is one input of a workflow.
type field struct {
	Name, Label, Description string
	// Type is the schema's, for people.
	Type string
	// Control is select, integer, number, json or text.
	Control  string
	Choices  []string
	Value    string
	Required bool

	schema json.RawMessage
	// values holds the choices and the default by their text, so that they are sent as the schema has them.
	values map[string]json.RawMessage
}

func newStartForm(detail *catalog.Detail) *startForm {
	form := &startForm{Nonce: rand.Text()}
	if detail.Definition != nil {
		for _, name := range slices.Sorted(maps.Keys(detail.Definition.Inputs)) {
			form.Fields = append(form.Fields, newField(name, detail.Definition.Inputs[name]))
		}
	}
	required := slices.DeleteFunc(slices.Clone(form.Fields), func(f field) bool { return !f.Required })
	form.Fields = append(required, slices.DeleteFunc(form.Fields, func(f field) bool { return f.Required })...)
	return form
}

func newField(name string, schema json.RawMessage) field {
	var declared struct {
		Type               ontology.NameList
		Title, Description string
		Enum               []json.RawMessage
		Default            json.RawMessage
	}
	_ = json.Unmarshal(schema, &declared) // true and false are schemas too, and declare nothing
	f := field{
		Name: name, Label: cmp.Or(declared.Title, name), Description: declared.Description, Type: strings.Join(declared.Type, " or "),
		Control: "text", Required: declared.Default == nil, schema: schema, values: map[string]json.RawMessage{},
	}
	switch f.Type {
	case "boolean":
		if declared.Enum == nil {
			declared.Enum = []json.RawMessage{[]byte("true"), []byte("false")}
		}
	case "integer", "number":
		f.Control = f.Type
	case "object", "array":
		f.Control = "json"
	}
	if !f.Required {
		f.Value = f.offer(declared.Default)
	}
	for _, choice := range declared.Enum {
		f.Control, f.Choices = "select", append(f.Choices, f.offer(choice))
	}
	return f
}

// offer returns the text that stands for a value.
func (f *field) offer(value json.RawMessage) string {
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		text = ontology.Text(value)
	}
	f.values[text] = value
	return text
}

func (form *startForm) fill(r *http.Request) {
	form.Task, form.Capture = typedText(r, "task"), r.PostForm.Has("capture")
	form.Nonce = cmp.Or(r.PostForm.Get("nonce"), form.Nonce)
	for i, f := range form.Fields {
		if name := "input." + f.Name; r.PostForm.Has(name) {
			form.Fields[i].Value = typedText(r, name)
		}
	}
}

func (form *startForm) request(entry catalog.Entry) ontology.RunRequest {
	request := ontology.RunRequest{Task: form.Task, Capture: form.Capture}
	switch entry.Kind {
	case catalog.KindSkill:
		request.Goal = &ontology.Goal{SkillName: entry.Name}
	case catalog.KindAgent:
		request.Goal = &ontology.Goal{AgentName: string(entry.Kind) + ":" + entry.Name} // a workflow may share the name
	default:
		request.Workflow, request.Inputs = entry.Name, map[string]json.RawMessage{}
	}
	for _, f := range form.Fields {
		if request.Inputs[f.Name] = f.values[f.Value]; request.Inputs[f.Name] == nil {
			request.Inputs[f.Name] = document.Typed(f.Value, f.schema)
		}
	}
	request.Key = fmt.Sprintf("console:%x", sha256.Sum256(append(ontology.JSON(request), form.Nonce...)))
	return request
}
