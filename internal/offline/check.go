package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/expr"
	"github.com/tidemark-run/tidemark/ontology"
)

// path is a list of keys and indexes into a test file.
type path []any

func (p path) to(more ...any) path { return slices.Concat(p, more) }

// notes gathers faults, each on its line of the test file.
type notes struct {
	*project
	faults []ontology.Fault
}

func (n *notes) addf(at path, format string, args ...any) {
	n.faults = append(n.faults, n.doc.Faultf(at, format, args...))
}

func (n *notes) add(at path, err error) {
	if err != nil {
		n.addf(at, "%v", err)
	}
}

func (n *notes) sorted() []ontology.Fault {
	slices.SortFunc(n.faults, func(a, b ontology.Fault) int {
		if a.Line != b.Line {
			return a.Line - b.Line
		}
		return strings.Compare(a.Message, b.Message)
	})
	return n.faults
}

// check refuses a test file that names what does not exist, since such a test could pass for no reason.
func (p *project) check() error {
	n := &notes{project: p}
	if len(p.Tests) == 0 {
		n.addf(nil, "there are no tests: add a list under `tests`")
	}
	n.checkScript(nil, p.script)
	for i, test := range p.Tests {
		at := path{"tests", i}
		if test.Name == "" {
			n.addf(at, "a test needs a name")
		}
		n.checkScript(at, test.script)
		n.checkExpectation(at.to("expect"), test.Expect, p.tools(p.with(test.script)))
	}
	return ontology.Refusal(ontology.CodeInvalid, n.sorted())
}

func (n *notes) checkScript(at path, s script) {
	for name, tool := range s.Tools {
		at := at.to("tools", name)
		if server, rest, _ := strings.Cut(name, "/"); server == "" || rest == "" || strings.Contains(name, "*") {
			n.addf(at, "%q is not a tool: write server/tool", name)
		}
		if tool.Schema != nil {
			_, err := document.CompileSchema(tool.Schema)
			n.add(at.to("schema"), err)
		}
		n.add(at, tool.check())
		for i, c := range tool.Cases {
			n.add(at.to("cases", i), c.check())
		}
	}
	for key, replies := range s.Model {
		n.add(at.to("model", key), n.checkPlace(key))
		for i, reply := range replies {
			if (reply.Say != nil) == (reply.Call != "" || len(reply.Calls) > 0) {
				n.addf(at.to("model", key, i), "a reply has either `say`, or `call` or `calls`")
			}
		}
	}
	for key, decisions := range s.Decisions {
		n.add(at.to("decisions", key), n.checkPlace(key))
		for i, d := range decisions {
			n.add(at.to("decisions", key, i), oneOf("decision", d.Verdict,
				ontology.VerdictApproved, ontology.VerdictRejected, ontology.VerdictDone, ontology.VerdictAgain, ontology.VerdictFail))
		}
	}
}

func (n *notes) checkExpectation(at path, want expectation, tools map[string]*tool) {
	if want.Status != "" {
		n.add(at.to("status"), oneOf("status", want.Status, ontology.Completed, ontology.Failed, ontology.Waiting, refused))
	}
	for id := range want.Steps {
		_, err := stepOf(n.root, id)
		n.add(at.to("steps", id), err)
	}
	for id := range want.Outputs {
		_, err := stepOf(n.root, id)
		n.add(at.to("outputs", id), err)
	}
	for key := range want.Prompts {
		n.add(at.to("prompts", key), n.checkPlace(key))
	}
	for key := range want.Asked {
		n.add(at.to("asked", key), n.checkPlace(key))
	}
	for i, call := range want.Calls {
		if strings.Contains(call.Tool, "*") { // no call has such a name, so `times: 0` would always hold
			n.addf(at.to("calls", i), "%q is not a tool: write server/tool", call.Tool)
		} else if _, known := tools[call.Tool]; !known {
			n.addf(at.to("calls", i), "neither the workflow nor `tools` names %q%s", call.Tool, document.Suggest(call.Tool, slices.Sorted(maps.Keys(tools))))
		}
	}
}

func oneOf[S ~string](key string, value S, allowed ...S) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q: use one of %v", key, value, allowed)
}

func (a answer) check() error {
	if a.Result != nil && a.Error != "" {
		return errors.New("a call ends with either `result` or `error`")
	}
	_, err := a.value()
	return err
}

// value is the result with its {{ }} evaluated, by which a test makes long lists.
func (a answer) value() (value json.RawMessage, err error) {
	if a.Result == nil {
		return nil, nil
	}
	template := expr.CompileJSON(a.Result, &expr.Env{}, func(_ []any, fault error) { err = errors.Join(err, fault) })
	if err != nil {
		return nil, err
	}
	return template.JSON(&expr.Scope{})
}
