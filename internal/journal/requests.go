package journal

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/ontology"
)

// Request is a question to a person, and its answer. Its Step is the place that asks.
type Request struct {
	ontology.ApprovalRequest
	// Owner is the id of the run's step that holds that place.
	Owner string `json:"-"`
	// N is the call that the request is about.
	N        int               `json:"-"`
	Decision ontology.Decision `json:"decision,omitzero"`
	// By is the id of the principal who decided.
	By string `json:"by,omitempty"`

	sealed []byte
}

const requestQuery = `SELECT id, run_id, step, place, n, kind, status, created_at, expires_at, sealed FROM requests WHERE `

func scanRequest(rows *sql.Rows) (*Request, error) {
	var r Request
	var created, expires micros
	err := rows.Scan(&r.ApprovalID, &r.RunID, &r.Owner, &r.Step, &r.N, &r.Kind, &r.Status, &created, &expires, &r.sealed)
	r.CreatedAt, r.ExpiresAt, r.Required = created.time(), expires.time(), r.Status == ontology.VerdictPending
	return &r, err
}

func (r *Request) seal(box *seal.Box) []byte { return box.Seal(r.ApprovalID, ontology.JSON(r)) }

// readRequests opens the requests that meet a condition. Those of an erased run come without content.
func (j *Journal) readRequests(q querier, condition string, args ...any) ([]*Request, error) {
	requests, err := all(q, scanRequest, requestQuery+condition, args...)
	if err != nil {
		return nil, err
	}
	for _, r := range requests {
		if r.sealed == nil {
			continue
		}
		box, err := j.box(q, r.RunID)
		if err != nil {
			return nil, err
		}
		status, required := r.Status, r.Required
		if err := openJSON(box, r.ApprovalID, r.sealed, r); err != nil {
			return nil, err
		}
		r.Status, r.Required, r.sealed = status, required, nil
	}
	return requests, nil
}

