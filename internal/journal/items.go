package journal

import (
	"context"
	"database/sql"
	"encoding/json"
)

// An item is a small sealed record that all workers share, such as a token's hash.
type item struct {
	kind, name string
	value      json.RawMessage
}

const itemQuery = `SELECT kind, name, key_id, sealed FROM items WHERE `

func (j *Journal) scanItem(rows *sql.Rows) (it item, err error) {
	var keyID string
	var sealed []byte
	if err := rows.Scan(&it.kind, &it.name, &keyID, &sealed); err != nil {
		return it, err
	}
	key, err := j.keys.Find(keyID)
	if err != nil {
		return it, err
	}
	it.value, err = key.Box("item/"+it.kind, nil).Open(it.name, sealed)
	return it, err
}

func (j *Journal) putItem(q querier, it item) error {
	_, err := j.insertItem(q, it, `UPDATE SET key_id = excluded.key_id, sealed = excluded.sealed`)
	return err
}

func (j *Journal) insertItem(q querier, it item, onConflict string) (written bool, err error) {
	key := j.keys.Current()
	changed, err := q.exec(`INSERT INTO items (kind, name, key_id, sealed) VALUES ($1, $2, $3, $4) ON CONFLICT (kind, name) DO `+onConflict,
		it.kind, it.name, key.ID, key.Box("item/"+it.kind, nil).Seal(it.name, it.value))
	return changed > 0, err
}

func (j *Journal) resealItems(q querier) error {
	old, err := all(q, j.scanItem, itemQuery+`key_id <> $1`+j.db.forUpdate(), j.keys.Current().ID)
	for _, it := range old {
		if err == nil {
			err = j.putItem(q, it)
		}
	}
	return err
}

// PutItem stores or replaces a small sealed record that all workers share.
func (j *Journal) PutItem(ctx context.Context, kind, name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return j.db.write(ctx, func(q querier) error { return j.putItem(q, item{kind, name, encoded}) })
}

// AddItem is PutItem for a name that is free. If it is taken, nothing changes.
func (j *Journal) AddItem(ctx context.Context, kind, name string, value any) (added bool, err error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return false, err
	}
	err = j.db.write(ctx, func(q querier) error {
		added, err = j.insertItem(q, item{kind, name, encoded}, `NOTHING`)
		return err
	})
	return added, err
}

// Item decodes one record.
func (j *Journal) Item(ctx context.Context, kind, name string, into any) (found bool, err error) {
	items, err := all(j.db.reader(ctx), j.scanItem, itemQuery+`kind = $1 AND name = $2`, kind, name)
	if len(items) == 0 {
		return false, err
	}
	return true, json.Unmarshal(items[0].value, into)
}

// Items returns the records of one kind by name.
func (j *Journal) Items(ctx context.Context, kind string) (map[string]json.RawMessage, error) {
	items, err := all(j.db.reader(ctx), j.scanItem, itemQuery+`kind = $1`, kind)
	byName := make(map[string]json.RawMessage, len(items))
	for _, it := range items {
		byName[it.name] = it.value
	}
	return byName, err
}

// DeleteItem removes one record.
func (j *Journal) DeleteItem(ctx context.Context, kind, name string) (found bool, err error) {
	err = j.db.write(ctx, func(q querier) error {
		deleted, err := q.exec(`DELETE FROM items WHERE kind = $1 AND name = $2`, kind, name)
		found = deleted > 0
		return err
	})
	return found, err
}
