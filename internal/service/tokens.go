package service

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// AddToken makes a named token. Only the result holds its secret.
func (s *Service) AddToken(ctx context.Context, p ontology.Principal, req auth.TokenRequest) (auth.Token, error) {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return auth.Token{}, err
	}
	return auth.AddToken(ctx, s.Journal, req)
}

// Tokens lists the named tokens.
func (s *Service) Tokens(ctx context.Context, p ontology.Principal) ([]auth.Token, error) {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return nil, err
	}
	return auth.Tokens(ctx, s.Journal)
}

// RemoveToken revokes a named token.
func (s *Service) RemoveToken(ctx context.Context, p ontology.Principal, name string) error {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return err
	}
	return auth.RemoveToken(ctx, s.Journal, name)
}
