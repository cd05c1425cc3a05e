package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/tidemark-run/tidemark/internal/document"
)

// stepNoun marks the type of steps.ID.
const stepNoun = "part of a step"

// checker infers an expression's type. It refuses only what can never work, and keeps the first fault.
type checker struct {
	env       *Env
	variables func(name string) (*Type, error)
	// locals holds the variables of the enclosing macros.
	locals map[string]*Type
	reads  []Read
	err    error
}

func (c *checker) keep(t *Type, err error) *Type {
	if c.err == nil {
		c.err = err
	}
	return t
}

func (c *checker) failf(format string, args ...any) *Type {
	return c.keep(nil, fmt.Errorf(format, args...))
}

func (c *checker) infer(e ast.Expr) *Type {
	t := c.inferAny(e)
	if t == stepsType {
		return c.keep(nil, errors.New("name the step, as in steps.ID.output"))
	}
	return t
}

func (c *checker) inferAny(e ast.Expr) *Type {
	if operand, name, optional, ok := selection(e); ok {
		t := c.field(c.inferAny(operand), name, optional)
		if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
			return &Type{Kinds: Bool}
		} else if optional {
			return nil
		}
		return t
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return &Type{Kinds: celKinds(e.AsLiteral().Type().(*types.Type))}
	case ast.IdentKind:
		if t, local := c.locals[e.AsIdent()]; local {
			return t
		}
		t, err := c.variables(e.AsIdent())
		if err != nil {
			if _, isType := language().CELTypeProvider().FindIdent(e.AsIdent()); isType {
				return nil
			}
		}
		return c.keep(t, err)
	case ast.CallKind:
		return c.call(e.AsCall())
	case ast.ComprehensionKind:
		return c.comprehension(e.AsComprehension())
	case ast.ListKind:
		list := &Type{Kinds: List}
		for _, element := range e.AsList().Elements() {
			if t := c.infer(element); e.AsList().Size() == 1 {
				list.Items = t
			}
		}
		return list
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.infer(entry.AsMapEntry().Key())
			c.infer(entry.AsMapEntry().Value())
		}
		return &Type{Kinds: Object}
	}
	return c.failf("there are no message types: write an object as {\"key\": value}")
}

// selection takes apart x.name, x["name"] and their forms that allow for a missing field.
func selection(e ast.Expr) (operand ast.Expr, name string, optional, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName(), e.AsSelect().IsTestOnly(), true
	}
	if e.Kind() == ast.CallKind {
		switch call := e.AsCall(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			name, ok = textLiteral(call.Args()[1])
			return call.Args()[0], name, call.FunctionName() != operators.Index, ok
		}
	}
	return nil, "", false, false
}

