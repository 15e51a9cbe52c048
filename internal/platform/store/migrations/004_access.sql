-- +goose Up
-- Times of 0 are never.
CREATE TABLE tokens (
    tenant  TEXT   NOT NULL,
    id      TEXT   NOT NULL,
    name    TEXT   NOT NULL,
    hash    TEXT   NOT NULL,
    scopes  TEXT   NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, id)
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (tenant, hash);
CREATE UNIQUE INDEX tokens_by_name ON tokens (tenant, name) WHERE revoked = 0;

-- A sign-in is a link's code or a browser's cookie. Its token is the id of the
-- one whose rights it has, or empty for the server's own.
CREATE TABLE sign_ins (
    tenant  TEXT   NOT NULL,
    hash    TEXT   NOT NULL,
    kind    TEXT   NOT NULL,
    token   TEXT   NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (tenant, hash)
);
