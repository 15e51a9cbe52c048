-- +goose Up
-- A passage is a title or a message that can be searched for. Its text is the row
-- of passage_text that has its id.
CREATE TABLE passages (
    id      INTEGER PRIMARY KEY,
    tenant  TEXT   NOT NULL,
    session TEXT   NOT NULL,
    seq     BIGINT NOT NULL,
    kind    TEXT   NOT NULL
);
CREATE INDEX passages_by_session ON passages (tenant, session, kind);
CREATE VIRTUAL TABLE passage_text USING fts5 (body, columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'); -- SQLite
INSERT INTO passage_text (passage_text, rank) VALUES ('secure-delete', 1); -- SQLite
-- PostgreSQL: CREATE TABLE passage_text (rowid BIGINT PRIMARY KEY, body TEXT NOT NULL, words tsvector);
-- PostgreSQL: CREATE INDEX passage_words ON passage_text USING gin (words);

-- Each naming of a blob by an event, and for how long that needs its content.
CREATE TABLE blob_uses (
    tenant  TEXT   NOT NULL,
    hash    TEXT   NOT NULL,
    session TEXT   NOT NULL,
    seq     BIGINT NOT NULL,
    message TEXT   NOT NULL, -- set if it is attached to a queued message
    need    TEXT   NOT NULL,
    time    BIGINT NOT NULL,
    PRIMARY KEY (tenant, hash, session, seq),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id) ON DELETE CASCADE
);
CREATE INDEX blob_uses_by_session ON blob_uses (tenant, session, message);

-- Sessions that are deleted, and whose ledger and files have yet to follow.
CREATE TABLE remains (
    tenant  TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (tenant, session)
);

ALTER TABLE requests ADD COLUMN created BIGINT NOT NULL DEFAULT 0;
CREATE INDEX requests_by_made ON requests (tenant, made);
CREATE INDEX requests_expiring ON requests (tenant, created) WHERE scope <> 'run' AND scope NOT LIKE 'verify %';
CREATE INDEX sessions_unused ON sessions (tenant, updated) WHERE NOT used;
CREATE INDEX audit_by_time ON audit (tenant, time);
