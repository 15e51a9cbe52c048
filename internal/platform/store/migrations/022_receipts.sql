-- +goose Up
-- The last transaction that a process has committed for a tenant. Only PostgreSQL has rows here.
CREATE TABLE receipts (
    tenant TEXT   NOT NULL,
    node   TEXT   NOT NULL,
    serial BIGINT NOT NULL,
    made   BIGINT NOT NULL,
    PRIMARY KEY (tenant, node)
);
