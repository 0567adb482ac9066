CREATE TABLE IF NOT EXISTS dorisync_format (
    id      INTEGER NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL
) {options};

CREATE TABLE IF NOT EXISTS dorisync_jobs (
    id      {key}   NOT NULL PRIMARY KEY,
    name    {key}   NOT NULL UNIQUE,
    epoch   BIGINT  NOT NULL,
    node    {key}   NOT NULL,
    running INTEGER NOT NULL,
    body    {text}  NOT NULL
) {options};

CREATE TABLE IF NOT EXISTS dorisync_state (
    job_id {key}  NOT NULL,
    item   {key}  NOT NULL,
    body   {text} NOT NULL,
    PRIMARY KEY (job_id, item)
) {options};

CREATE TABLE IF NOT EXISTS dorisync_events (
    job_id {key}  NOT NULL,
    number BIGINT NOT NULL,
    body   {text} NOT NULL,
    PRIMARY KEY (job_id, number)
) {options};

CREATE TABLE IF NOT EXISTS dorisync_ledger (
    id      {key}   NOT NULL PRIMARY KEY,
    job_id  {key}   NOT NULL,
    version BIGINT  NOT NULL,
    state   {key}   NOT NULL,
    owned   INTEGER NOT NULL,
    expires BIGINT  NOT NULL,
    marked  BIGINT  NOT NULL,
    body    {text}  NOT NULL,
    UNIQUE (job_id, id)
) {options};

CREATE TABLE IF NOT EXISTS dorisync_nodes (
    name    {key}  NOT NULL PRIMARY KEY,
    process {key}  NOT NULL,
    beats   BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    body    {text} NOT NULL
) {options};

CREATE TABLE IF NOT EXISTS dorisync_reports (
    job_id {key}  NOT NULL PRIMARY KEY,
    epoch  BIGINT NOT NULL,
    body   {text} NOT NULL
) {options};
