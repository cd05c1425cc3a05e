package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/tidemark-run/tidemark/ontology"
)

// Value is a JSON value that is decoded level by level, as far as it is read,
// and once. It is safe for concurrent use. A nil Value is null.
type Value struct {
	raw    json.RawMessage
	once   sync.Once
	parsed parsed
}

type parsed struct {
	cel ref.Val
	// fields holds a *Value for each field of an object.
	fields map[string]any
}

// NewValue wraps raw, which must not change afterwards. Empty is null.
func NewValue(raw json.RawMessage) *Value { return &Value{raw: bytes.TrimSpace(raw)} }

// JSON returns the value as it was given.
func (v *Value) JSON() json.RawMessage {
	if v == nil || len(v.raw) == 0 {
		return json.RawMessage("null")
	}
	return v.raw
}

func (v *Value) kind() Kinds {
	switch v.JSON()[0] {
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return Text
	case '[':
		return List
	case '{':
		return Object
	}
	return Number
}

func (v *Value) decoded() parsed {
	if v.kind() == Null {
		return parsed{cel: types.NullValue}
	}
	v.once.Do(func() {
		if err := v.decode(); err != nil {
			v.parsed = parsed{cel: types.WrapErr(err)}
		}
	})
	return v.parsed
}

func (v *Value) decode() (err error) {
	switch v.kind() {
	case Bool:
		v.parsed.cel = types.Bool(v.raw[0] == 't')
	case Text:
		var text string
		err = json.Unmarshal(v.raw, &text)
		v.parsed.cel = types.String(text)
	case List:
		var raws []json.RawMessage
		err = json.Unmarshal(v.raw, &raws)
		items := make([]ref.Val, len(raws))
		for i, raw := range raws {
			items[i] = adapter{}.NativeToValue(&Value{raw: raw})
		}
		v.parsed.cel = jsonList{types.NewRefValList(adapter{}, items), v.raw}
	case Object:
		var raws map[string]json.RawMessage
		err = json.Unmarshal(v.raw, &raws)
		v.parsed.fields = make(map[string]any, len(raws))
		for key, raw := range raws {
			v.parsed.fields[key] = &Value{raw: raw}
		}
		v.parsed.cel = jsonObject{types.NewStringInterfaceMap(adapter{}, v.parsed.fields), v.raw}
	default:
		v.parsed.cel, err = parseNumber(string(v.raw))
	}
	return err
}

func parseNumber(digits string) (ref.Val, error) {
	if i, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(i), nil
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil || strings.ContainsAny(digits, ".eE") {
		return types.Double(f), err
	}
	if u, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return types.Uint(u), nil
	}
	exact, _ := new(big.Int).SetString(digits, 10)
	return hugeInt{types.Double(f), exact}, nil
}

// jsonList and jsonObject keep their source, so that what passes through an
// expression unchanged keeps its order of keys and its digits.
type (
	jsonList struct {
		traits.Lister
		raw json.RawMessage
	}
	jsonObject struct {
		traits.Mapper
		raw json.RawMessage
	}
)

// hugeInt is a whole number beyond 64 bits. It keeps its digits, and compares; it has no arithmetic.
type hugeInt struct {
	types.Double
	exact *big.Int
}

func (h hugeInt) Equal(other ref.Val) ref.Val { return types.Bool(h.Compare(other) == types.IntZero) }

func (h hugeInt) Compare(other ref.Val) ref.Val {
	if huge, ok := other.(hugeInt); ok {
		return types.Int(h.exact.Cmp(huge.exact))
	}
	return h.Double.Compare(other)
}

// adapter turns this package's values into CEL's.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case *Value:
		return value.decoded().cel
	case map[string]*Value:
		return types.NewDynamicMap(a, value)
	case map[string]any:
		return types.NewStringInterfaceMap(a, value)
	case stepsValue:
		return types.NewStringInterfaceMap(a, value.fields())
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func elements(iterable traits.Iterable) []ref.Val {
	var all []ref.Val
	for it := iterable.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}

// sortedMap is walked in the order of its keys. Go's order is random, and an
// expression must give the same list when it is evaluated again after a crash.
type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	keys := elements(m.Mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int { return strings.Compare(keyText(a), keyText(b)) })
	return types.NewRefValList(adapter{}, keys).Iterator()
}

func keyText(key ref.Val) string {
	if text, ok := key.(types.String); ok {
		return string(text)
	}
	return fmt.Sprint(key.Value())
}

var errTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", ontology.MaxValueBytes>>20)

func appendJSON(out []byte, value ref.Val) (_ []byte, err error) {
	switch value := value.(type) {
	case jsonList:
		out = append(out, value.raw...)
	case jsonObject:
		out = append(out, value.raw...)
	case hugeInt:
		out = value.exact.Append(out, 10)
	case types.Null:
		out = append(out, "null"...)
	case types.Bool:
		out = strconv.AppendBool(out, bool(value))
	case types.String, types.Int, types.Uint, types.Bytes:
		out = append(out, ontology.JSON(value.Value())...)
	case types.Double:
		digits, err := json.Marshal(float64(value))
		if err != nil {
			return nil, fmt.Errorf("%v is not a number that JSON can hold", float64(value))
		}
		out = append(out, digits...)
	case types.Timestamp, types.Duration:
		return appendJSON(out, value.ConvertToType(types.StringType))
	case *types.Optional:
		if !value.HasValue() {
			return appendJSON(out, types.NullValue)
		}
		return appendJSON(out, value.GetValue())
	case traits.Lister:
		out, err = appendEach(out, "[]", value, appendJSON)
	case traits.Mapper:
		out, err = appendEach(out, "{}", sortedMap{value}, func(out []byte, key ref.Val) ([]byte, error) {
			return appendJSON(append(append(out, ontology.JSON(keyText(key))...), ':'), value.Get(key))
		})
	case error:
		err = value
	default:
		err = fmt.Errorf("a %s is not a JSON value", value.Type().TypeName())
	}
	if len(out) > ontology.MaxValueBytes {
		return nil, errTooLarge
	}
	return out, err
}

func appendEach(out []byte, brackets string, from traits.Iterable, add func([]byte, ref.Val) ([]byte, error)) (_ []byte, err error) {
	out = append(out, brackets[0])
	for i, element := range elements(from) {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = add(out, element); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}
