package journal

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/tidemark-run/tidemark/ontology"
)

// Posting is one sealed line of a run's ledger. Unlike a step's entries, the
// ledger outlives the run's transcripts, and is kept as long as its outputs.
type Posting struct {
	Key   string
	Value json.RawMessage
}

func ledgerPlace(key string) string { return "ledger\x00" + key }

// Post appends to an open run's ledger, in one transaction. A key that the ledger has keeps its first value.
func (j *Journal) Post(ctx context.Context, id ontology.RunID, postings ...Posting) error {
	_, err := j.change(ctx, id, func(c *change) error {
		if c.Status.Settled() {
			return ErrClosed
		}
		box, err := j.box(c, id)
		for _, p := range postings {
			if err == nil {
				_, err = c.exec(`INSERT INTO ledger (run_id, name, position, sealed) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
					id, p.Key, c.next(), box.Seal(ledgerPlace(p.Key), p.Value))
			}
		}
		return err
	})
	return err
}

// Ledger returns a run's postings in order or, if key is set, the one with that key, if any.
func (j *Journal) Ledger(ctx context.Context, id ontology.RunID, key string) ([]Posting, error) {
	q := j.db.reader(ctx)
	box, err := j.box(q, id)
	if err != nil {
		return nil, err
	}
	scan := func(rows *sql.Rows) (p Posting, err error) {
		var sealed []byte
		if err = rows.Scan(&p.Key, &sealed); err == nil {
			p.Value, err = box.Open(ledgerPlace(p.Key), sealed)
		}
		return p, err
	}
	const query = `SELECT name, sealed FROM ledger WHERE run_id = $1`
	if key != "" {
		return all(q, scan, query+` AND name = $2`, id, key)
	}
	return all(q, scan, query+` ORDER BY position`, id)
}
