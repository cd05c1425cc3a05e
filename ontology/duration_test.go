package ontology

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "1h30m": 90 * time.Minute, "1.5d": 36 * time.Hour} {
		got, err := ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got.Std(), text)
	}
	for _, text := range []string{"", "d", "-1d", "12h1d", "200000d"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestANullDurationIsUnset(t *testing.T) {
	var request DispatchRequest
	require.NoError(t, json.Unmarshal([]byte(`{"wait": null}`), &request))
	assert.Zero(t, request.Wait)
}
