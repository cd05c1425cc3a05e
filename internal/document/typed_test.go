package document

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAValueIsTypedByItsSchema(t *testing.T) {
	for _, c := range []struct{ schema, text, want string }{
		{`{"type":"string"}`, `007`, `"007"`},
		{`{"type":"string"}`, `{"a": 1}`, `"{\"a\": 1}"`},
		{`{"default":"1.0"}`, `2.10`, `"2.10"`},
		{`{"type":"integer"}`, "9007199254740993\n", `9007199254740993`},
		{`{"type":"integer","minimum":5}`, `3`, `3`},
		{`{"type":"integer"}`, `many`, `"many"`},
		{`{"type":"integer"}`, ``, `""`},
		{`{"type":"boolean"}`, `true`, `true`},
		{`{"type":"array"}`, `[a, 2]`, `["a",2]`},
		{`{"type":"object"}`, "\ufeffa: 1\r\n", `{"a":1}`},
		{`{"type":["string","null"]}`, `null`, `null`},
		{`{"type":["string","null"]}`, `5`, `"5"`},
		{`{"enum":[1,2]}`, `2`, `2`},
		{`{"enum":["1","2"]}`, `2`, `"2"`},
		{`{}`, `[1]`, `[1]`},
		{`{}`, `a: b`, `"a: b"`},
		{``, `5`, `"5"`},
	} {
		require.Equal(t, c.want, string(Typed(c.text, json.RawMessage(c.schema))), "%q as %s", c.text, c.schema)
	}
}
