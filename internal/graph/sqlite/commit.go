package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tidemark-run/tidemark/internal/graph"
)

const (
	selectNumber = `SELECT n FROM nodes WHERE id = ?`
	selectProps  = `SELECT n, props, bulk FROM nodes WHERE id = ?`
	insertNode   = `INSERT OR IGNORE INTO nodes (id, label, ord, props, bulk) VALUES (?, ?, ?, ?, ?)`
	updateNode   = `UPDATE nodes SET ord = ?, props = ?, bulk = ? WHERE n = ?`
	updateProps  = `UPDATE nodes SET props = ?, bulk = ? WHERE n = ?`
	deleteNode   = `DELETE FROM nodes WHERE n = ?`
	insertEdge   = `INSERT OR REPLACE INTO edges (src, type, dst, props) VALUES (?, ?, ?, ?)`
	deleteEdge   = `DELETE FROM edges WHERE src = ? AND type = ? AND dst = ?`
	deleteType   = `DELETE FROM edges WHERE src = ? AND type = ?`
	deleteOut    = `DELETE FROM edges WHERE src = ?`
	deleteIn     = `DELETE FROM edges WHERE dst = ?`
	insertHead   = `INSERT INTO heads (rowid, name, description) VALUES (?, ?, ?)`
	deleteHead   = `DELETE FROM heads WHERE rowid = ?`
	insertBody   = `INSERT INTO bodies (rowid, body) VALUES (?, ?)`
	deleteBody   = `DELETE FROM bodies WHERE rowid = ?`
	insertVector = `INSERT INTO vectors (n, vector) VALUES (?, ?)`
	deleteVector = `DELETE FROM vectors WHERE n = ?`
)

// Commit implements graph.Store.
func (s *Store) Commit(ctx context.Context, batch graph.Batch) error {
	if err := batch.Check(); err != nil {
		return err
	}
	err := ctx.Err()
	if err == nil {
		err = s.file.Write(func() error {
			w := &write{db: s.file.Within, numbers: map[string]int64{}}
			w.apply(&batch)
			return w.err
		})
	}
	if err != nil {
		return fmt.Errorf("graph: commit: %w", err)
	}
	return nil
}

// write is one transaction. After its first error it does nothing.
type write struct {
	db *sql.DB
	// numbers remembers nodes by id; 0 is a node that does not exist.
	numbers map[string]int64
	err     error
}

func (w *write) apply(batch *graph.Batch) {
	for _, id := range batch.Delete {
		w.delete(id)
	}
	for _, edge := range batch.Unlink {
		if edge.To == "" {
			w.exec(deleteType, w.number(edge.From), string(edge.Type))
		} else {
			w.exec(deleteEdge, w.number(edge.From), string(edge.Type), w.number(edge.To))
		}
	}
	created := make(map[string]bool, len(batch.Create))
	for i := range batch.Create {
		if node := &batch.Create[i]; w.create(node) {
			created[node.ID] = true
			w.index(node)
		}
	}
	w.put(batch.Put)
	for _, revision := range batch.Revisions(created) {
		w.revise(revision)
	}
	for _, edge := range batch.Edges {
		w.link(edge)
	}
}

func (w *write) delete(id string) {
	if n := w.number(id); n != 0 {
		w.unindex(n)
		w.exec(deleteOut, n)
		w.exec(deleteIn, n)
		w.exec(deleteNode, n)
		w.numbers[id] = 0
	}
}

// create reports whether it added the node.
func (w *write) create(node *graph.Node) bool {
	props, bulk := encode(node.Props)
	result := w.exec(insertNode, node.ID, string(node.Label), cmp.Or(node.Order, node.ID), props, bulk)
	if w.err != nil {
		return false
	}
	var added int64
	if added, w.err = result.RowsAffected(); added == 0 {
		return false
	}
	w.numbers[node.ID], w.err = result.LastInsertId()
	return true
}

// put indexes in a pass of its own, since FTS5 writes out a segment whenever
// certain other statements come between its inserts.
func (w *write) put(nodes []graph.Node) {
	last := make(map[string]int, len(nodes))
	for i := range nodes {
		node := &nodes[i]
		last[node.ID] = i
		if n := w.number(node.ID); n == 0 {
			w.create(node)
		} else {
			props, bulk := encode(node.Props)
			w.exec(updateNode, cmp.Or(node.Order, node.ID), props, bulk, n)
			w.unindex(n)
		}
	}
	for i := range nodes {
		if last[nodes[i].ID] == i {
			w.index(&nodes[i])
		}
	}
}

func (w *write) index(node *graph.Node) {
	n := w.numbers[node.ID]
	if node.Text != (graph.Text{}) {
		w.exec(insertHead, n, node.Text.Name, node.Text.Description)
	}
	if node.Text.Body != "" {
		w.exec(insertBody, n, node.Text.Body)
	}
	if len(node.Vector) > 0 {
		w.exec(insertVector, n, encodeVector(node.Vector))
	}
}

func (w *write) unindex(n int64) {
	w.exec(deleteHead, n)
	w.exec(deleteBody, n)
	w.exec(deleteVector, n)
}

func (w *write) revise(revision *graph.Revision) {
	var n int64
	var small, long []byte
	if w.scan(selectProps, revision.ID, &n, &small, &long); w.err != nil {
		return
	}
	var props graph.Props
	if props, w.err = decode(nil, small, long); w.err != nil {
		return
	}
	revision.Apply(props)
	if n != 0 {
		encoded, bulk := encode(props)
		w.exec(updateProps, encoded, bulk, n)
	} else if revision.Label != "" {
		w.create(&graph.Node{ID: revision.ID, Label: revision.Label, Props: props})
	}
}

func (w *write) link(edge graph.Edge) {
	from, to := w.number(edge.From), w.number(edge.To)
	if from == 0 || to == 0 {
		return
	}
	var props any
	if len(edge.Props) > 0 {
		props = text(edge.Props)
	}
	w.exec(insertEdge, from, string(edge.Type), to, props)
}

func (w *write) number(id string) int64 {
	n, known := w.numbers[id]
	if !known {
		w.scan(selectNumber, id, &n)
		w.numbers[id] = n
	}
	return n
}

func (w *write) exec(query string, args ...any) (result sql.Result) {
	if w.err == nil {
		result, w.err = w.db.Exec(query, args...)
	}
	return result
}

// scan leaves its destinations alone when there is no such node.
func (w *write) scan(query, id string, into ...any) {
	if w.err != nil {
		return
	}
	if err := w.db.QueryRow(query, id).Scan(into...); !errors.Is(err, sql.ErrNoRows) {
		w.err = err
	}
}
