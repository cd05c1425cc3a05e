-- One schema for SQLite and PostgreSQL. Times are Unix microseconds; 0 is "not yet".
-- Every column named "sealed" is encrypted. No other column holds content.

-- +goose Up
CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    owner         TEXT NOT NULL,
    tenant        TEXT NOT NULL,
    workflow_id   TEXT NOT NULL,
    execution     TEXT,
    key_ref       TEXT,
    request_ref   TEXT NOT NULL,
    key_id        TEXT NOT NULL,
    salt          BYTEA,
    capture       BOOLEAN NOT NULL,
    predecessor   TEXT NOT NULL,
    successor     TEXT NOT NULL DEFAULT '',
    status        TEXT NOT NULL,
    code          TEXT NOT NULL DEFAULT '',
    position      BIGINT NOT NULL DEFAULT 0,
    calls         BIGINT NOT NULL DEFAULT 0,
    steers        BIGINT NOT NULL DEFAULT 0,
    input_tokens  BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    erased        BIGINT NOT NULL DEFAULT 0,
    created_at    BIGINT NOT NULL,
    closed_at     BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX runs_by_execution ON runs (execution) WHERE execution IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (key_ref) WHERE key_ref IS NOT NULL;
CREATE INDEX runs_by_age ON runs (created_at, id);
CREATE INDEX runs_by_status ON runs (status, created_at, id);
CREATE INDEX runs_by_name ON runs (name, status, created_at, id, tenant);
CREATE INDEX runs_by_owner ON runs (owner, tenant, status, created_at, id, name);
CREATE INDEX runs_by_retention ON runs (erased, closed_at);

-- What admit fixed: a content-free header, and the sealed plan and input.
CREATE TABLE admissions (
    run_id TEXT PRIMARY KEY,
    header TEXT NOT NULL,
    sealed BYTEA
);

-- A run's own outcome is the row whose step is ''.
CREATE TABLE steps (
    run_id     TEXT NOT NULL,
    step       TEXT NOT NULL,
    status     TEXT NOT NULL,
    code       TEXT NOT NULL DEFAULT '',
    culprit    TEXT NOT NULL DEFAULT '',
    degraded   BOOLEAN NOT NULL DEFAULT FALSE,
    notice     TEXT NOT NULL DEFAULT '',
    epoch      BIGINT NOT NULL DEFAULT 0,
    crashes    BIGINT NOT NULL DEFAULT 0,
    progress   BIGINT NOT NULL DEFAULT 0,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT NOT NULL DEFAULT 0,
    sealed     BYTEA,
    PRIMARY KEY (run_id, step)
);
CREATE INDEX steps_to_wake ON steps (run_id) WHERE status = 'decided';

CREATE TABLE entries (
    run_id   TEXT NOT NULL,
    step     TEXT NOT NULL,
    place    TEXT NOT NULL,
    kind     TEXT NOT NULL,
    n        BIGINT NOT NULL,
    try      BIGINT NOT NULL,
    position BIGINT NOT NULL,
    version  BIGINT NOT NULL,
    sealed   BYTEA NOT NULL,
    PRIMARY KEY (run_id, step, place, kind, n, try)
);

-- The records and events of a dispatch.
CREATE TABLE ledger (
    run_id   TEXT NOT NULL,
    name     TEXT NOT NULL,
    position BIGINT NOT NULL,
    sealed   BYTEA NOT NULL,
    PRIMARY KEY (run_id, name)
);

CREATE TABLE requests (
    id         TEXT PRIMARY KEY,
    run_id     TEXT NOT NULL,
    step       TEXT NOT NULL,
    place      TEXT NOT NULL,
    n          BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    status     TEXT NOT NULL,
    consumed   BOOLEAN NOT NULL DEFAULT FALSE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed     BYTEA
);
CREATE INDEX requests_by_place ON requests (run_id, step, place);
CREATE INDEX requests_pending ON requests (created_at, id) WHERE status = 'pending';

-- The provenance outbox. A trace has n = -1 and sequence = -1.
-- state: 0 held while its call is open, 1 to deliver, 2 delivered.
CREATE TABLE records (
    run_id   TEXT NOT NULL,
    step     TEXT NOT NULL,
    place    TEXT NOT NULL,
    n        BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    position BIGINT NOT NULL,
    state    BIGINT NOT NULL,
    body     TEXT NOT NULL,
    sealed   BYTEA,
    PRIMARY KEY (run_id, step, place, n)
);
CREATE INDEX records_to_deliver ON records (run_id, position) WHERE state = 1;

CREATE TABLE notices (
    id    TEXT PRIMARY KEY,
    due   BIGINT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    body  TEXT NOT NULL
);
CREATE INDEX notices_by_due ON notices (due);

CREATE TABLE items (
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    key_id TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (kind, name)
);

-- The deployment keys that this journal has been used with.
CREATE TABLE deployment_keys (id TEXT PRIMARY KEY);
