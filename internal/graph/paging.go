package graph

import (
	"encoding/base64"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// Limit is for stores: the size of a page or a search, with the default applied.
func Limit(asked int) int {
	if asked <= 0 {
		return DefaultLimit
	}
	return asked
}

// Cursor is for stores. It marks the last node of a page by its sort key and
// by whatever the store breaks ties with.
func Cursor(key, tie string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(key + "\x00" + tie))
}

// Position is for stores. It checks the query and returns the parts of its
// Cursor, which are empty on the first page.
func (q *Query) Position() (key, tie string, err error) {
	if q.Label != "" {
		if err := CheckNames(q.Label); err != nil {
			return "", "", err
		}
	}
	if err := q.Where.check(); err != nil {
		return "", "", ontology.Failf(ontology.CodeInvalid, "graph: find: %v", err)
	}
	if q.Cursor == "" {
		return "", "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	key, tie, found := strings.Cut(string(decoded), "\x00")
	if err != nil || !found {
		return "", "", ontology.Failf(ontology.CodeInvalid, "the cursor is not one that a previous page gave")
	}
	return key, tie, nil
}

// Link is for stores. It makes the link from one of the walk's nodes to a far one.
func (w *Walk) Link(near string, relation ontology.Relation, props Props, far Node) Link {
	edge := Edge{From: near, Type: relation, To: far.ID, Props: props}
	if w.Incoming {
		edge.From, edge.To = edge.To, edge.From
	}
	return Link{Edge: edge, Node: far}
}
