package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidemark-run/tidemark/internal/seal"
	"github.com/tidemark-run/tidemark/internal/telemetry"
	"github.com/tidemark-run/tidemark/ontology"
)

// Run is a run's row. It outlives the run's content, as a tombstone.
type Run struct {
	ID ontology.RunID
	// Name is that of the workflow, skill or agent. Owner is a principal's id.
	Name, Owner, Tenant string
	// Execution is empty until a workflow execution has taken the run on.
	WorkflowID, Execution  string
	KeyID                  string
	Capture                bool
	Predecessor, Successor ontology.RunID
	Code                   ontology.Code
	Erased                 Erasure
	CreatedAt, ClosedAt    time.Time
	Tally

	requestRef string
	salt       []byte
}

// Header is what admit fixed about a run that is not content.
type Header struct {
	Skeleton    ontology.Skeleton         `json:"skeleton"`
	Resolution  ontology.Resolution       `json:"resolution"`
	Mode        ontology.Mode             `json:"mode"`
	Shape       *ontology.RunShape        `json:"shape,omitempty"`
	Priority    ontology.Priority         `json:"priority,omitempty"`
	TraceID     string                    `json:"trace_id"`
	Attribution ontology.Attribution      `json:"attribution"`
	Dispatch    *ontology.DispatchOutline `json:"dispatch,omitempty"`
	// Kinds holds the kind of each step of the skeleton.
	Kinds []string `json:"kinds"`
	// Channel is set when the caller asked for a channel id.
	Channel bool `json:"channel,omitempty"`
	// Anchor is the run's place in an OpenTelemetry trace.
	Anchor telemetry.Anchor `json:"anchor,omitzero"`
	// Plain is set when the caller put the run's input in Temporal's history.
	Plain bool `json:"plain,omitempty"`
}

const runColumns = `id, name, owner, tenant, workflow_id, COALESCE(execution, ''), key_id, capture, predecessor, successor,
	code, erased, created_at, closed_at, status, position, calls, steers, input_tokens, output_tokens, request_ref, salt`

func scanRun(rows *sql.Rows) (*Run, error) {
	var r Run
	var created, closed micros
	err := rows.Scan(&r.ID, &r.Name, &r.Owner, &r.Tenant, &r.WorkflowID, &r.Execution, &r.KeyID, &r.Capture, &r.Predecessor, &r.Successor,
		&r.Code, &r.Erased, &created, &closed, &r.Status, &r.Position, &r.Calls, &r.Steers, &r.Usage.InputTokens, &r.Usage.OutputTokens, &r.requestRef, &r.salt)
	r.CreatedAt, r.ClosedAt = created.time(), closed.time()
	return &r, err
}

func findRun(q querier, id ontology.RunID) (*Run, error) {
	run, err := one(q, scanRun, `SELECT `+runColumns+` FROM runs WHERE id = $1`, id)
	return run, noSuchRun(id, err)
}

// Run reads a run's row.
func (j *Journal) Run(ctx context.Context, id ontology.RunID) (*Run, error) {
	return findRun(j.db.reader(ctx), id)
}

// Header reads a run's header.
func (j *Journal) Header(ctx context.Context, id ontology.RunID) (*Header, error) {
	encoded, err := one(j.db.reader(ctx), scanValue[[]byte], `SELECT header FROM admissions WHERE run_id = $1`, id)
	if err != nil {
		return nil, noSuchRun(id, err)
	}
	var header Header
	return &header, json.Unmarshal(encoded, &header)
}

const admissionPlace = "admission"

// Content decodes what was sealed at admit, or returns CodeErased.
func (j *Journal) Content(ctx context.Context, id ontology.RunID, into any) error {
	q := j.db.reader(ctx)
	box, err := j.box(q, id)
	if err != nil {
		return err
	}
	sealed, err := one(q, scanValue[[]byte], `SELECT sealed FROM admissions WHERE run_id = $1`, id)
	if err != nil {
		return noSuchRun(id, err)
	}
	if sealed == nil {
		return erased(id)
	}
	return openJSON(box, admissionPlace, sealed, into)
}

// Claim is what makes an admission the same as an earlier one.
type Claim struct {
	// Execution is the workflow execution that asks, if one does.
	Execution string
	// Key is the owner's idempotency key, if any, and Request what it was given with.
	Owner, Tenant, Key, Request string
}

