-- +goose Up
-- The goal that a task is, or works for.
ALTER TABLE tasks ADD COLUMN goal TEXT NOT NULL DEFAULT '';
CREATE INDEX tasks_by_goal ON tasks (tenant, goal, number) WHERE goal <> '';
-- A shared budget is read before each call, from rows that outlast their sessions.
CREATE INDEX spend_by_task ON spend (tenant, task) WHERE task <> '';

-- The study that a task is a rehearsal for.
ALTER TABLE tasks ADD COLUMN study TEXT NOT NULL DEFAULT '';

-- The studies that are left to a server.
CREATE TABLE due_studies (
    tenant TEXT   NOT NULL,
    id     TEXT   NOT NULL,
    since  BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
);
