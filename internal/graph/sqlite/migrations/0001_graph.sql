-- +goose Up
-- Edges and indexes refer to a node by its number, which only grows, so that
-- recording a run appends to every tree but the one on id.
CREATE TABLE nodes (
    n     INTEGER PRIMARY KEY,
    id    TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    ord   TEXT NOT NULL,
    props TEXT NOT NULL, -- JSON; null stands for a value that is in bulk
    bulk  TEXT           -- JSON of the long strings, last so that a read can leave it on disk
) STRICT;
CREATE INDEX nodes_by_label ON nodes (label, ord);

CREATE TABLE edges (
    src   INTEGER NOT NULL,
    type  TEXT NOT NULL,
    dst   INTEGER NOT NULL,
    props TEXT,
    PRIMARY KEY (src, type, dst)
) STRICT, WITHOUT ROWID;
CREATE INDEX edges_by_dst ON edges (dst, type);

-- Two indexes, because BM25 discounts by a row's whole length: in one, a long
-- body would weaken a match on the name.
CREATE VIRTUAL TABLE heads USING fts5 (name, description, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE VIRTUAL TABLE bodies USING fts5 (body, tokenize = 'porter unicode61 remove_diacritics 2');

CREATE TABLE vectors (n INTEGER PRIMARY KEY, vector BLOB NOT NULL) STRICT;
CREATE TABLE vector_version (version INTEGER NOT NULL) STRICT;
INSERT INTO vector_version VALUES (1);
-- +goose StatementBegin
CREATE TRIGGER vector_added AFTER INSERT ON vectors BEGIN UPDATE vector_version SET version = version + 1; END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER vector_removed AFTER DELETE ON vectors BEGIN UPDATE vector_version SET version = version + 1; END;
-- +goose StatementEnd
