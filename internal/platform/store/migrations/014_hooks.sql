-- +goose Up
-- What has happened to tasks, until a worker has told their hooks.
CREATE TABLE due_hooks (
    tenant  TEXT NOT NULL,
    task    TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    created BIGINT NOT NULL,
    event   TEXT NOT NULL,
    state   TEXT NOT NULL,
    step    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    PRIMARY KEY (tenant, task, seq)
);
CREATE INDEX due_hooks_in_order ON due_hooks (tenant, created, task, seq);

-- The state of each task that was last noted there.
CREATE TABLE hooked_states (
    tenant TEXT NOT NULL,
    task   TEXT NOT NULL,
    state  TEXT NOT NULL,
    PRIMARY KEY (tenant, task)
);
