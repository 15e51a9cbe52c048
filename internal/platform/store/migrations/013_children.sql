-- +goose Up
-- A subagent or a side question is a session with a parent.
ALTER TABLE sessions ADD COLUMN parent TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_by_parent ON sessions (tenant, parent, created) WHERE parent <> '';