// Admission is a new run.
type Admission struct {
	Claim
	ID         ontology.RunID
	WorkflowID string
	Capture    bool
	Header     *Header
	// Content is the plan and the input. It is sealed as JSON.
	Content any
	// Inherit, when set, makes the run the successor of a closed one.
	Inherit *Inheritance
}

func (c Claim) keyRef(key *seal.Key) string { return key.MAC("run key", c.Tenant, c.Owner, c.Key) }

// Claimed returns the run that an equal claim was admitted as, or nil. A key
// that was used with another request is a conflict.
func (j *Journal) Claimed(ctx context.Context, claim Claim) (*Run, error) {
	return j.claimed(j.db.reader(ctx), claim)
}

func (j *Journal) claimed(q querier, claim Claim) (*Run, error) {
	if claim.Execution != "" {
		run, err := one(q, scanRun, `SELECT `+runColumns+` FROM runs WHERE execution = $1`, claim.Execution)
		if !errors.Is(err, sql.ErrNoRows) {
			return run, err
		}
	}
	if claim.Key == "" {
		return nil, nil
	}
	for _, key := range j.keys.All() {
		run, err := one(q, scanRun, `SELECT `+runColumns+` FROM runs WHERE key_ref = $1`, claim.keyRef(key))
		switch {
		case errors.Is(err, sql.ErrNoRows):
		case err == nil && run.requestRef != key.MAC("request", claim.Request):
			return nil, ontology.Failf(ontology.CodeConflict, "this key was already used with other input, for %s", run.ID)
		default:
			return run, err
		}
	}
	return nil, nil
}

// Admit stores a run, or returns the one that an equal claim was admitted as.
func (j *Journal) Admit(ctx context.Context, a Admission) (*Run, error) {
	key, salt := j.keys.Current(), seal.NewSalt()
	box := key.Box(string(a.ID), salt)
	sealed, header := box.Seal(admissionPlace, ontology.JSON(a.Content)), string(ontology.JSON(a.Header))
	execution := sql.NullString{String: a.Execution, Valid: a.Execution != ""}
	var keyRef, requestRef sql.NullString
	if a.Key != "" {
		keyRef, requestRef = sql.NullString{String: a.keyRef(key), Valid: true}, sql.NullString{String: key.MAC("request", a.Request)}
	}
	var predecessor ontology.RunID
	if a.Inherit != nil {
		predecessor = a.Inherit.From
	}
	var run *Run
	err := j.db.write(ctx, func(q querier) error {
		inserted, err := q.exec(`INSERT INTO runs (id, name, owner, tenant, workflow_id, execution, key_ref, request_ref, key_id, salt, capture, predecessor, status, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 'running', $13) ON CONFLICT DO NOTHING`,
			a.ID, a.Header.Resolution.Name, a.Owner, a.Tenant, a.WorkflowID, execution, keyRef, requestRef.String, key.ID, salt, a.Capture, predecessor, toMicros(time.Now()))
		if err != nil {
			return err
		}
		if inserted == 0 {
			if run, err = j.claimed(q, a.Claim); run == nil && err == nil {
				err = ontology.Failf(ontology.CodeConflict, "%s exists already", a.ID)
			}
			return err
		}
		if _, err := q.exec(`INSERT INTO admissions (run_id, header, sealed) VALUES ($1, $2, $3)`, a.ID, header, sealed); err != nil {
			return err
		}
		if a.Inherit != nil {
			if err := j.inherit(q, a.ID, box, a.Inherit); err != nil {
				return err
			}
		}
		run, err = findRun(q, a.ID)
		return err
	})
	if err == nil && run.ID == a.ID {
		j.boxes.Add(a.ID, box)
	}
	return run, err
}

// Bind ties a run that a front door admitted to the execution that drives it. Any other is refused.
func (j *Journal) Bind(ctx context.Context, id ontology.RunID, workflowID, execution string) error {
	return j.db.write(ctx, func(q querier) error {
		bound, err := q.exec(`UPDATE runs SET execution = $3 WHERE id = $1 AND workflow_id = $2 AND (execution IS NULL OR execution = $3)`,
			id, workflowID, execution)
		if err == nil && bound == 0 {
			return ontology.Failf(ontology.CodeConflict, "%s is not in the journal, or belongs to another workflow execution", id)
		}
		return err
	})
}
