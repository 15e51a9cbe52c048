-- +goose Up
-- A note is a person's comment on a line, or a reviewer's finding. It is its data.
CREATE TABLE review_notes (
    tenant TEXT   NOT NULL,
    task   TEXT   NOT NULL,
    number BIGINT NOT NULL,
    state  TEXT   NOT NULL,
    data   BYTEA  NOT NULL,
    PRIMARY KEY (tenant, task, number),
    FOREIGN KEY (tenant, task) REFERENCES tasks (tenant, id)
);
