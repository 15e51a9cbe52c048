-- +goose Up
-- A day is a local date, as 2006-01-02. Money is in US dollars.

-- Receipts, summed. The rows outlast their sessions.
CREATE TABLE spend (
    tenant        TEXT   NOT NULL,
    day           TEXT   NOT NULL,
    session       TEXT   NOT NULL,
    model         TEXT   NOT NULL,
    agent         TEXT   NOT NULL,
    workspace     TEXT   NOT NULL,
    task          TEXT   NOT NULL, -- empty for a session that has none
    calls         BIGINT NOT NULL,
    failed        BIGINT NOT NULL,
    unpriced      BIGINT NOT NULL,
    estimated     BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    cost          DOUBLE PRECISION NOT NULL, -- of the calls that had a price
    PRIMARY KEY (tenant, day, session, model, agent)
);
CREATE INDEX spend_by_session ON spend (tenant, session);

-- What counts against each budget, whether or not it is set.
CREATE TABLE accounts (
    tenant     TEXT   NOT NULL,
    budget     TEXT   NOT NULL,
    period     TEXT   NOT NULL, -- a day, a turn's number, or empty
    owner      TEXT   NOT NULL, -- a session, a workspace, or empty
    session    TEXT,            -- set if the row goes with a session
    spent      DOUBLE PRECISION NOT NULL DEFAULT 0,
    unpriced   BIGINT NOT NULL DEFAULT 0,
    warned     BIGINT NOT NULL DEFAULT 0, -- the last warning's percentage of warned_cap
    warned_cap DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, budget, period, owner),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id) ON DELETE CASCADE
);
CREATE INDEX accounts_by_session ON accounts (tenant, session);

-- Money set aside for the calls under way.
CREATE TABLE reservations (
    tenant    TEXT    NOT NULL,
    session   TEXT    NOT NULL,
    purpose   TEXT    NOT NULL,
    epoch     BIGINT  NOT NULL, -- of the session's lease
    workspace TEXT    NOT NULL,
    turn      TEXT    NOT NULL,
    day       TEXT    NOT NULL,
    amount    DOUBLE PRECISION NOT NULL,
    estimate  DOUBLE PRECISION NOT NULL, -- what the call is taken to cost if it is abandoned
    abandoned BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (tenant, session, purpose),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id) ON DELETE CASCADE
);

-- An item replaces the one before it in its slot.
CREATE TABLE attention (
    tenant  TEXT    NOT NULL,
    id      TEXT    NOT NULL,
    slot    TEXT    NOT NULL,
    kind    TEXT    NOT NULL,
    session TEXT,             -- NULL for a task's result, which outlasts its sessions
    task    TEXT    NOT NULL,
    state   TEXT    NOT NULL,
    ask     TEXT    NOT NULL,
    outcome TEXT    NOT NULL,
    summary TEXT    NOT NULL,
    time    BIGINT  NOT NULL,
    unread  BOOLEAN NOT NULL DEFAULT TRUE,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, slot),
    FOREIGN KEY (tenant, session) REFERENCES sessions (tenant, id) ON DELETE CASCADE
);
CREATE INDEX attention_by_time ON attention (tenant, time, id);
CREATE INDEX attention_unread ON attention (tenant, time, id) WHERE unread;
CREATE INDEX attention_by_session ON attention (tenant, session);
