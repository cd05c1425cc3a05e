package api

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/auth"
	o "github.com/tidemark-run/tidemark/ontology"
)

func (s *server) tokens() {
	route(s, operation{Pattern: "POST /api/tokens", ID: "addToken", Summary: "Make a named token; the reply shows it once"},
		func(ctx context.Context, p o.Principal, in *struct{ Body auth.TokenRequest }) (auth.Token, error) {
			return s.svc.AddToken(ctx, p, in.Body)
		})
	route(s, operation{Pattern: "GET /api/tokens", ID: "listTokens", Summary: "List the named tokens"},
		func(ctx context.Context, p o.Principal, _ *struct{}) (o.Page[auth.Token], error) {
			return whole(s.svc.Tokens(ctx, p))
		})
	command(s, operation{Pattern: "DELETE /api/tokens/{name}", ID: "removeToken", Summary: "Revoke a named token"},
		func(ctx context.Context, p o.Principal, in *NamePath) error {
			return s.svc.RemoveToken(ctx, p, in.Name)
		})
}
