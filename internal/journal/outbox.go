package journal

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/tidwall/gjson"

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
// numbered says that call is known to have been written, and has its number.
func (c *change) recordCall(entry *Entry, call *ontology.CallRecord, numbered bool) error {
	state := recordPending
	if entry.Kind != KindResult {
		state = recordHeld
	}
	var targets []byte
	if len(call.Targets) > 0 {
		targets = entry.box.Seal(targetsPlace, ontology.JSON(call.Targets))
	}
	body := string(ontology.JSON(ontology.Record{Call: call}))
	const replace = `UPDATE records SET state = $5, body = $6, sealed = $7 WHERE run_id = $1 AND step = $2 AND place = $3 AND n = $4 AND state = 0`
	args := []any{c.run, entry.Step, entry.Place, entry.N, state, body, targets}
	if numbered {
		_, err := c.exec(replace, args...)
		return err
	}
	added, err := c.exec(`INSERT INTO records (run_id, step, place, n, state, body, sealed, sequence, position)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`, append(args, c.Calls, entry.Position)...)
	if err != nil {
		return err
	}
	if added > 0 {
		call.Sequence = c.Calls
		c.Calls++
		return nil
	}
	sequences, err := all(c, scanValue[int], replace+` RETURNING sequence`, args...)
	if len(sequences) > 0 {
		call.Sequence = sequences[0]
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

// finishedCalls ends a query for the finished calls of a step or, for "", of the run, in sequence.
func finishedCalls(run ontology.RunID, step string) (condition string, args []any) {
	var where conditions
	where.add(`run_id = ` + where.param(run) + ` AND n >= 0 AND state > 0`)
	if step != "" {
		where.add(`step = ` + where.param(step))
	}
	return where.String() + ` ORDER BY sequence`, where.args
}

// Calls returns the finished calls of a step or, for "", of the run, in sequence.
func (j *Journal) Calls(ctx context.Context, run ontology.RunID, step string) ([]ontology.CallRecord, error) {
	condition, args := finishedCalls(run, step)
	rows, err := readRecords(j.db.reader(ctx), condition, args...)
	calls := make([]ontology.CallRecord, len(rows))
	for i, row := range rows {
		calls[i] = *row.Call
	}
	return calls, err
}

// Sequences is Calls with only Step and Sequence set.
func (j *Journal) Sequences(ctx context.Context, run ontology.RunID, step string) ([]ontology.CallRecord, error) {
	condition, args := finishedCalls(run, step)
	return all(j.db.reader(ctx), func(rows *sql.Rows) (call ontology.CallRecord, err error) {
		err = rows.Scan(&call.Step, &call.Sequence)
		return call, err
	}, `SELECT step, sequence FROM records WHERE `+condition, args...)
}

// Summaries returns the finished calls that the run's envelope has room for.
func (j *Journal) Summaries(ctx context.Context, run ontology.RunID) ([]ontology.CallSummary, error) {
	return all(j.db.reader(ctx), func(rows *sql.Rows) (ontology.CallSummary, error) {
		var call ontology.CallRecord
		var body string
		err := rows.Scan(&call.Sequence, &body)
		call.Tool, call.Status = gjson.Get(body, "call.tool").Str, ontology.CallStatus(gjson.Get(body, "call.status").Str)
		return call.Summary(), err
	}, `SELECT sequence, body FROM records WHERE run_id = $1 AND n >= 0 AND state > 0 AND sequence < $2 ORDER BY sequence`, run, ontology.MaxEnvelopeCalls)
}
