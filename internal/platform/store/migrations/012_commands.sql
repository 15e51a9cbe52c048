-- +goose Up
-- A row is a command that a person has run in a task's checkout.
CREATE TABLE commands (
    tenant  TEXT    NOT NULL,
    task    TEXT    NOT NULL,
    number  BIGINT  NOT NULL,
    -- holder names the lease of the process that runs it, and is empty once it has ended.
    holder  TEXT    NOT NULL,
    server  BOOLEAN NOT NULL,
    started BIGINT  NOT NULL,
    body    TEXT    NOT NULL,
    PRIMARY KEY (tenant, task, number),
    FOREIGN KEY (tenant, task) REFERENCES tasks (tenant, id)
);
CREATE INDEX commands_running ON commands (tenant, holder) WHERE holder <> '';

-- A row is a piece of a command's output, which ends after that many bytes of all of it.
CREATE TABLE command_output (
    tenant TEXT   NOT NULL,
    task   TEXT   NOT NULL,
    number BIGINT NOT NULL,
    upto   BIGINT NOT NULL,
    piece  TEXT   NOT NULL,
    PRIMARY KEY (tenant, task, number, upto),
    FOREIGN KEY (tenant, task, number) REFERENCES commands (tenant, task, number)
);
