-- +goose Up
-- Tenants and users belong to no tenant: their rows are the directory's.
CREATE TABLE tenants (
    tenant TEXT NOT NULL,
    name   TEXT NOT NULL,
    terms  TEXT NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- A user is an email address, bound to the account that first signed in with it.
CREATE TABLE users (
    tenant  TEXT   NOT NULL,
    email   TEXT   NOT NULL,
    issuer  TEXT   NOT NULL,
    subject TEXT   NOT NULL,
    seen    BIGINT NOT NULL,
    PRIMARY KEY (tenant, email)
);

CREATE TABLE members (
    tenant  TEXT   NOT NULL,
    email   TEXT   NOT NULL,
    role    TEXT   NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (tenant, email)
);

-- A person is a member's email, or empty for what is nobody's own.
ALTER TABLE tokens ADD COLUMN person TEXT NOT NULL DEFAULT '';
ALTER TABLE sign_ins ADD COLUMN person TEXT NOT NULL DEFAULT '';
DROP INDEX tokens_by_name;
CREATE UNIQUE INDEX tokens_by_name ON tokens (tenant, person, name) WHERE revoked = 0;
