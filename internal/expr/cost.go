package expr

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// One evaluation may cost maxCost. A unit is one operation, one element, or
// bytesPerUnit of text, so the limit bounds memory as well as time.
const (
	maxCost      = 5_000_000
	bytesPerUnit = 16
	maxRegexSize = 2000
)

var errCost = fmt.Errorf("the expression costs more than the limit of %d operations", maxCost)

// meter charges each call for the data that it handles.
type meter struct{}

func (meter) CallCost(name, _ string, args []ref.Val, result ref.Val) *uint64 {
	cost := 1
	switch strings.TrimPrefix(name, internalPrefix) {
	case "size", "sorted":
		if _, isList := args[0].(traits.Lister); !isList {
			cost += length(args[0])
		}
	case operators.Equals, operators.NotEquals:
		if args[0].Type() == args[1].Type() {
			cost += weight(args[1], weight(args[0], maxCost))
		}
	case operators.In:
		if _, isList := args[1].(traits.Lister); isList {
			cost += length(args[1]) / 4 * (1 + weight(args[0], maxCost)/4)
		}
	case operators.Add:
		// A macro's accumulator grows in place: only what is added to it is new.
		if _, grows := args[0].(traits.MutableLister); !grows {
			cost += weight(args[0], maxCost)
		}
		cost += weight(args[1], maxCost)
	case "cel.@mapInsert":
		cost += weight(args[len(args)-1], maxCost)
	case "distinct":
		cost += distinctCost(args)
	case "indexOf", "lastIndexOf":
		cost += searchCost(args)
	case "first", "last", "hasValue", "value", "type", "dyn", "optional.of":
	default:
		for _, arg := range args {
			cost += weight(arg, maxCost)
		}
		cost += weight(result, maxCost)
	}
	units := uint64(cost)
	return &units
}

// length is the cost of one pass over a value's top level.
func length(value ref.Val) int {
	switch value := value.(type) {
	case types.String:
		return len(value) / bytesPerUnit
	case types.Bytes:
		return len(value) / bytesPerUnit
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return int(size)
	}
	return 0
}

// weight is the cost of one pass over all of a value. Counting stops just past limit.
func weight(value ref.Val, limit int) int {
	total := 0
	switch value := value.(type) {
	case jsonList:
		total = len(value.raw) / bytesPerUnit
	case jsonObject:
		total = len(value.raw) / bytesPerUnit
	case *types.Optional:
		if value.HasValue() {
			total = weight(value.GetValue(), limit)
		}
	case traits.Iterable:
		fields, _ := value.(traits.Mapper)
		for it := value.Iterator(); total <= limit && it.HasNext() == types.True; {
			element := it.Next()
			total += 1 + weight(element, limit-total)
			if fields != nil {
				total += weight(fields.Get(element), limit-total)
			}
		}
	default:
		total = length(value)
	}
	return min(total, limit+1)
}

// guarded refuses beforehand a single call that would pass the limit. The meter charges only afterwards.
func guarded(cost func(args []ref.Val) int) func(function) function {
	return func(standard function) function {
		return func(args ...ref.Val) ref.Val {
			if cost(args) > maxCost {
				return types.WrapErr(errCost)
			}
			return standard(args...)
		}
	}
}

func textArg(args []ref.Val, i int) string {
	if i >= len(args) {
		return ""
	}
	text, _ := args[i].(types.String)
	return string(text)
}

func replaceCost(args []ref.Val) int {
	return strings.Count(textArg(args, 0), textArg(args, 1)) * len(textArg(args, 2)) / bytesPerUnit
}

func joinCost(args []ref.Val) int {
	return weight(args[0], maxCost) + length(args[0])*len(textArg(args, 1))/bytesPerUnit
}

// distinctCost allows about 12,000 elements: CEL compares every pair.
func distinctCost(args []ref.Val) int { return length(args[0]) * length(args[0]) / 32 }

func searchCost(args []ref.Val) int { return length(args[0]) * (1 + length(args[1])) }
