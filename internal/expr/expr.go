// Package expr compiles and evaluates the expressions and {{ }} templates of
// definitions and the conditions of policy rules. They are CEL over JSON values.
//
// CEL parses and runs them. Its own checker is not used, because it tells 1
// from 1.0 and JSON does not: check.go infers types from JSON Schemas instead.
package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/interpreter"

	"github.com/tidemark-run/tidemark/ontology"
)

// Expr is a checked expression. It is safe for concurrent use.
type Expr struct {
	// Type is what is known of its value.
	Type *Type
	// Reads lists the steps that it refers to. A step may appear twice.
	Reads []Read

	source string
	// self is the step whose output the variable "output" is.
	self string
	// path is set for an expression that only selects fields, which needs no CEL.
	path    []string
	program func() (cel.Program, error)
}

// Read is a reference to a step: to its output, or else only to its status.
type Read struct {
	Step   string
	Output bool
	// Inside says that the expression is just a field of the output, and so fails if that is null.
	Inside bool
}

// Compile parses and checks an expression. It may be wrapped in {{ }}.
func Compile(source string, env *Env) (*Expr, error) {
	source = strings.TrimSpace(source)
	if rest, wrapped := strings.CutPrefix(source, "{{"); wrapped {
		if end := closing(rest); end >= 0 && rest[end:] == "}}" {
			source = strings.TrimSpace(rest[:end])
		}
	}
	return compile(source, env, env.variable)
}

func compile(source string, env *Env, variables func(name string) (*Type, error)) (*Expr, error) {
	e := &Expr{source: source, self: env.Self, path: plainPath(source, env)}
	tree, err := e.parse(env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.quoted(), err)
	}
	c := checker{env: env, variables: variables}
	if e.Type, e.Reads = c.infer(tree.Expr()), c.reads; c.err != nil {
		return nil, fmt.Errorf("%s: %w", e.quoted(), c.err)
	}
	if len(e.path) > 3 && len(e.Reads) == 1 {
		e.Reads[0].Inside = true
	}
	e.program = sync.OnceValues(func() (cel.Program, error) { return plan(tree) })
	return e, nil
}

func (e *Expr) parse(env *Env) (*ast.AST, error) {
	if e.source == "" {
		return nil, errors.New("the expression is empty")
	}
	if e.path != nil {
		build := ast.NewExprFactory()
		tree := build.NewIdent(1, e.path[0])
		for i, field := range e.path[1:] {
			tree = build.NewSelect(int64(i+2), tree, field)
		}
		return ast.NewAST(tree, nil), nil
	}
	parsed, issues := language().Parse(escapeNames(e.source, env))
	if issues.Err() != nil {
		problem, _, _ := strings.Cut(issues.Errors()[0].Message, " expecting ")
		return nil, errors.New(strings.Replace(problem, "Syntax error", "syntax error", 1) + syntaxHint(e.source))
	}
	return parsed.NativeRep(), nil
}

func (e *Expr) quoted() string {
	source, cut := ontology.Clip(strings.Join(strings.Fields(e.source), " "), 120)
	if cut {
		source += "..."
	}
	return "`" + source + "`"
}

func (e *Expr) failure(err error) error {
	if stop, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && stop.Cause == interpreter.CostLimitExceeded {
		err = errCost
	}
	cause, _ := ontology.Clip(err.Error(), 300)
	return ontology.Failf(ontology.CodeExpression, "%s: %s", e.quoted(), cause)
}

// JSON evaluates the expression. Errors are failures with ontology.CodeExpression.
func (e *Expr) JSON(scope *Scope) (json.RawMessage, error) {
	value, err := e.value(scope)
	if err != nil {
		return nil, e.failure(err)
	}
	return value.JSON(), nil
}

// Bool evaluates a condition.
func (e *Expr) Bool(scope *Scope) (bool, error) { return e.truth(e.value(scope)) }

func (e *Expr) truth(value *Value, err error) (bool, error) {
	if err == nil && value.kind() != Bool {
		err = fmt.Errorf("gave %s, not true or false", value.kind())
	}
	if err != nil {
		return false, e.failure(err)
	}
	return value.raw[0] == 't', nil
}

// List evaluates an expression that gives a list.
func (e *Expr) List(scope *Scope) ([]json.RawMessage, error) {
	value, err := e.value(scope)
	if err == nil && value.kind() != List {
		err = fmt.Errorf("gave %s, not a list", value.kind())
	}
	var items []json.RawMessage
	if err == nil {
		err = json.Unmarshal(value.raw, &items)
	}
	if err != nil {
		return nil, e.failure(err)
	}
	return items, nil
}

func (e *Expr) value(scope *Scope) (*Value, error) {
	value, rest, plain := scope.lookup(e)
	if !plain {
		return e.run(activation(func(name string) any { return scope.variable(e, name) }))
	}
	for i, field := range rest {
		inner, found := value.decoded().fields[field].(*Value)
		if !found {
			return nil, fmt.Errorf("%s is %s, with no field %q", strings.Join(e.path[:len(e.path)-len(rest)+i], "."), value.kind(), field)
		}
		value = inner
	}
	return value, nil
}

func (e *Expr) run(variables activation) (*Value, error) {
	program, err := e.program()
	if err != nil {
		return nil, err
	}
	result, _, err := program.Eval(variables)
	if err != nil {
		return nil, err
	}
	raw, err := appendJSON(nil, result)
	return NewValue(raw), err
}

// activation gives CEL a variable's value, or nil if there is no such variable.
type activation func(name string) any

func (a activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	value := a(name)
	if value == nil {
		return nil, false
	}
	return adapter{}.NativeToValue(value), true
}

// Expect is an error if the expression can never give a value of one of the kinds.
func (e *Expr) Expect(kinds Kinds) error {
	if e.Type.kinds()&kinds == 0 {
		return fmt.Errorf("%s is %s, but %s is needed here", e.quoted(), e.Type.kinds(), kinds)
	}
	return nil
}