func textLiteral(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

func (c *checker) field(of *Type, name string, optional bool) *Type {
	if of == stepsType {
		c.reads = append(c.reads, Read{Step: name, Output: true})
		step := Record(map[string]*Type{"output": c.keep(c.env.Step(name)), "status": statusType})
		step.noun = stepNoun
		return step
	}
	of = of.known()
	if of.noun == stepNoun && name == "status" {
		c.reads[len(c.reads)-1].Output = false
	}
	if t, ok := of.Fields[name]; ok {
		return t
	}
	known := slices.Sorted(maps.Keys(of.Fields))
	switch {
	case of.kinds() == Text:
		return c.failf("text has no field %q: declare an object in a schema, or use fromJSON", name)
	case of.kinds()&Object == 0:
		return c.failf("%s has no field %q", of, name)
	case of.noun == stepNoun:
		return c.failf("a step has only output and status, not %q%s", name, document.Suggest(name, known))
	case of.noun != "":
		return c.keep(nil, unknown(of.noun, name, known))
	case of.Closed, !of.Open && !optional && document.Suggest(name, known) != "":
		return c.keep(nil, unknown("field", name, known))
	case !of.Open && !optional && len(known) > 0 && c.env.Warn != nil:
		c.env.Warn(fmt.Sprintf("field %q is not in the schema, which has %s", name, strings.Join(known, ", ")))
	}
	return nil
}

func (c *checker) comprehension(loop ast.ComprehensionExpr) *Type {
	over, result := c.infer(loop.IterRange()), c.infer(loop.AccuInit())
	if over.kinds()&(List|Object) == 0 {
		return c.failf("%s has no items to go through", over)
	}
	outer := c.locals
	defer func() { c.locals = outer }()
	c.locals = map[string]*Type{}
	maps.Copy(c.locals, outer)
	c.locals[loop.AccuVar()], c.locals[loop.IterVar()] = result, over.Element()
	if loop.HasIterVar2() {
		c.locals[loop.IterVar()], c.locals[loop.IterVar2()] = nil, over.Element()
	}
	c.infer(loop.LoopCondition())
	c.locals[loop.AccuVar()] = c.infer(loop.LoopStep())
	return c.infer(loop.Result())
}

func (c *checker) call(call ast.CallExpr) *Type {
	name, args, member := call.FunctionName(), operands(call), call.IsMemberFunction()
	if member && args[0].Kind() == ast.IdentKind && functions()[args[0].AsIdent()+"."+name] != nil {
		name, args, member = args[0].AsIdent()+"."+name, args[1:], false
	}
	given := make([]*Type, len(args))
	for i, arg := range args {
		given[i] = c.infer(arg)
	}
	if functions()[name] == nil {
		return c.keep(nil, unknownFunction(name))
	}
	result := &Type{}
	for _, overload := range functions()[name].OverloadDecls() {
		fits := func(have *Type, want *types.Type) bool { return have.kinds()&celKinds(want) != 0 }
		if overload.IsMemberFunction() == member && slices.EqualFunc(given, overload.ArgTypes(), fits) {
			result.Kinds |= celKinds(overload.ResultType())
		}
	}
	if result.Kinds == 0 {
		return c.failf("%s cannot take %s", spelling(name), describe(given))
	}
	switch name {
	case operators.Equals, operators.NotEquals:
		c.comparable(given[0], given[1], args[1])
		c.comparable(given[1], given[0], args[0])
	case operators.In:
		for _, option := range args[1].AsList().Elements() {
			c.comparable(given[0], nil, option)
		}
	case operators.Index:
		if given[0].kinds() == List {
			return given[0].Element()
		}
	case operators.Add:
		if given[0].known().Items == nil && isAccumulator(args[0]) {
			result.Items = given[1].known().Items
		}
	case operators.Conditional:
		if result.Kinds = given[1].kinds() | given[2].kinds(); result.Kinds == List && isAccumulator(args[2]) {
			return given[1] // filter's step
		}
	case "matches":
		if pattern, ok := textLiteral(args[1]); ok {
			_, err := regexp.Compile(pattern)
			c.keep(nil, err)
		}
	}
	return result
}

// comparable refuses a comparison whose answer is always the same.
func (c *checker) comparable(a, b *Type, bSource ast.Expr) {
	if a.kinds() != Null && b.kinds() != Null && a.kinds()&b.kinds() == 0 {
		c.failf("%s is never equal to %s", a, b)
	}
	if text, ok := textLiteral(bSource); ok && a.known().Enum != nil && !slices.Contains(a.Enum, text) {
		c.failf("the value is never %q%s: it is one of %s", text, document.Suggest(text, a.Enum), strings.Join(a.Enum, ", "))
	}
}

func unknownFunction(name string) error {
	known := []string{"has", "all", "exists", "exists_one", "map", "filter", "sortBy"}
	if slices.Contains(known, name) {
		return fmt.Errorf("%s is called wrongly: write has(x.field), or list.%s(x, ...) for the others", name, strings.Replace(name, "has", "map", 1))
	}
	if name == "len" || name == "length" {
		return fmt.Errorf(`unknown function %q (did you mean "size"?)`, name)
	}
	for declared := range functions() {
		if !strings.ContainsAny(declared, "@_") {
			known = append(known, declared)
		}
	}
	return unknown("function", name, known)
}

func spelling(function string) string {
	if symbol, ok := operators.FindReverse(function); ok && symbol != "" {
		return symbol
	}
	return strings.ReplaceAll(function, "_", "")
}

func describe(given []*Type) string {
	names := make([]string, len(given))
	for i, t := range given {
		names[i] = t.String()
	}
	return "(" + strings.Join(names, ", ") + ")"
}
