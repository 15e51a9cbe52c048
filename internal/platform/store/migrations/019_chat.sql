-- +goose Up
-- Times are in microseconds.

-- A row outlasts its channel's place in the settings, so that a slip of the editor unpairs nobody.
CREATE TABLE channels (
    tenant TEXT    NOT NULL,
    name   TEXT    NOT NULL,
    is_set BOOLEAN NOT NULL,
    data   BYTEA   NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE chat_people (
    tenant  TEXT  NOT NULL,
    channel TEXT  NOT NULL,
    person  TEXT  NOT NULL,
    data    BYTEA NOT NULL,
    PRIMARY KEY (tenant, channel, person)
);

-- The tasks and sessions that have been spoken to in each thread. The latest is its own.
CREATE TABLE chat_threads (
    tenant  TEXT   NOT NULL,
    channel TEXT   NOT NULL,
    room    TEXT   NOT NULL,
    thread  TEXT   NOT NULL,
    work    TEXT   NOT NULL,
    person  TEXT   NOT NULL,
    time    BIGINT NOT NULL,
    PRIMARY KEY (tenant, channel, room, thread, work)
);
CREATE INDEX chat_threads_by_work ON chat_threads (tenant, work);

-- The messages that Reeve has posted about some work.
CREATE TABLE chat_posts (
    tenant  TEXT   NOT NULL,
    id      TEXT   NOT NULL,
    channel TEXT   NOT NULL,
    room    TEXT   NOT NULL,
    letter  TEXT   NOT NULL,
    message TEXT   NOT NULL, -- the service's id, once it is known
    ask     TEXT   NOT NULL,
    time    BIGINT NOT NULL,
    data    BYTEA  NOT NULL,
    PRIMARY KEY (tenant, id)
);
CREATE INDEX chat_posts_by_letter ON chat_posts (tenant, letter);
CREATE INDEX chat_posts_by_message ON chat_posts (tenant, channel, room, message);
CREATE INDEX chat_posts_by_ask ON chat_posts (tenant, ask);
CREATE INDEX chat_posts_by_time ON chat_posts (tenant, time);

-- What each channel has yet to be told.
CREATE TABLE chat_news (
    tenant   TEXT   NOT NULL,
    channel  TEXT   NOT NULL,
    id       TEXT   NOT NULL,
    position BIGINT NOT NULL,
    data     BYTEA  NOT NULL,
    PRIMARY KEY (tenant, channel, id)
);
