-- +goose Up
-- Workflows saved through the API. A change adds a row, and so does a deletion: the
-- highest revision of a name says how it stands.
CREATE TABLE workflows (
    tenant     TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    revision   BIGINT  NOT NULL,
    saved      BIGINT  NOT NULL,
    deleted    BOOLEAN NOT NULL,
    definition BYTEA   NOT NULL,
    PRIMARY KEY (tenant, name, revision)
);
