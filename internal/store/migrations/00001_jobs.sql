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

CREATE TABLE dorisync_ledger (
    id      TEXT    NOT NULL PRIMARY KEY,
    job_id  TEXT    NOT NULL,
    version INTEGER NOT NULL,
    state   TEXT    NOT NULL,
    owned   INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    marked  INTEGER NOT NULL,
    body    TEXT    NOT NULL
) WITHOUT ROWID;

CREATE INDEX dorisync_ledger_job ON dorisync_ledger (job_id);
