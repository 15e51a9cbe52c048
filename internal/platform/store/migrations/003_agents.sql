-- +goose Up
-- Agents saved through the API. A change adds a row, and the highest revision of
-- a name is the agent as it stands.
CREATE TABLE agents (
    tenant     TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    revision   BIGINT  NOT NULL,
    saved      BIGINT  NOT NULL,
    archived   BOOLEAN NOT NULL,
    definition BYTEA   NOT NULL,
    PRIMARY KEY (tenant, name, revision)
);
