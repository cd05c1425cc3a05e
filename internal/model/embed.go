package model

import (
	"context"
	"slices"
	"time"

	o "github.com/tidemark-run/tidemark/ontology"
)

// embedBatch is the largest batch that common servers take by default.
const embedBatch = 32

// Embed returns one vector for each text, in order. It never uses a fallback,
// because two models' vectors cannot be compared.
func (r *Router) Embed(ctx context.Context, route string, texts []string) ([][]float32, error) {
	found, err := r.route(route)
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, embedBatch) {
		part, err := found.embed(ctx, batch)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, part...)
	}
	if slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 || len(v) != len(vectors[0]) }) {
		return nil, found.failf(o.CodeModelRefused, "the server did not give each text one vector of the same length")
	}
	return vectors, nil
}

func (r *route) embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	ctx, span := r.watch.start(ctx, "embeddings")
	var server served
	var reply Reply
	defer func() { r.watch.end(ctx, span, server.model, reply, err) }()
	if err := r.enter(ctx, orchestration); err != nil {
		return nil, err
	}
	defer r.leave(ctx, orchestration)

	began := time.Now()
	var answer struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
		Usage struct {
			Prompt int64 `json:"prompt_tokens"`
		}
	}
	server, failure := r.discover(ctx)
	if failure == nil {
		body := map[string]any{"model": server.model, "input": texts, "encoding_format": "float"}
		for key, value := range r.ExtraBody {
			if string(value) == "null" {
				delete(body, key)
			} else {
				body[key] = value
			}
		}
		failure = r.fetch(ctx, r.stall, "embeddings", body, &answer)
	}
	reply.Active, reply.Usage.InputTokens = time.Since(began), answer.Usage.Prompt
	if failure != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if failure != nil {
		return nil, failure
	}
	vectors = make([][]float32, len(texts))
	for i, item := range answer.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if 0 <= i && i < len(vectors) {
			vectors[i] = item.Embedding
		}
	}
	return vectors, nil
}
