-- +goose Up
-- Who caused an event, if that is known.
ALTER TABLE events ADD COLUMN actor TEXT NOT NULL DEFAULT '';

-- The key of a blob's content in the object store, if it is not in its row.
ALTER TABLE blobs ADD COLUMN place TEXT NOT NULL DEFAULT '';

-- The rest is used only where several machines share the database.
-- The node that holds a lease, or empty once it is released.
ALTER TABLE leases ADD COLUMN node TEXT NOT NULL DEFAULT '';
CREATE INDEX leases_held ON leases (tenant, node) WHERE node <> '';

-- A row is a process. Times are the database's own.
CREATE TABLE nodes (
    tenant  TEXT   NOT NULL,
    id      TEXT   NOT NULL,
    name    TEXT   NOT NULL,
    started BIGINT NOT NULL,
    renewed BIGINT NOT NULL,
    life    BIGINT NOT NULL, -- how long a renewal lasts
    boot    BIGINT NOT NULL, -- the start of the database server at which it took its lock
    lock    BIGINT NOT NULL,
    status  BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- A shelf is a set of files that the nodes keep in step. A row is one file, as of a version of its shelf.
CREATE TABLE shelved (
    tenant  TEXT   NOT NULL,
    shelf   TEXT   NOT NULL,
    name    TEXT   NOT NULL,
    version BIGINT NOT NULL,
    blobs   TEXT   NOT NULL, -- its pieces, joined by spaces
    mode    BIGINT NOT NULL, -- 0 once it is deleted
    PRIMARY KEY (tenant, shelf, name)
);
CREATE INDEX shelved_by_version ON shelved (tenant, shelf, version);

-- The blobs that those name, which retention leaves alone.
CREATE TABLE shelved_blobs (
    tenant TEXT NOT NULL,
    hash   TEXT NOT NULL,
    shelf  TEXT NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (tenant, hash, shelf, name)
);
CREATE INDEX shelved_blobs_by_file ON shelved_blobs (tenant, shelf, name);
