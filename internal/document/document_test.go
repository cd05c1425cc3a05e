package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/ontology"
)

func parsed(t *testing.T, source string) *Doc {
	t.Helper()
	doc, faults := Parse("f", []byte(source))
	require.Empty(t, faults)
	return doc
}

func TestParseKeepsWhatWasWritten(t *testing.T) {
	for source, want := range map[string]string{
		"":                                      `null`,
		"\ufeffa: |\r\n  x\r\n  y\r\n":          `{"a":"x\ny\n"}`,
		"\xff\xfea\x00:\x00 \x001\x00":          `{"a":1}`,
		"---\nb: 1\na: 2\n---\n":                `{"b":1,"a":2}`,
		"[9007199254740993, 1.10, 1e3,]":        `[9007199254740993,1.10,1e3]`,
		"- 123456789012345678901234567":         `[123456789012345678901234567]`,
		"[no, 2024-01-02, 0123, True]":          `["no","2024-01-02","0123",true]`,
		"[1_000, 0x10, .5, +2, ~]":              `[1000,16,0.5,2,null]`,
		"{\t\"a\":\"\\ud83d\\ude00\\/\"}":       `{"a":"😀/"}`,
		"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}": `{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}`,
	} {
		assert.Equal(t, want, string(parsed(t, source).JSON()), source)
	}
}

func TestParseNamesTheCauseAndTheLine(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 80; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for source, want := range map[string]string{
		"a: 1\na: 2":                    `f:2: key "a" appears twice (first on line 1)`,
		"{\"a\": 1,\n\"a\": 2}":         `f:2: key "a" appears twice`,
		"a: 1\nb: {{ x }}":              "f:2: put quotes around",
		"a:\n  b: 1\n  c: {{ x }} more": "f:3: not valid YAML: put quotes around",
		"a: 1\nb: say: this\n":          `f:2: not valid YAML: put quotes around a value that holds ": "`,
		"a: 1\nb: \"x\" == y\n":         "f:2: not valid YAML: a value that starts with a quote",
		"```yaml\na: 1\n```":            "f:1: not valid YAML: remove the ``` lines",
		"a:\u00a01\nb: 2":               "no-break space",
		"a:\n\tb: 1":                    "f:2: not valid YAML: indent with spaces",
		"a: 1\nwhen: !inputs.dry":       "f:2: YAML reads !inputs.dry as a tag",
		"a: 1\n---\nb: 2":               "f:2: a second document",
		"a: 1\nb: caf\xe9":              "f:2: the text is not UTF-8",
		"a: .inf":                       "f:1: .inf is not a number",
		"a: &a [*a]":                    "inside its own anchor",
		bomb:                            "with its aliases expanded, the file is larger than the limit of 4 MiB",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested deeper",
		strings.Repeat("a", ontology.MaxDefinitionBytes+1):  "larger than the limit of 4 MiB",
	} {
		doc, faults := Parse("f", []byte(source))
		assert.Nil(t, doc)
		require.Len(t, faults, 1, want)
		assert.Contains(t, faults[0].String(), want)
	}
	_, faults := Parse("f.json", []byte("{\n\"a\": 1,\n}"))
	assert.Contains(t, faults[0].String(), "f.json:3: not valid JSON")
}

func TestDecodeReportsEveryFaultAndKeepsTheRest(t *testing.T) {
	var def ontology.Definition
	faults := parsed(t, `$schema: x
name: 12
barrier: yes
budget: {tokens: 1e6}
steps:
  - id: a
    dependson: [b]
    max_turns: many
    timeout: soon
  - {id: b, depends_on: a, max_turns: "3", timeout: 90, args: {n: 9007199254740993}}
`).Decode(&def)
	assert.Equal(t, `[f:7: unknown key "dependson" (did you mean "depends_on"?) `+
		`f:8: max_turns must be a whole number, not text `+
		`f:9: timeout: "soon" is not a duration: write 90s, 5m, 2h or 7d]`, fmt.Sprint(faults))
	assert.Equal(t, `{"name":"12","budget":{"tokens":1000000},"barrier":true,"steps":[{"id":"a"},`+
		`{"id":"b","depends_on":["a"],"max_turns":3,"timeout":"1m30s","args":{"n":9007199254740993}}]}`, string(ontology.JSON(def)))
}

func TestFaultsAreBounded(t *testing.T) {
	var into struct {
		Steps []struct{} `json:"steps"`
		Name  string     `json:"name"`
	}
	faults := parsed(t, "steps: ["+strings.Repeat("1, ", 5000)+"]\nname: kept").Decode(&into)
	require.Len(t, faults, MaxFaults+1)
	assert.Contains(t, faults[MaxFaults].Message, "the rest are not listed")
	assert.Equal(t, "kept", into.Name)
}

func TestMapStringsRewritesASharedValueOnce(t *testing.T) {
	doc := parsed(t, "a: &a x\nb: [*a, 1]\nc: bad")
	faults := doc.MapStrings(func(_ []any, s string) (string, error) {
		if s == "bad" {
			return "", errors.New("unset")
		}
		return s + "!", nil
	})
	assert.Equal(t, "[f:3: unset]", fmt.Sprint(faults))
	assert.Equal(t, `{"a":"x!","b":["x!",1],"c":"bad"}`, string(doc.JSON()))
}

func TestFaultfTakesTheNearestLine(t *testing.T) {
	for _, source := range []string{"a:\n  - 1\n  - b: 2", "{\"a\": [\n1,\n{\"b\": 2}]}"} {
		assert.Equal(t, "f:3: x", parsed(t, source).Faultf([]any{"a", 1, "missing"}, "x").String())
	}
	assert.Equal(t, "x", (*Doc)(nil).Faultf([]any{"a"}, "x").String())
}

func TestSuggest(t *testing.T) {
	known := []string{"task", "tools", "depends_on", "mcpServers"}
	for word, want := range map[string]string{"tsak": "task", "depends": "depends_on", "mcp_servers": "mcpServers"} {
		assert.Equal(t, fmt.Sprintf(" (did you mean %q?)", want), Suggest(word, known))
	}
	assert.Empty(t, Suggest("banana", known))
}

func TestSchema(t *testing.T) {
	schema, err := CompileSchema(json.RawMessage(`{"required":["a"],"properties":{"n":{"maximum":9007199254740992}}}`))
	require.NoError(t, err)
	assert.NoError(t, schema.Validate(json.RawMessage(`{"a":1,"n":9007199254740992}`)))
	assert.ErrorContains(t, schema.Validate(json.RawMessage(`{"a":1,"n":9007199254740993}`)), "at '/n': maximum")
	assert.EqualError(t, schema.Validate(json.RawMessage(`{}`)), "missing property 'a'")

	_, err = CompileSchema(json.RawMessage(`{"$ref":"file://` + t.TempDir() + `/other.json"}`))
	assert.ErrorContains(t, err, "never loaded")
	_, err = CompileSchema(json.RawMessage(`{"type":"str"}`))
	assert.ErrorContains(t, err, "not a JSON Schema: at '/type'")
}

func FuzzParse(f *testing.F) {
	f.Add("name: a\nsteps: [&s {id: 0x1, args: {n: 1.0}}, {<<: *s}]")
	f.Add(`{"name":"a","steps":[{"id":"b","max_turns":1e2}]}`)
	f.Fuzz(func(t *testing.T, source string) {
		if doc, _ := Parse("f", []byte(source)); doc != nil {
			require.True(t, json.Valid(doc.JSON()))
			doc.Decode(new(ontology.Definition))
		}
	})
}
