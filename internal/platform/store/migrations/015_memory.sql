-- +goose Up
-- The index of notes and knowledge bases, which can be made again from their files.
-- A source is a folder of either, and a name is a file's path in it.
CREATE TABLE memory_files (
    tenant TEXT NOT NULL,
    source TEXT NOT NULL,
    name   TEXT NOT NULL,
    stamp  TEXT NOT NULL, -- changes when the file does
    PRIMARY KEY (tenant, source, name)
);

-- A passage's words are the row of memory_words that has its id.
CREATE TABLE memory_passages (
    id        INTEGER PRIMARY KEY,
    tenant    TEXT   NOT NULL,
    source    TEXT   NOT NULL,
    name      TEXT   NOT NULL,
    line      BIGINT NOT NULL,
    last_line BIGINT NOT NULL,
    digest    TEXT   NOT NULL,
    body      TEXT   NOT NULL
);
CREATE INDEX memory_passages_by_file ON memory_passages (tenant, source, name);
CREATE VIRTUAL TABLE memory_words USING fts5 (body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'); -- SQLite
-- PostgreSQL: CREATE TABLE memory_words (rowid BIGINT PRIMARY KEY, words tsvector NOT NULL);
-- PostgreSQL: CREATE INDEX memory_by_words ON memory_words USING gin (words);

CREATE TABLE memory_vectors (
    tenant TEXT  NOT NULL,
    model  TEXT  NOT NULL,
    digest TEXT  NOT NULL, -- of the passage
    vector BYTEA NOT NULL, -- 32-bit floats, little-endian
    PRIMARY KEY (tenant, model, digest)
);

-- The pairs of notes that a model was asked to merge.
CREATE TABLE memory_pairs (
    tenant TEXT NOT NULL,
    pair   TEXT NOT NULL,
    PRIMARY KEY (tenant, pair)
);

CREATE TABLE knowledge_bases (
    tenant TEXT NOT NULL,
    root   TEXT NOT NULL, -- a workspace's, or empty for all
    folder TEXT NOT NULL,
    PRIMARY KEY (tenant, root, folder)
);

-- Each task that has ended, and how far the reflection on it has come.
CREATE TABLE reflections (
    tenant  TEXT    NOT NULL,
    task    TEXT    NOT NULL,
    tries   BIGINT  NOT NULL DEFAULT 0,
    lessons TEXT    NOT NULL DEFAULT '', -- the model's answer, until it is acted on
    done    BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (tenant, task)
);
CREATE INDEX reflections_due ON reflections (tenant, task) WHERE NOT done;
