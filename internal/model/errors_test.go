package model

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAComplaintQuotesNoCredential(t *testing.T) {
	route := replying(t, 400, `{"error":{"message":"1 of sk-key, sk-key-of-gateway, Bearer t0ken and t0ken is wrong"}}`).route()
	route.APIKey = "sk-key\n"
	route.Headers = map[string]string{"X-Gateway": "sk-key-of-gateway", "Authorization": "Bearer t0ken", "X-Version": "1"}
	_, err := router(t, route).Chat(t.Context(), asking("x", nil))
	require.ErrorContains(t, err, "1 of ***, ***, *** and *** is wrong")
}
