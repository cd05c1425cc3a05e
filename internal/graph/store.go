// Package graph is the narrow property-graph interface that the catalog and
// provenance stand on. Its stores hold no domain logic.
package graph

import (
	"context"

	"github.com/tidemark-run/tidemark/ontology"
)

// Store is a property graph, safe for concurrent use. A store that cannot be
// reached fails with ontology.CodeUnavailable.
//
// Where a method takes property names, none means all.
type Store interface {
	// Commit applies the whole batch durably, or none of it.
	Commit(ctx context.Context, batch Batch) error
	// Get returns the nodes that exist, by id.
	Get(ctx context.Context, ids []string, properties ...string) (map[string]Node, error)
	// Find returns one page of nodes, and the cursor of the next page or "".
	Find(ctx context.Context, query Query) (nodes []Node, next string, err error)
	// Neighbours returns the edges at some nodes, in no promised order.
	Neighbours(ctx context.Context, walk Walk) ([]Link, error)
	// Search returns the best candidates from one of the store's indexes, best first.
	Search(ctx context.Context, search Search) ([]Hit, error)
	Close() error
}

// Node is a node. Ids are unique across labels, and a node keeps its first label.
type Node struct {
	ID    string
	Label ontology.Label
	Props Props

	// The fields below are written, but read back only by Query.Whole.

	// Order places the node among those of its label in Find. Empty means its id.
	Order string
	// Text puts the node in the full-text index. The zero value keeps it out.
	Text Text
	// Vector puts the node in the vector index.
	Vector []float32
}

// Text is what a node is found by. A word counts most in Name and least in Body.
type Text struct{ Name, Description, Body string }

// The weights of a match in a Text's name and body, where its description has 1.
const (
	NameWeight = 2.0
	BodyWeight = 0.3
)

// Edge is an edge. There is at most one of a type from one node to another.
type Edge struct {
	From  string
	Type  ontology.Relation
	To    string
	Props Props
}

// Query selects nodes, in the order of Node.Order. Ties come in a stable order.
type Query struct {
	// Label is empty for every node, and ids then stand in for Node.Order.
	Label ontology.Label
	// Where holds strings, numbers or booleans that properties must equal. It
	// is a filter, not an index.
	Where Props
	// From and Before bound Node.Order: at least From, and less than Before. Empty is no bound.
	From, Before string
	Cursor       string
	// Limit defaults to DefaultLimit.
	Limit      int
	Properties []string
	// Whole also reads each node's Order, Text and Vector. Text may have lost its case and punctuation.
	Whole bool
}

// DefaultLimit is the size of a page or a search that names none.
const DefaultLimit = 100

// Walk selects the edges that leave some nodes or, with Incoming, arrive at them.
type Walk struct {
	IDs []string
	// Types is empty for every type.
	Types    []ontology.Relation
	Incoming bool
	// Properties are those to read from the far nodes.
	Properties []string
}

// Link is an edge and the node at its far end.
type Link struct {
	Edge Edge
	Node Node
}

// Search asks for nodes like a text or, when Vector is set, like a vector.
type Search struct {
	// Text is plain words, never query syntax. A node matches if it has any of
	// them, after stemming; see Words.
	Text string
	// Vector is compared with the stored vectors of the same length.
	Vector []float32
	// Labels is empty for every label.
	Labels []ontology.Label
	// Limit defaults to DefaultLimit.
	Limit      int
	Properties []string
}

// Hit is a node found by Search. A vector's Score is the cosine. A text's is
// positive, and comparable only within one search.
type Hit struct {
	Node  Node
	Score float64
}
