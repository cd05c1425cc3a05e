package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/tidemark-run/tidemark/ontology"
)

// States of a record.
const (
	recordHeld = iota
	recordPending
)

const targetsPlace = "targets"

// recordCall writes the record of the call that entry belongs to. The first write
// numbers the call; once a record is released to the graph, nothing replaces it.
func (c *change) recordCall(entry *Entry, call *ontology.CallRecord) error {
	state := recordPending
	if entry.Kind != KindResult {
		state = recordHeld
	}
	var targets []byte
	if len(call.Targets) > 0 {
		targets = entry.box.Seal(targetsPlace, ontology.JSON(call.Targets))
	}
	sequence, err := one(c, scanValue[int], `INSERT INTO records (run_id, step, place, n, sequence, position, state, body, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (run_id, step, place, n) DO UPDATE SET state = excluded.state, body = excluded.body, sealed = excluded.sealed WHERE records.state = 0
		RETURNING sequence`,
		c.run, entry.Step, entry.Place, entry.N, c.Calls, entry.Position, state, string(ontology.JSON(ontology.Record{Call: call})), targets)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if call.Sequence = sequence; sequence == c.Calls {
		c.Calls++
	}
	return err
}

func (c *change) recordTrace(trace *ontology.TraceRecord) error {
	_, err := c.exec(`INSERT INTO records (run_id, step, place, n, sequence, position, state, body) VALUES ($1, $2, '', -1, -1, $3, 1, $4)`,
		c.run, trace.Step, c.next(), string(ontology.JSON(ontology.Record{Trace: trace})))
	return err
}

type recordRow struct {
	ontology.Record
	targets []byte
}

func readRecords(q querier, condition string, args ...any) ([]recordRow, error) {
	return all(q, func(rows *sql.Rows) (r recordRow, err error) {
		var sequence int
		var body sql.RawBytes
		if err := rows.Scan(&r.Run, &r.Position, &sequence, &body, &r.targets); err != nil {
			return r, err
		}
		if err = json.Unmarshal(body, &r.Record); r.Call != nil {
			r.Call.Sequence = sequence
		}
		return r, err
	}, `SELECT run_id, position, sequence, body, sealed FROM records WHERE `+condition, args...)
}

// Pending returns undelivered records of one run or, for "", of any; each run's oldest first.
func (j *Journal) Pending(ctx context.Context, run ontology.RunID, limit int) ([]ontology.Record, error) {
	var where conditions
	where.add(`state = 1`)
	if run != "" {
		where.add(`run_id = ` + where.param(run))
	}
	q := j.db.reader(ctx)
	condition := where.String() + ` ORDER BY run_id, position LIMIT ` + where.param(limit)
	rows, err := readRecords(q, condition, where.args...)
	if err != nil {
		return nil, err
	}
	records := make([]ontology.Record, len(rows))
	var header *Header
	for i, row := range rows {
		if i == 0 || row.Run != rows[i-1].Run {
			if header, err = j.Header(ctx, row.Run); err != nil {
				return nil, err
			}
		}
		if records[i] = row.Record; row.Trace != nil {
			row.Trace.Attribution = header.Attribution
			continue
		}
		if row.Call.Attribution = header.Attribution; row.targets == nil {
			continue
		}
		box, err := j.box(q, row.Run)
		if err == nil {
			err = openJSON(box, targetsPlace, row.targets, &row.Call.Targets)
		}
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Delivered takes records out of the outbox.
func (j *Journal) Delivered(ctx context.Context, records []ontology.Record) error {
	return j.db.writeSoon(ctx, func(q querier) error {
		for _, record := range records {
			if _, err := q.exec(`UPDATE records SET state = 2 WHERE run_id = $1 AND position = $2 AND state = 1`, record.Run, record.Position); err != nil {
				return err
			}
		}
		return nil
	})
}

// Calls returns the finished calls of a step or, for "", of the run, in sequence.
func (j *Journal) Calls(ctx context.Context, run ontology.RunID, step string) ([]ontology.CallRecord, error) {
	if step == "" {
		return j.calls(ctx, ``, run)
	}
	return j.calls(ctx, ` AND step = $2`, run, step)
}

// FirstCalls returns the finished calls among the run's first limit.
func (j *Journal) FirstCalls(ctx context.Context, run ontology.RunID, limit int) ([]ontology.CallRecord, error) {
	return j.calls(ctx, ` AND sequence < $2`, run, limit)
}

func (j *Journal) calls(ctx context.Context, condition string, args ...any) ([]ontology.CallRecord, error) {
	rows, err := readRecords(j.db.reader(ctx), `run_id = $1 AND n >= 0 AND state > 0`+condition+` ORDER BY sequence`, args...)
	calls := make([]ontology.CallRecord, len(rows))
	for i, row := range rows {
		calls[i] = *row.Call
	}
	return calls, err
}
