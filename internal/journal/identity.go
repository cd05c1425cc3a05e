package journal

import (
	"context"
	"crypto/rand"

	"github.com/tidemark-run/tidemark/ontology"
)

// ID names this journal among others. The first call makes it up, and every worker then gets the same.
func (j *Journal) ID(ctx context.Context) (id string, err error) {
	const kind, name = "journal", "id"
	key := j.keys.Current()
	err = j.db.write(ctx, func(q querier) error {
		_, err := q.exec(`INSERT INTO items (kind, name, key_id, sealed) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			kind, name, key.ID, key.Box("item/"+kind, nil).Seal(name, ontology.JSON(rand.Text()[:12])))
		return err
	})
	if err == nil {
		_, err = j.Item(ctx, kind, name, &id)
	}
	return id, err
}
