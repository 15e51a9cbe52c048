-- +goose Up
-- Times are in microseconds. A due of 0 is never.

-- An item that is about no task or session has a title and a page of its own.
ALTER TABLE attention ADD COLUMN subject TEXT NOT NULL DEFAULT '';
ALTER TABLE attention ADD COLUMN page TEXT NOT NULL DEFAULT '';

CREATE TABLE outbox (
    tenant  TEXT   NOT NULL,
    id      TEXT   NOT NULL,
    number  BIGINT NOT NULL,
    key     TEXT   NOT NULL,
    lane    TEXT   NOT NULL,
    task    TEXT   NOT NULL,
    state   TEXT   NOT NULL,
    due     BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    data    BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, key),
    UNIQUE (tenant, number)
);
CREATE INDEX outbox_waiting ON outbox (tenant, lane, number) WHERE due > 0;

-- Rows outlast their definitions, so that one which comes back fires for nothing twice.
CREATE TABLE automations (
    tenant   TEXT   NOT NULL,
    id       TEXT   NOT NULL,
    root     TEXT   NOT NULL, -- the repository whose file it is, or empty
    name     TEXT   NOT NULL,
    due      BIGINT NOT NULL,
    followed BIGINT NOT NULL, -- the position of the last event that it has seen, or -1
    data     BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, root, name)
);

CREATE TABLE firings (
    tenant     TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    automation TEXT   NOT NULL,
    key        TEXT   NOT NULL,
    number     BIGINT NOT NULL,
    state      TEXT   NOT NULL,
    day        TEXT   NOT NULL, -- on which it started, or empty
    expires    BIGINT NOT NULL, -- from when the row is of no more use, or 0
    by_hand    BOOLEAN NOT NULL,
    data       BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, automation, key),
    UNIQUE (tenant, automation, number)
);
CREATE INDEX firings_by_state ON firings (tenant, automation, state, number);
CREATE INDEX firings_by_day ON firings (tenant, automation, day);

-- The tasks and sessions that work for a firing.
CREATE TABLE firing_work (
    tenant TEXT NOT NULL,
    stream TEXT NOT NULL,
    firing TEXT NOT NULL,
    PRIMARY KEY (tenant, stream)
);

CREATE TABLE automation_costs (
    tenant     TEXT NOT NULL,
    automation TEXT NOT NULL,
    day        TEXT NOT NULL,
    cost       DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (tenant, automation, day)
);

CREATE TABLE failures (
    tenant     TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    automation TEXT   NOT NULL,
    print      TEXT   NOT NULL,
    last       BIGINT NOT NULL,
    data       BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id),
    UNIQUE (tenant, automation, print)
);
CREATE INDEX failures_by_time ON failures (tenant, last, id);

-- What ties a task to an issue or a pull request elsewhere.
CREATE TABLE ties (
    tenant  TEXT    NOT NULL,
    task    TEXT    NOT NULL,
    service TEXT    NOT NULL,
    due     BIGINT  NOT NULL,
    stirs   BIGINT  NOT NULL, -- counts the reasons to look, so that none is lost during a look
    data    BYTEA   NOT NULL,
    PRIMARY KEY (tenant, task)
);
CREATE INDEX ties_due ON ties (tenant, due) WHERE due > 0;
