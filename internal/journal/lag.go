package journal

import (
	"context"
	"time"
)

// lagSample bounds the runs that Lags looks at, so that a long outage does not slow every scrape.
const lagSample = 1000

// Lags returns the age of the oldest pending request, and that of the oldest undelivered record. Each is 0 without one.
func (j *Journal) Lags(ctx context.Context) (request, record time.Duration, err error) {
	q, now := j.db.reader(ctx), time.Now()
	asked, err := one(q, scanValue[int64], `SELECT COALESCE(MIN(created_at), 0) FROM requests WHERE status = 'pending'`)
	if err != nil {
		return 0, 0, err
	}
	if asked > 0 {
		request = now.Sub(time.UnixMicro(asked))
	}
	firsts, err := readRecords(q, `state = 1 AND (run_id, position) IN
		(SELECT run_id, MIN(position) FROM records WHERE state = 1 GROUP BY run_id LIMIT $1)`, lagSample)
	for _, first := range firsts {
		if first.Call != nil {
			record = max(record, now.Sub(first.Call.At))
		} else {
			record = max(record, now.Sub(first.Trace.At))
		}
	}
	return request, record, err
}
