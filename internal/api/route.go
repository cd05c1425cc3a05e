package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tidemark-run/tidemark/internal/auth"
	"github.com/tidemark-run/tidemark/ontology"
)

// Limits on a request's body.
const (
	maxSmallBody   = 1 << 20
	maxValueBody   = 2 * ontology.MaxValueBytes // for bodies that carry inputs or results
	maxCatalogBody = 64 << 20
)

// operation describes a route.
type operation struct {
	// Pattern is a method and a path, as in "GET /api/runs/{id}".
	Pattern     string
	ID, Summary string
	// MaxBody is maxSmallBody when zero.
	MaxBody int64
}

// route serves handle's result as JSON. I holds the parameters, by huma's tags, and may have a Body.
func route[I, O any](s *server, op operation, handle func(context.Context, ontology.Principal, *I) (O, error)) {
	type response struct{ Body O }
	register(s, op.huma(), func(ctx context.Context, p ontology.Principal, in *I) (*response, error) {
		out, err := handle(ctx, p, in)
		return &response{out}, err
	})
}

// command is a route that answers 204 and no body.
func command[I any](s *server, op operation, handle func(context.Context, ontology.Principal, *I) error) {
	register(s, op.huma(), func(ctx context.Context, p ontology.Principal, in *I) (*struct{}, error) {
		return nil, handle(ctx, p, in)
	})
}

func register[I, O any](s *server, op huma.Operation, handle func(context.Context, ontology.Principal, *I) (*O, error)) {
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		if withinLimit(w, r, op.MaxBodyBytes) {
			r.Header.Set("Content-Type", jsonType) // every body is JSON, whatever `curl -d` calls it
			next(ctx)
		}
	}}
	huma.Register(s.rest, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, auth.Principal(ctx), in)
		if err != nil {
			return nil, s.problemFor(ctx, op.OperationID, err)
		}
		return out, nil
	})
}

func (op operation) huma() huma.Operation {
	method, path, _ := strings.Cut(op.Pattern, " ")
	if op.MaxBody == 0 {
		op.MaxBody = maxSmallBody
	}
	return huma.Operation{
		Method: method, Path: path, OperationID: op.ID, Summary: op.Summary, Tags: []string{strings.Split(path, "/")[2]},
		MaxBodyBytes: op.MaxBody, BodyReadTimeout: time.Minute,
		// A body is decoded once, strictly. The service checks its values, the same way for every door.
		SkipValidateBody: true,
	}
}

// withinLimit refuses a body by its declared length, before any of it is read.
func withinLimit(w http.ResponseWriter, r *http.Request, limit int64) bool {
	if r.ContentLength <= limit {
		return true
	}
	writeProblem(w, newProblem(ontology.CodeLimit, "the request's body is over the limit of %d MiB", limit>>20))
	return false
}

// PageQuery holds the parameters of every paged list.
type PageQuery struct {
	Cursor string `query:"cursor" doc:"The previous page's next."`
	Limit  int    `query:"limit" minimum:"0" maximum:"1000" doc:"The most items to return. 0 takes the default."`
}

// whole is a list that is short enough to be one page.
func whole[T any](items []T, err error) (ontology.Page[T], error) {
	return ontology.Page[T]{Items: append([]T{}, items...)}, err
}

// pageByName pages a list that is held whole. The cursor is the last name of the page before.
func pageByName[T any](items []T, query PageQuery, name func(T) string) ontology.Page[T] {
	page := ontology.Page[T]{Items: slices.DeleteFunc(append([]T{}, items...), func(item T) bool { return name(item) <= query.Cursor })}
	slices.SortFunc(page.Items, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	if query.Limit > 0 && len(page.Items) > query.Limit {
		page.Items, page.Next = page.Items[:query.Limit], name(page.Items[query.Limit-1])
	}
	return page
}

// orZero reads a body that may be absent.
func orZero[T any](body *T) (value T) {
	if body != nil {
		value = *body
	}
	return value
}

// NamePath is the name in a resource's URL.
type NamePath struct {
	Name string `path:"name"`
}

// PriorityHeader carries a priority for a request whose body names none.
type PriorityHeader struct {
	Priority ontology.Priority `header:"x-resource-priority" doc:"interactive, orchestration or background."`
}
