package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/tidemark-run/tidemark/ontology"
)

// KeepNotices makes the journal queue a Notice, in the same transaction, for each
// new request, auto_notify call and closed run. Someone must then deliver them.
func (j *Journal) KeepNotices() { j.notices.Store(true) }

func (j *Journal) announce(c *change, notice ontology.Notice) (err error) {
	if !j.notices.Load() {
		return nil
	}
	notice.ID, notice.RunID, notice.At = rand.Text(), c.run, time.Now().UTC()
	if notice.Workflow, err = one(c, scanValue[string], `SELECT name FROM runs WHERE id = $1`, c.run); err != nil {
		return err
	}
	_, err = c.exec(`INSERT INTO notices (id, due, body) VALUES ($1, $2, $3)`, notice.ID, toMicros(notice.At), string(ontology.JSON(notice)))
	return err
}

// ClaimedNotice is a notice that one worker may deliver until its lease ends.
type ClaimedNotice struct {
	ontology.Notice
	// Tries includes this one.
	Tries int
}

// ClaimNotices leases notices that are due. One that is not dropped falls due again when its lease ends.
func (j *Journal) ClaimNotices(ctx context.Context, lease time.Duration, limit int) (claimed []ClaimedNotice, err error) {
	now := time.Now()
	if due, err := exists(j.db.reader(ctx), `SELECT 1 FROM notices WHERE due <= $1`, toMicros(now)); err != nil || !due {
		return nil, err
	}
	err = j.db.write(ctx, func(q querier) error {
		claimed, err = all(q, func(rows *sql.Rows) (n ClaimedNotice, err error) {
			var body []byte
			if err := rows.Scan(&n.Tries, &body); err != nil {
				return n, err
			}
			err = json.Unmarshal(body, &n.Notice)
			return n, err
		}, `UPDATE notices SET due = $2, tries = tries + 1
			WHERE due <= $1 AND id IN (SELECT id FROM notices WHERE due <= $1 ORDER BY due LIMIT $3) RETURNING tries, body`,
			toMicros(now), toMicros(now.Add(lease)), limit)
		return err
	})
	return claimed, err
}

// DeferNotice sets when a notice is next due.
func (j *Journal) DeferNotice(ctx context.Context, id string, due time.Time) error {
	return j.db.write(ctx, func(q querier) error {
		_, err := q.exec(`UPDATE notices SET due = $2 WHERE id = $1`, id, toMicros(due))
		return err
	})
}

// DropNotice removes a notice that was delivered or given up.
func (j *Journal) DropNotice(ctx context.Context, id string) error {
	return j.db.write(ctx, func(q querier) error {
		_, err := q.exec(`DELETE FROM notices WHERE id = $1`, id)
		return err
	})
}
