package document

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPatternsMayUseWhatGoLacks(t *testing.T) {
	schema, err := CompileSchema([]byte(`{"properties": {
		"email": {"pattern": "^(?!\\.)(?!.*\\.\\.)[\\w.]+@\\w+$"},
		"long": {"pattern": "^\\u0061{1,100000}$"}}}`))
	require.NoError(t, err)
	assert.NoError(t, schema.Validate([]byte(`{"email": "a.b@c", "long": "aa"}`)))
	assert.ErrorContains(t, schema.Validate([]byte(`{"email": "a..b@c"}`)), "email")
	assert.ErrorContains(t, schema.Validate([]byte(`{"long": "b"}`)), "long")

	_, err = CompileSchema([]byte(`{"pattern": "("}`))
	assert.Error(t, err)
}
