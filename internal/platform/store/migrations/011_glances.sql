-- +goose Up
-- What a task's card shows of its sessions' events.
CREATE TABLE glances (
    tenant TEXT  NOT NULL,
    task   TEXT  NOT NULL,
    agent  TEXT  NOT NULL, -- the one that last worked on it
    data   BYTEA NOT NULL,
    PRIMARY KEY (tenant, task),
    FOREIGN KEY (tenant, task) REFERENCES tasks (tenant, id)
);
