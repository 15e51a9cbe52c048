-- +goose Up
-- A row is one revision of a task's document. None is ever changed.
CREATE TABLE documents (
    tenant   TEXT   NOT NULL,
    task     TEXT   NOT NULL,
    name     TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    author   TEXT   NOT NULL,
    created  BIGINT NOT NULL,
    size     BIGINT NOT NULL,
    content  TEXT   NOT NULL,
    PRIMARY KEY (tenant, task, name, revision),
    FOREIGN KEY (tenant, task) REFERENCES tasks (tenant, id)
);
