-- +goose Up
CREATE TABLE dorisync_jobs (
    id    TEXT    NOT NULL PRIMARY KEY,
    name  TEXT    NOT NULL UNIQUE,
    epoch INTEGER NOT NULL,
    body  TEXT    NOT NULL
);

CREATE TABLE dorisync_state (
    job_id TEXT NOT NULL,
    item   TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (job_id, item)
) WITHOUT ROWID;

CREATE TABLE dorisync_events (
    job_id TEXT    NOT NULL,
    number INTEGER NOT NULL,
    body   TEXT    NOT NULL,
    PRIMARY KEY (job_id, number)
) WITHOUT ROWID;
