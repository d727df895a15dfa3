-- Times are microseconds since 1970, and 0 means "not set". Every BLOB is encrypted.

-- +goose Up
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    body BLOB NOT NULL
);

-- The keys that some row may be encrypted with. The active one encrypts what is written now.
CREATE TABLE keys (
    id     TEXT PRIMARY KEY,
    active BOOLEAN NOT NULL
);

-- One row for each root stack: its operation, its owner, and the counters of all under it.
CREATE TABLE roots (
    id          TEXT PRIMARY KEY,
    owner       TEXT,
    epoch       INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    open        BOOLEAN NOT NULL,
    resumes     INTEGER NOT NULL,
    first_event INTEGER NOT NULL DEFAULT 1,
    last_event  INTEGER NOT NULL,
    wake_at     INTEGER NOT NULL,
    body        BLOB NOT NULL
);
CREATE INDEX roots_open ON roots (id) WHERE open;
CREATE INDEX roots_wake ON roots (wake_at) WHERE wake_at <> 0;

CREATE TABLE stacks (
    id              TEXT PRIMARY KEY,
    root_id         TEXT NOT NULL,
    parent_id       TEXT NOT NULL,
    parent_resource TEXT NOT NULL,
    depth           INTEGER NOT NULL,
    project         TEXT NOT NULL,
    name            TEXT NOT NULL,
    username        TEXT NOT NULL,
    description     TEXT NOT NULL,
    tags            TEXT NOT NULL,
    action          TEXT NOT NULL,
    status          TEXT NOT NULL,
    reason          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    deleted_at      INTEGER NOT NULL,
    body            BLOB NOT NULL
);
CREATE UNIQUE INDEX stacks_live_name ON stacks (project, name) WHERE deleted_at = 0;
CREATE INDEX stacks_listed ON stacks (project, created_at, id) WHERE deleted_at = 0 AND depth = 0;
CREATE INDEX stacks_root ON stacks (root_id);
CREATE INDEX stacks_deleted ON stacks (deleted_at) WHERE deleted_at <> 0;

-- A name has several rows while a replacement lives beside its original.
CREATE TABLE resources (
    stack_id    TEXT NOT NULL,
    name        TEXT NOT NULL,
    token       TEXT NOT NULL,
    is_current  BOOLEAN NOT NULL,
    type        TEXT NOT NULL,
    physical_id TEXT NOT NULL,
    child_id    TEXT NOT NULL,
    action      TEXT NOT NULL,
    status      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    body        BLOB NOT NULL,
    PRIMARY KEY (stack_id, name, token)
);

CREATE TABLE events (
    root_id       TEXT NOT NULL,
    seq           INTEGER NOT NULL,
    stack_id      TEXT NOT NULL,
    resource_name TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    physical_id   TEXT NOT NULL,
    action        TEXT NOT NULL,
    status        TEXT NOT NULL,
    reason        TEXT NOT NULL,
    request_token TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    body          BLOB NOT NULL,
    PRIMARY KEY (root_id, seq)
);
CREATE INDEX events_stack ON events (stack_id, seq);
CREATE INDEX events_resource ON events (stack_id, resource_name, seq);

-- Templates, environments and files, by a keyed hash of their content.
CREATE TABLE blobs (
    root_id TEXT NOT NULL,
    hash    TEXT NOT NULL,
    body    BLOB NOT NULL,
    PRIMARY KEY (root_id, hash)
);

-- Software configs and deployments, snapshots, plans and metric samples.
CREATE TABLE records (
    project    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    id         TEXT NOT NULL,
    group_key  TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    body       BLOB NOT NULL,
    PRIMARY KEY (project, kind, id)
);
CREATE INDEX records_group ON records (project, kind, group_key, created_at);
