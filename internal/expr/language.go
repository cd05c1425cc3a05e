package expr

import (
	"encoding/json"
	"math"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

// maxSource bounds an expression's length, in characters.
const maxSource = 20_000

// language is the one CEL environment. It declares functions only.
var language = sync.OnceValue(func() *cel.Env {
	env := must(cel.NewEnv(
		cel.OptionalTypes(), ext.Strings(), ext.Lists(), ext.Math(), ext.TwoVarComprehensions(),
		cel.EnableIdentifierEscapeSyntax(), cel.ParserExpressionSizeLimit(maxSource), cel.RegexProgramSizeLimit(maxRegexSize),
		cel.Function("fromJSON", cel.Overload("from_json", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(fromJSON))),
		cel.Function("toJSON", cel.Overload("to_json", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(toJSON))),
		internal("sorted", func(args ...ref.Val) ref.Val {
			if m, ok := args[0].(traits.Mapper); ok {
				return sortedMap{m}
			}
			return args[0]
		}),
	))
	var replacements []cel.EnvOption
	declared := env.Functions()
	for name, replace := range replaced {
		replacements = append(replacements, internal(name, replace(standard(declared[name]))))
	}
	return must(env.Extend(replacements...))
})

var functions = sync.OnceValue(func() map[string]*decls.FunctionDecl { return language().Functions() })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type function = func(args ...ref.Val) ref.Val

// internalPrefix starts names that no expression can spell.
const internalPrefix = "@tidemark."

func internal(name string, body function) cel.EnvOption {
	name = internalPrefix + name
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType), cel.SingletonFunctionBinding(body))
}

// standard returns CEL's own implementation of a function, for any of its overloads.
func standard(decl *decls.FunctionDecl) function {
	for _, binding := range must(decl.Bindings()) {
		if binding.Operator != decl.Name() {
			continue
		}
		return func(args ...ref.Val) ref.Val {
			switch {
			case binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
				return decls.MaybeNoSuchOverload(decl.Name(), args...)
			case len(args) == 1 && binding.Unary != nil:
				return binding.Unary(args[0])
			case len(args) == 2 && binding.Binary != nil:
				return binding.Binary(args[0], args[1])
			}
			return binding.Function(args...)
		}
	}
	panic("CEL has no binding for " + decl.Name())
}

// replaced wraps those of CEL's functions that must behave otherwise here.
var replaced = map[string]func(standard function) function{
	operators.Add:      arithmetic(func(a, b float64) float64 { return a + b }),
	operators.Subtract: arithmetic(func(a, b float64) float64 { return a - b }),
	operators.Multiply: arithmetic(func(a, b float64) float64 { return a * b }),
	operators.Modulo:   arithmetic(math.Mod),
	operators.Divide:   division,
	"string":           exactString,
	"replace":          guarded(replaceCost),
	"join":             guarded(joinCost),
	"distinct":         guarded(distinctCost),
	"indexOf":          guarded(searchCost),
	"lastIndexOf":      guarded(searchCost),
}

// arithmetic lets whole numbers and fractions mix. Two whole numbers stay exact.
func arithmetic(mixed func(a, b float64) float64) func(function) function {
	return func(standard function) function {
		return func(args ...ref.Val) ref.Val {
			a, aOK := float(args[0])
			b, bOK := float(args[1])
			if aOK && bOK && (args[0].Type() == types.DoubleType || args[1].Type() == types.DoubleType) {
				return types.Double(mixed(a, b))
			}
			if _, huge := args[0].(hugeInt); huge {
				return types.NewErr("integer overflow")
			}
			return standard(args...)
		}
	}
}

// division makes 7 / 2 equal to 7.0 / 2, because JSON does not tell 7 from 7.0.
func division(standard function) function {
	divide := arithmetic(func(a, b float64) float64 { return a / b })(standard)
	return func(args ...ref.Val) ref.Val {
		if divisor, ok := float(args[1]); ok && divisor == 0 {
			return types.NewErr("division by zero")
		}
		a, aOK := args[0].(types.Int)
		if b, bOK := args[1].(types.Int); aOK && bOK && a%b != 0 {
			return types.Double(a) / types.Double(b)
		}
		return divide(args...)
	}
}

// exactString writes numbers as JSON does: 2500000.5, where CEL has 2.5000005e+06.
func exactString(standard function) function {
	return func(args ...ref.Val) ref.Val {
		if args[0].Type() == types.DoubleType {
			return toJSON(args[0])
		}
		return standard(args...)
	}
}

func float(value ref.Val) (float64, bool) {
	switch value := value.(type) {
	case types.Int:
		return float64(value), true
	case types.Uint:
		return float64(value), true
	case types.Double:
		return float64(value), true
	}
	return 0, false
}

func fromJSON(text ref.Val) ref.Val {
	var raw json.RawMessage
	if err := json.Unmarshal([]byte(text.(types.String)), &raw); err != nil {
		return types.NewErr("fromJSON: the text is not JSON: %v", err)
	}
	return NewValue(raw).decoded().cel
}

func toJSON(value ref.Val) ref.Val {
	raw, err := appendJSON(nil, value)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(raw)
}

// plan points a tree at the replaced functions, in place, and makes it runnable.
func plan(tree *ast.AST) (cel.Program, error) {
	build, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			if call := e.AsCall(); replaced[call.FunctionName()] != nil && !isAccumulator(operands(call)[0]) {
				e.SetKindCase(build.NewCall(e.ID(), internalPrefix+call.FunctionName(), operands(call)...))
			}
		case ast.ComprehensionKind:
			id++
			over := e.AsComprehension().IterRange()
			inner := build.NewUnspecifiedExpr(id)
			inner.SetKindCase(over)
			over.SetKindCase(build.NewCall(over.ID(), internalPrefix+"sorted", inner))
		}
	}))
	return language().PlanProgram(tree, cel.CostTracking(meter{}), cel.CostLimit(maxCost))
}

// operands returns a call's arguments, after its receiver if it has one.
func operands(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}

// isAccumulator finds the list that a macro builds. CEL grows it in place only under its own +.
func isAccumulator(e ast.Expr) bool { return strings.HasPrefix(e.AsIdent(), "@") }
