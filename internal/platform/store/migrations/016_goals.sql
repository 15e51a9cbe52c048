-- +goose Up
-- The goal that a task is, or works for.
ALTER TABLE tasks ADD COLUMN goal TEXT NOT NULL DEFAULT '';
CREATE INDEX tasks_by_goal ON tasks (tenant, goal, number) WHERE goal <> '';
