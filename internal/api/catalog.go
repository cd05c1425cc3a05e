package api

import (
	"context"

	"github.com/tidemark-run/tidemark/internal/catalog"
	o "github.com/tidemark-run/tidemark/ontology"
)

type ingestRequest struct {
	Files []catalog.File `json:"files"`
}

type catalogQuery struct {
	PageQuery
	Kind string `query:"kind" doc:"workflows, skills or agents; for a search also tools. Absent: all but tools."`
	Text string `query:"q" doc:"Words to search for. Hits come best first, on one page."`
}

// catalogItem is an entry of a list or a hit of a search.
type catalogItem struct {
	catalog.Entry
	Score      float64       `json:"score,omitempty" doc:"Orders the hits of one search."`
	Match      catalog.Match `json:"match,omitempty" enum:"weak,fair,strong"`
	Matched    []string      `json:"matched,omitempty" doc:"The words of the search that the entry has."`
	Fit        float64       `json:"fit,omitempty" doc:"Their share of the search's words."`
	Similarity float64       `json:"similarity,omitempty" doc:"The cosine of the vectors, where there is an embedding route."`
}

func (s *server) catalog() {
	route(s, operation{Pattern: "POST /api/catalog", ID: "ingest", Summary: "Store definitions, templates and skills", MaxBody: maxCatalogBody},
		func(ctx context.Context, p o.Principal, in *struct{ Body ingestRequest }) (catalog.Report, error) {
			return s.svc.Ingest(ctx, p, in.Body.Files)
		})
	route(s, operation{Pattern: "GET /api/catalog", ID: "listCatalog", Summary: "List or search the catalog"}, s.listCatalog)
	route(s, operation{Pattern: "GET /api/catalog/{name}", ID: "showEntry", Summary: "A workflow, a skill or an agent"},
		func(ctx context.Context, p o.Principal, in *NamePath) (*catalog.Detail, error) {
			return s.svc.Show(ctx, p, in.Name)
		})
	route(s, operation{Pattern: "GET /api/catalog/{name}/export", ID: "exportEntry", Summary: "An entry in another format"},
		func(ctx context.Context, p o.Principal, in *struct {
			NamePath
			Format string `query:"format" doc:"json (the default), yaml, skill, bpmn or mermaid."`
		}) (catalog.Export, error) {
			return s.svc.Export(ctx, p, in.Name, in.Format)
		})
	command(s, operation{Pattern: "DELETE /api/catalog/{name}", ID: "removeEntry", Summary: "Remove an entry; runs under way keep their copy"},
		func(ctx context.Context, p o.Principal, in *NamePath) error { return s.svc.Remove(ctx, p, in.Name) })
	route(s, operation{Pattern: "GET /api/tools", ID: "listTools", Summary: "The live servers' tools that the caller may use"},
		func(ctx context.Context, p o.Principal, in *PageQuery) (o.Page[o.ToolListing], error) {
			tools, err := s.svc.Tools(ctx, p)
			return pageByName(tools, *in, func(tool o.ToolListing) string { return tool.Name }), err
		})
}

func (s *server) listCatalog(ctx context.Context, p o.Principal, in *catalogQuery) (o.Page[catalogItem], error) {
	page := o.Page[catalogItem]{Items: []catalogItem{}}
	kind, err := catalog.ParseKind(in.Kind)
	switch {
	case err != nil:
		return page, err
	case in.Text == "":
		entries, err := s.svc.List(ctx, p, kind, in.Cursor, in.Limit)
		for _, entry := range entries.Items {
			page.Items = append(page.Items, catalogItem{Entry: entry})
		}
		page.Next = entries.Next
		return page, err
	case in.Cursor != "":
		return page, o.Failf(o.CodeInvalid, "a search has one page, so it takes no cursor: raise limit instead")
	}
	hits, err := s.svc.Search(ctx, p, in.Text, kind, in.Limit)
	for _, hit := range hits {
		page.Items = append(page.Items, catalogItem{hit.Entry, hit.Score, hit.Match, hit.Matched, hit.Fit, hit.Similarity})
	}
	return page, err
}
