package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// checkKeys refuses a keyring that is foreign to the journal, or that lacks a
// key which something still needs.
func (j *Journal) checkKeys(ctx context.Context) error {
	return j.db.write(ctx, func(q querier) error {
		used, err := all(q, scanValue[string], `SELECT id FROM deployment_keys`)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(used), func(id string) bool { _, err := j.keys.Find(id); return err == nil })
		if len(used) > 0 && len(missing) == len(used) {
			return errors.New("the journal was written with another deployment key: restore that key, or use a new journal")
		}
		for _, id := range missing {
			needed, err := exists(q, `SELECT 1 FROM runs WHERE key_id = $1 AND erased < 2 UNION ALL SELECT 1 FROM items WHERE key_id = $1`, id)
			if err != nil {
				return err
			}
			if needed {
				return fmt.Errorf("the journal still holds content under deployment key %s: list that key after the new one until its runs are erased", id)
			}
			if _, err := q.exec(`DELETE FROM deployment_keys WHERE id = $1`, id); err != nil {
				return err
			}
		}
		_, err = q.exec(`INSERT INTO deployment_keys (id) VALUES ($1) ON CONFLICT DO NOTHING`, j.keys.Current().ID)
		return err
	})
}

// Reseal moves the items to the current key, so that they need no older one.
// Every worker that shares the journal must already have that key.
func (j *Journal) Reseal(ctx context.Context) error { return j.db.write(ctx, j.resealItems) }

// Key is the deployment key that the run was admitted under.
func (j *Journal) Key(ctx context.Context, id ontology.RunID) (*seal.Key, error) {
	keyID, err := one(j.db.reader(ctx), scanValue[string], `SELECT key_id FROM runs WHERE id = $1`, id)
	if err != nil {
		return nil, noSuchRun(id, err)
	}
	return j.keys.Find(keyID)
}

// box returns the box of a run's content, or CodeErased.
func (j *Journal) box(q querier, id ontology.RunID) (*seal.Box, error) {
	if box, ok := j.boxes.Get(id); ok {
		return box, nil
	}
	run, err := findRun(q, id)
	if err != nil {
		return nil, err
	}
	if run.salt == nil {
		return nil, erased(id)
	}
	key, err := j.keys.Find(run.KeyID)
	if err != nil {
		return nil, err
	}
	box := key.Box(string(id), run.salt)
	j.boxes.Add(id, box)
	return box, nil
}

func erased(id ontology.RunID) error {
	return ontology.Failf(ontology.CodeErased, "the content of %s has been erased", id)
}

func openJSON(box *seal.Box, place string, sealed []byte, into any) error {
	plain, err := box.Open(place, sealed)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}
