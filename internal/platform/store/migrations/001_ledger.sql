-- +goose Up
-- Times are microseconds since 1970, UTC.

-- A stream's head is kept apart from its events, so that a lost tail shows.
CREATE TABLE streams (
    tenant TEXT   NOT NULL,
    id     TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    hash   TEXT   NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- The position of a tenant's latest event.
CREATE TABLE feeds (
    tenant   TEXT   NOT NULL PRIMARY KEY,
    position BIGINT NOT NULL
);

CREATE TABLE events (
    tenant   TEXT   NOT NULL,
    stream   TEXT   NOT NULL,
    seq      BIGINT NOT NULL,
    position BIGINT NOT NULL,
    type     TEXT   NOT NULL,
    time     BIGINT NOT NULL,
    blobs    TEXT   NOT NULL,
    hash     TEXT   NOT NULL,
    data     BYTEA  NOT NULL,
    PRIMARY KEY (tenant, stream, seq)
);
CREATE INDEX events_by_type ON events (tenant, stream, type, seq);
CREATE UNIQUE INDEX events_by_position ON events (tenant, position);

CREATE TABLE blobs (
    tenant TEXT   NOT NULL,
    hash   TEXT   NOT NULL,
    size   BIGINT NOT NULL,
    stored BIGINT NOT NULL, -- when it was last put
    pruned BIGINT NOT NULL DEFAULT 0, -- when its data was dropped; 0 is never
    data   BYTEA  NOT NULL,
    PRIMARY KEY (tenant, hash)
);
-- Retention reads this, and none of the large rows.
CREATE INDEX blobs_in_brief ON blobs (tenant, hash, stored, pruned, size);

CREATE TABLE leases (
    tenant TEXT   NOT NULL,
    name   TEXT   NOT NULL,
    epoch  BIGINT NOT NULL,
    holder TEXT   NOT NULL,
    since  BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- What each idempotency key has already made.
CREATE TABLE requests (
    tenant      TEXT NOT NULL,
    scope       TEXT NOT NULL,
    id          TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    made        TEXT NOT NULL,
    PRIMARY KEY (tenant, scope, id)
);

CREATE TABLE workspaces (
    tenant   TEXT    NOT NULL,
    id       TEXT    NOT NULL,
    path     TEXT    NOT NULL,
    name     TEXT    NOT NULL,
    archived BOOLEAN NOT NULL DEFAULT FALSE,
    revision BIGINT  NOT NULL DEFAULT 1,
    created  BIGINT  NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, path)
);

-- The columns from model on are a digest of the session's events.
CREATE TABLE sessions (
    tenant        TEXT   NOT NULL,
    id            TEXT   NOT NULL,
    workspace     TEXT   NOT NULL,
    dir           TEXT   NOT NULL,
    title         TEXT   NOT NULL,
    agent         TEXT   NOT NULL,
    shelf         TEXT   NOT NULL DEFAULT 'active',
    used          BOOLEAN NOT NULL DEFAULT FALSE, -- set by the first message
    revision      BIGINT NOT NULL DEFAULT 1,
    due           BIGINT NOT NULL DEFAULT 0, -- from when a worker is to run it; 0 is never
    created       BIGINT NOT NULL,
    updated       BIGINT NOT NULL,
    model         TEXT   NOT NULL DEFAULT '',
    mode          TEXT   NOT NULL DEFAULT '',
    turns         BIGINT NOT NULL DEFAULT 0,
    calls         BIGINT NOT NULL DEFAULT 0,
    input_tokens  BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    cached_tokens BIGINT NOT NULL DEFAULT 0,
    estimated     BOOLEAN NOT NULL DEFAULT FALSE,
    cost_usd      DOUBLE PRECISION DEFAULT 0, -- NULL once a call had no known price
    PRIMARY KEY (tenant, id)
);
CREATE INDEX sessions_by_time ON sessions (tenant, shelf, updated, id) WHERE used;
CREATE INDEX sessions_by_workspace ON sessions (tenant, workspace, shelf, updated, id) WHERE used;
CREATE INDEX sessions_by_dir ON sessions (tenant, dir, updated, id);
CREATE INDEX sessions_due ON sessions (tenant, due, id) WHERE due > 0;

CREATE TABLE inbox (
    tenant   TEXT   NOT NULL,
    session  TEXT   NOT NULL,
    id       TEXT   NOT NULL,
    position BIGINT NOT NULL,
    source   TEXT   NOT NULL,
    delivery TEXT   NOT NULL,
    revision BIGINT NOT NULL DEFAULT 1,
    created  BIGINT NOT NULL,
    message  BYTEA  NOT NULL,
    PRIMARY KEY (tenant, session, id),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id)
);

CREATE TABLE asks (
    tenant      TEXT   NOT NULL,
    id          TEXT   NOT NULL,
    session     TEXT   NOT NULL,
    call_id     TEXT   NOT NULL,
    created     BIGINT NOT NULL,
    question    BYTEA  NOT NULL,
    decision    TEXT   NOT NULL DEFAULT '', -- empty while the ask is open
    answer_text TEXT   NOT NULL DEFAULT '',
    answered_by TEXT   NOT NULL DEFAULT '',
    PRIMARY KEY (tenant, id),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id)
);
CREATE INDEX asks_by_session ON asks (tenant, session, call_id, created);
CREATE INDEX asks_open ON asks (tenant, created, id) WHERE decision = '';
