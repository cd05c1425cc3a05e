package model

import (
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/config"
)

func TestNullInExtraBodyRemovesAFieldOfAnEmbeddingRequest(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			assert.JSONEq(t, `{"model":"m","input":["x"],"dimensions":1}`, string(body))
		}
		_, _ = io.WriteString(w, `{"data":[{"embedding":[1]}]}`)
	}))
	extra := map[string]json.RawMessage{"dimensions": []byte("1"), "temperature": []byte("null"), "encoding_format": []byte("null")}
	_, err := router(t, config.Route{BaseURL: url, Model: "m", ContextWindow: 512, ExtraBody: extra}).Embed(t.Context(), "", []string{"x"})
	require.NoError(t, err)
}