func (j *Journal) request(q querier, id string) (*Request, error) {
	found, err := j.readRequests(q, `id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ontology.Failf(ontology.CodeNotFound, "there is no request %s", id)
	}
	return found[0], nil
}

// Request reads one request, settled or not.
func (j *Journal) Request(ctx context.Context, id string) (*Request, error) {
	return j.request(j.db.reader(ctx), id)
}

// OpenRequests lists the pending requests of one run or, for "", of all, oldest first.
func (j *Journal) OpenRequests(ctx context.Context, run ontology.RunID, after string, limit int) (requests []*Request, next string, err error) {
	from, err := parseCursor(after, 0)
	if err != nil {
		return nil, "", err
	}
	var where conditions
	where.add(`status = 'pending' AND (created_at, id) > (` + where.param(from.at) + `, ` + where.param(from.id) + `)`)
	if run != "" {
		where.add(`run_id = ` + where.param(run))
	}
	size := PageSize(limit)
	condition := where.String() + ` ORDER BY created_at, id LIMIT ` + where.param(size+1)
	if requests, err = j.readRequests(j.db.reader(ctx), condition, where.args...); len(requests) > size {
		requests, next = requests[:size], cursorAt(requests[size-1].CreatedAt, requests[size-1].ApprovalID)
	}
	return requests, next, err
}

// Pending is what can be known of an open request without unsealing it.
type Pending struct {
	ID string
	// Workflow, Owner and Tenant are those of its run.
	Workflow, Owner, Tenant string
	// Cursor continues a list after this request. It changes if the request is opened anew.
	Cursor string
}

func scanPending(rows *sql.Rows) (p Pending, err error) {
	var created micros
	err = rows.Scan(&p.ID, &created, &p.Workflow, &p.Owner, &p.Tenant)
	p.Cursor = cursor{created, p.ID}.String()
	return p, err
}

// PendingRequests yields the open requests of one run or, for "", of all, oldest first,
// and unseals none. An audience limits them to those of its runs; nil does not.
func (j *Journal) PendingRequests(ctx context.Context, run ontology.RunID, audience *Audience, after string) iter.Seq2[Pending, error] {
	return func(yield func(Pending, error) bool) {
		// Most callers stop within one page. Those that go on get larger ones.
		for after, size := after, defaultPage+1; ; size = maxPage {
			page, err := j.pendingPage(ctx, run, audience, after, size)
			if err != nil {
				yield(Pending{}, err)
				return
			}
			for _, pending := range page {
				if after = pending.Cursor; !yield(pending, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
		}
	}
}

func (j *Journal) pendingPage(ctx context.Context, run ontology.RunID, audience *Audience, after string, size int) ([]Pending, error) {
	from, err := parseCursor(after, 0)
	if err != nil {
		return nil, err
	}
	var where conditions
	where.add(`runs.id = q.run_id AND q.status = 'pending' AND (q.created_at, q.id) > (` + where.param(from.at) + `, ` + where.param(from.id) + `)`)
	if run != "" {
		where.add(`q.run_id = ` + where.param(run))
	}
	if audience != nil {
		mine := append(where.like(`runs.name`, audience.Names), `runs.owner = `+where.param(audience.Owner))
		where.add(`runs.tenant = ` + where.param(audience.Tenant) + ` AND (` + strings.Join(mine, ` OR `) + `)`)
	}
	// CROSS JOIN has SQLite take the requests first, in the order of requests_pending.
	query := `SELECT q.id, q.created_at, runs.name, runs.owner, runs.tenant FROM requests q CROSS JOIN runs WHERE ` +
		where.String() + ` ORDER BY q.created_at, q.id LIMIT ` + where.param(size)
	return all(j.db.reader(ctx), scanPending, query, where.args...)
}

// Gate returns the request of the gate at a place.
func (j *Journal) Gate(ctx context.Context, run ontology.RunID, place string) (*Request, error) {
	found, err := j.readRequests(j.db.reader(ctx), `run_id = $1 AND place = $2 AND kind = 'gate'`, run, place)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ontology.Failf(ontology.CodeNotFound, "%s has reached no gate of that name", run)
	}
	return found[0], nil
}

// Decide settles a request once: any later decision is a conflict. wake says
// that the step was waiting, so that its workflow must be told.
func (j *Journal) Decide(ctx context.Context, request *Request, decision ontology.Decision, by string) (settled *Request, wake bool, err error) {
	_, err = j.change(ctx, request.RunID, func(c *change) error {
		if settled, err = j.request(c, request.ApprovalID); err != nil {
			return err
		}
		if settled.Status == ontology.VerdictPending && !settled.ExpiresAt.IsZero() && time.Now().After(settled.ExpiresAt) {
			settled.Status = ontology.VerdictExpired
		}
		if settled.Status != ontology.VerdictPending {
			return ontology.Failf(ontology.CodeConflict, "%s is already settled: %s", settled.ApprovalID, settled.Status)
		}
		if err := settled.Check(decision); err != nil {
			return err
		}
		box, err := j.box(c, c.run)
		if err != nil {
			return err
		}
		settled.Status, settled.Required, settled.Decision, settled.By = decision.Verdict, false, decision, by
		if _, err := c.exec(`UPDATE requests SET status = $2, sealed = $3 WHERE id = $1`, settled.ApprovalID, settled.Status, settled.seal(box)); err != nil {
			return err
		}
		c.next()
		wake, err = c.wake(settled.Owner)
		return err
	})
	return settled, wake, err
}

// Asked returns the attempt's view of a request, or nil if it is not open or answered.
func (a *Attempt) Asked(id string) *Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.requests[id]; r != nil && r.Status != ontology.VerdictWithdrawn {
		return r
	}
	return nil
}

// AskedAt returns the attempt's view of all that a place has asked.
func (a *Attempt) AskedAt(place string) []*Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	requests := make([]*Request, len(a.asked[place]))
	for i, id := range a.asked[place] {
		requests[i] = a.requests[id]
	}
	return requests
}

func (a *Attempt) learn(requests ...*Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range requests {
		if a.requests[r.ApprovalID] == nil {
			a.asked[r.Step] = append(a.asked[r.Step], r.ApprovalID)
		}
		a.requests[r.ApprovalID] = r
	}
}

// Reload brings the attempt's view of its requests up to date.
func (a *Attempt) Reload(ctx context.Context) error {
	requests, err := a.j.readRequests(a.j.db.reader(ctx), `run_id = $1 AND step = $2`, a.Run, a.Step)
	a.learn(requests...)
	return err
}

// Ask opens a request, or returns the one with its id. It withdraws an earlier
// question about the same call, and fails with ErrResultExists if that call is over.
func (a *Attempt) Ask(ctx context.Context, r Request) (*Request, error) {
	if known := a.Asked(r.ApprovalID); known != nil {
		return known, nil
	}
	r.RunID, r.Owner, r.Status, r.Required = a.Run, a.Step, ontology.VerdictPending, true
	r.CreatedAt = toMicros(time.Now()).time()
	sealed := r.seal(a.box)
	err := a.change(ctx, func(c *change) error {
		if done, err := hasResult(c, a.Run, a.Step, r.Step, r.N); err != nil {
			return err
		} else if done {
			return ErrResultExists
		}
		if _, err := c.exec(`UPDATE requests SET status = 'withdrawn' WHERE run_id = $1 AND step = $2 AND place = $3 AND n = $4 AND status = 'pending'`,
			a.Run, a.Step, r.Step, r.N); err != nil {
			return err
		}
		opened, err := c.exec(`INSERT INTO requests (id, run_id, step, place, n, kind, status, created_at, expires_at, sealed)
			VALUES ($1, $2, $3, $4, $5, $6, 'pending', $7, $8, $9)
			ON CONFLICT (id) DO UPDATE SET status = 'pending', created_at = excluded.created_at, sealed = excluded.sealed WHERE requests.status = 'withdrawn'`,
			r.ApprovalID, a.Run, a.Step, r.Step, r.N, r.Kind, toMicros(r.CreatedAt), toMicros(r.ExpiresAt), sealed)
		if err != nil {
			return err
		}
		if opened == 0 {
			return errors.New("the request was settled behind this attempt")
		}
		c.next()
		return a.j.announce(c, ontology.Notice{Event: string(ontology.Waiting), Step: r.Step, ApprovalID: r.ApprovalID, Kind: r.Kind, Tool: r.Tool})
	})
	if err != nil {
		return nil, err
	}
	a.learn(&r)
	return &r, nil
}

// Expire settles a request as expired, unless it was decided first, and returns it as it now stands.
func (a *Attempt) Expire(ctx context.Context, id string) (r *Request, err error) {
	err = a.change(ctx, func(c *change) error {
		c.next()
		if _, err := c.exec(`UPDATE requests SET status = 'expired' WHERE id = $1 AND status = 'pending'`, id); err != nil {
			return err
		}
		r, err = a.j.request(c, id)
		return err
	})
	if err == nil {
		a.learn(r)
	}
	return r, err
}

// Park ends the attempt to wait for requests, and withdraws the step's others.
// It reports false, and does neither, if one of them has been settled meanwhile.
func (a *Attempt) Park(ctx context.Context, waits []*Request) (parked bool, err error) {
	err = a.change(ctx, func(c *change) error {
		ids, err := all(c, scanValue[string], `SELECT id FROM requests WHERE run_id = $1 AND step = $2 AND status = 'pending'`, a.Run, a.Step)
		if err != nil {
			return err
		}
		needed := make(map[string]bool, len(ids))
		for _, id := range ids {
			needed[id] = false
		}
		for _, r := range waits {
			if _, pending := needed[r.ApprovalID]; !pending {
				return nil
			}
			needed[r.ApprovalID] = true
		}
		for _, id := range ids {
			if !needed[id] {
				if _, err := c.exec(`UPDATE requests SET status = 'withdrawn' WHERE id = $1`, id); err != nil {
					return err
				}
			}
		}
		parked = true
		return a.leave(c, ontology.Waiting)
	})
	return parked && err == nil, err
}
