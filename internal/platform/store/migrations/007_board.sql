-- +goose Up
-- A task is its data. The other columns repeat the parts that it is looked up by.
CREATE TABLE tasks (
    tenant      TEXT    NOT NULL,
    id          TEXT    NOT NULL,
    number      BIGINT  NOT NULL,
    workspace   TEXT    NOT NULL,
    parent      TEXT    NOT NULL,
    owner       TEXT    NOT NULL, -- the task whose checkout it works in
    external_id TEXT    NOT NULL,
    title       TEXT    NOT NULL,
    workflow    TEXT    NOT NULL,
    step        TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    priority    BIGINT  NOT NULL, -- the lowest goes first
    place       BIGINT  NOT NULL, -- in its column; the lowest is on top
    agent       TEXT    NOT NULL, -- the one that its next run would have
    archived    BOOLEAN NOT NULL,
    archive_at  BIGINT  NOT NULL, -- 0 is never
    occupies    BOOLEAN NOT NULL, -- whether it counts against its step's limit
    queued_for  TEXT    NOT NULL, -- the full step that it waits to enter
    due         BIGINT  NOT NULL, -- from when a worker has something to do; 0 is never
    lane        TEXT    NOT NULL, -- the target, if that is a landing
    early       BOOLEAN NOT NULL, -- whether it would start on work that has not landed
    landable    BOOLEAN NOT NULL, -- whether it is proved, and nobody has said to land it
    labels      TEXT    NOT NULL, -- in lower case, each between newlines
    words       TEXT    NOT NULL, -- what a search looks through, in lower case
    data        BYTEA   NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE UNIQUE INDEX tasks_by_number ON tasks (tenant, number);
CREATE UNIQUE INDEX tasks_by_external_id ON tasks (tenant, workspace, external_id) WHERE external_id <> '';
CREATE INDEX tasks_listed ON tasks (tenant, archived, number);
CREATE INDEX tasks_by_workspace ON tasks (tenant, workspace, archived, number);
CREATE INDEX tasks_by_state ON tasks (tenant, state, archived, number);
CREATE INDEX tasks_by_step ON tasks (tenant, step, archived, number);
CREATE INDEX tasks_in_columns ON tasks (tenant, archived, workflow, step, place, number, workspace, state, occupies);
CREATE INDEX tasks_by_parent ON tasks (tenant, parent, number) WHERE parent <> '';
CREATE INDEX tasks_occupying ON tasks (tenant, workspace, workflow, step) WHERE occupies;
CREATE INDEX tasks_queued ON tasks (tenant, workspace, workflow, queued_for, priority, number) WHERE queued_for <> '';
CREATE INDEX tasks_due ON tasks (tenant, lane, priority, number) WHERE due > 0;
CREATE INDEX tasks_landable ON tasks (tenant, number) WHERE landable;
CREATE INDEX tasks_expiring ON tasks (tenant, archive_at) WHERE archive_at > 0;

CREATE TABLE dependencies (
    tenant TEXT NOT NULL,
    needed TEXT NOT NULL,
    task   TEXT NOT NULL,
    PRIMARY KEY (tenant, needed, task),
    FOREIGN KEY (tenant, needed) REFERENCES tasks (tenant, id),
    FOREIGN KEY (tenant, task) REFERENCES tasks (tenant, id)
);
CREATE INDEX dependencies_by_task ON dependencies (tenant, task);

ALTER TABLE sessions ADD COLUMN task TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_by_task ON sessions (tenant, task, created) WHERE task <> '';

-- What one agent and model did in one session of a task. The rows outlast their sessions.
CREATE TABLE efforts (
    tenant    TEXT    NOT NULL,
    session   TEXT    NOT NULL,
    agent     TEXT    NOT NULL,
    model     TEXT    NOT NULL,
    task      TEXT    NOT NULL,
    day       TEXT    NOT NULL,               -- of its last turn
    latest    BOOLEAN NOT NULL DEFAULT TRUE,  -- whether the session's last turn was its
    unjudged  BOOLEAN NOT NULL,               -- whether that turn's work has yet to be checked
    attempts  BIGINT  NOT NULL DEFAULT 0,     -- up to the proof
    proved    BOOLEAN NOT NULL DEFAULT FALSE,
    gave_up   BOOLEAN NOT NULL DEFAULT FALSE, -- whether another agent had to take over
    receipts  BIGINT  NOT NULL DEFAULT 0,
    unpriced  BIGINT  NOT NULL DEFAULT 0,
    estimated BOOLEAN NOT NULL DEFAULT FALSE,
    cost      DOUBLE PRECISION NOT NULL DEFAULT 0, -- of the calls that had a price
    PRIMARY KEY (tenant, session, agent, model)
);
CREATE INDEX efforts_by_task ON efforts (tenant, task, agent, model);
