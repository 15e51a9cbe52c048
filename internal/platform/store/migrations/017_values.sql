-- +goose Up
-- A row is a key of a workspace. Its revision is the seq of the event that set it, so a
-- deleted key needs no row to keep its revisions from going back.
CREATE TABLE shared_values (
    tenant    TEXT   NOT NULL,
    workspace TEXT   NOT NULL,
    name      TEXT   NOT NULL,
    revision  BIGINT NOT NULL,
    author    TEXT   NOT NULL,
    updated   BIGINT NOT NULL,
    size      BIGINT NOT NULL,
    content   TEXT   NOT NULL,
    PRIMARY KEY (tenant, workspace, name),
    FOREIGN KEY (tenant, workspace) REFERENCES workspaces (tenant, id) ON DELETE CASCADE
);
