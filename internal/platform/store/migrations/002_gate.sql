-- +goose Up
CREATE TABLE trust (
    tenant       TEXT NOT NULL,
    root         TEXT NOT NULL,
    digest       TEXT NOT NULL,
    instructions TEXT NOT NULL,
    PRIMARY KEY (tenant, root)
);

-- The owner of a grant is a session's id, or a workspace's root.
CREATE TABLE grants (
    tenant  TEXT   NOT NULL,
    owner   TEXT   NOT NULL,
    rule    TEXT   NOT NULL,
    expires BIGINT NOT NULL DEFAULT 0, -- 0 is never
    PRIMARY KEY (tenant, owner, rule)
);

CREATE TABLE audit (
    tenant    TEXT   NOT NULL,
    id        BIGINT NOT NULL,
    time      BIGINT NOT NULL,
    actor     TEXT   NOT NULL,
    operation TEXT   NOT NULL,
    made      TEXT   NOT NULL,
    input     BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id)
);

ALTER TABLE asks ADD COLUMN remember TEXT NOT NULL DEFAULT '';
