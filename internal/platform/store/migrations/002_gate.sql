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
    tenant TEXT NOT NULL,
    owner  TEXT NOT NULL,
    rule   TEXT NOT NULL,
    PRIMARY KEY (tenant, owner, rule)
);

ALTER TABLE asks ADD COLUMN remember TEXT NOT NULL DEFAULT '';
