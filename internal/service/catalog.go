package service

import (
	"context"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// maxSearchText bounds the words of a search, in bytes.
const maxSearchText = 8 << 10

// List returns a page of the entries that p may see. An empty kind lists workflows, skills and agents.
func (s *Service) List(ctx context.Context, p ontology.Principal, kind catalog.Kind, cursor string, limit int) (ontology.Page[catalog.Entry], error) {
	page := ontology.Page[catalog.Entry]{Items: []catalog.Entry{}, Next: cursor}
	if err := policy.CheckScope(p, ontology.ScopeRun, ontology.ScopeRead); err != nil {
		return page, err
	}
	if kind == catalog.KindTool {
		return page, ontology.Failf(ontology.CodeInvalid, "tools are not stored: /api/tools lists those of the live servers")
	}
	if limit <= 0 {
		limit = graph.DefaultLimit
	}
	// Each read asks only for what the page lacks, so the last cursor never skips an entry.
	for {
		stored, err := s.Catalog.List(ctx, kind, page.Next, limit-len(page.Items))
		if err != nil {
			return page, err
		}
		for _, entry := range stored.Items {
			if s.Policy.MayBrowse(p, entry.Name) {
				page.Items = append(page.Items, entry)
			}
		}
		if page.Next = stored.Next; page.Next == "" || len(page.Items) >= limit {
			return page, nil
		}
	}
}

// Search ranks the entries that p may run, or the tools that p may use. An empty kind searches all but tools.
func (s *Service) Search(ctx context.Context, p ontology.Principal, text string, kind catalog.Kind, limit int) ([]catalog.Hit, error) {
	if err := policy.CheckScope(p, ontology.ScopeRun, ontology.ScopeRead); err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" || len(text) > maxSearchText {
		return nil, ontology.Failf(ontology.CodeInvalid, "a search needs some words, and at most %d KiB of them", maxSearchText>>10)
	}
	query := catalog.Query{Text: text, Limit: limit, Permits: func(entry catalog.Entry) bool {
		if entry.Kind == catalog.KindTool {
			return s.Policy.MayUse(p, entry.Name)
		}
		return s.Policy.MayRun(p, entry.Name)
	}}
	if kind != "" {
		query.Kinds = []catalog.Kind{kind}
	}
	return s.Catalog.Search(ctx, query)
}

// Show returns the whole of an entry. A prefix such as "skill:" picks among kinds that share the name.
func (s *Service) Show(ctx context.Context, p ontology.Principal, name string) (*catalog.Detail, error) {
	entry, err := s.browse(ctx, p, name)
	if err != nil {
		return nil, err
	}
	return s.Catalog.Show(ctx, entry)
}

// Export writes an entry in one of catalog.Export's formats.
func (s *Service) Export(ctx context.Context, p ontology.Principal, name, format string) (catalog.Export, error) {
	entry, err := s.browse(ctx, p, name)
	if err != nil {
		return catalog.Export{}, err
	}
	return s.Catalog.Export(ctx, entry, format)
}

// Remove deletes an entry. Runs under way keep their own copy.
func (s *Service) Remove(ctx context.Context, p ontology.Principal, name string) error {
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return err
	}
	entry, err := s.Catalog.Lookup(ctx, name, s.Policy.Browsable(p))
	if err != nil {
		return err
	}
	return s.Catalog.Remove(ctx, entry)
}

// browse looks up an entry that p may see. A refusal does not tell whether the name is stored.
func (s *Service) browse(ctx context.Context, p ontology.Principal, name string) (catalog.Entry, error) {
	_, bare := catalog.SplitName(name)
	if !s.Policy.MayBrowse(p, bare) {
		return catalog.Entry{}, s.Policy.CheckRun(p, bare)
	}
	entry, err := s.Catalog.Lookup(ctx, name, s.Policy.Browsable(p))
	if err == nil && !s.Policy.MayBrowse(p, entry.Name) { // a skill answers to other spellings too
		return catalog.Entry{}, s.Policy.CheckRun(p, entry.Name)
	}
	return entry, err
}
