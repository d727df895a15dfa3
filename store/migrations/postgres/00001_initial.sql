-- Times are microseconds since 1970, and 0 means "not set". Every BYTEA is encrypted.
-- Text sorts by its bytes, as on SQLite, whatever the server's locale.

-- +goose Up
-- The nodes that hold a lease. Its end is by the database's clock.
CREATE TABLE nodes (
    id         TEXT COLLATE "C" PRIMARY KEY,
    host       TEXT COLLATE "C" NOT NULL,
    -- The first key of the node's key file.
    first_key  TEXT COLLATE "C" NOT NULL,
    started_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    renewed_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    expires_at TIMESTAMPTZ NOT NULL
);

-- Requests on their way to the node that owns a root. The answer takes the request's place in the body.
CREATE TABLE inbox (
    id        TEXT COLLATE "C" PRIMARY KEY,
    sender    TEXT COLLATE "C" NOT NULL REFERENCES nodes ON DELETE CASCADE,
    recipient TEXT COLLATE "C" NOT NULL,
    state     TEXT COLLATE "C" NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'taken', 'answered')),
    body      BYTEA NOT NULL
);
CREATE INDEX inbox_waiting ON inbox (recipient) WHERE state = 'waiting';

CREATE TABLE settings (
    name TEXT COLLATE "C" PRIMARY KEY,
    body BYTEA NOT NULL
);

-- The keys that some row may be encrypted with. The active one encrypts what is written now.
CREATE TABLE keys (
    id     TEXT COLLATE "C" PRIMARY KEY,
    active BOOLEAN NOT NULL
);

-- One row for each root stack: its operation, its owner, and the counters of all under it.
CREATE TABLE roots (
    id          TEXT COLLATE "C" PRIMARY KEY,
    owner       TEXT COLLATE "C" REFERENCES nodes,
    -- When an open root without an owner was last offered to the nodes.
    offered_at  TIMESTAMPTZ,
    epoch       BIGINT NOT NULL,
    version     BIGINT NOT NULL,
    open        BOOLEAN NOT NULL,
    resumes     BIGINT NOT NULL,
    first_event BIGINT NOT NULL DEFAULT 1,
    last_event  BIGINT NOT NULL,
    wake_at     BIGINT NOT NULL,
    body        BYTEA NOT NULL
);
CREATE INDEX roots_owner ON roots (owner) WHERE owner IS NOT NULL;
CREATE INDEX roots_orphaned ON roots (id) WHERE open AND owner IS NULL;
CREATE INDEX roots_wake ON roots (wake_at) WHERE wake_at <> 0;

CREATE TABLE stacks (
    id              TEXT COLLATE "C" PRIMARY KEY,
    root_id         TEXT COLLATE "C" NOT NULL,
    parent_id       TEXT COLLATE "C" NOT NULL,
    parent_resource TEXT COLLATE "C" NOT NULL,
    depth           BIGINT NOT NULL,
    project         TEXT COLLATE "C" NOT NULL,
    name            TEXT COLLATE "C" NOT NULL,
    username        TEXT COLLATE "C" NOT NULL,
    description     TEXT COLLATE "C" NOT NULL,
    tags            TEXT COLLATE "C" NOT NULL,
    action          TEXT COLLATE "C" NOT NULL,
    status          TEXT COLLATE "C" NOT NULL,
    reason          TEXT COLLATE "C" NOT NULL,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    deleted_at      BIGINT NOT NULL,
    body            BYTEA NOT NULL
);
CREATE UNIQUE INDEX stacks_live_name ON stacks (project, name) WHERE deleted_at = 0;
CREATE INDEX stacks_listed ON stacks (project, created_at, id) WHERE deleted_at = 0 AND depth = 0;
CREATE INDEX stacks_root ON stacks (root_id);
CREATE INDEX stacks_deleted ON stacks (deleted_at) WHERE deleted_at <> 0;

-- A name has several rows while a replacement lives beside its original.
CREATE TABLE resources (
    stack_id    TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    token       TEXT COLLATE "C" NOT NULL,
    is_current  BOOLEAN NOT NULL,
    type        TEXT COLLATE "C" NOT NULL,
    physical_id TEXT COLLATE "C" NOT NULL,
    child_id    TEXT COLLATE "C" NOT NULL,
    action      TEXT COLLATE "C" NOT NULL,
    status      TEXT COLLATE "C" NOT NULL,
    reason      TEXT COLLATE "C" NOT NULL,
    created_at  BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL,
    body        BYTEA NOT NULL,
    PRIMARY KEY (stack_id, name, token)
);

CREATE TABLE events (
    root_id       TEXT COLLATE "C" NOT NULL,
    seq           BIGINT NOT NULL,
    stack_id      TEXT COLLATE "C" NOT NULL,
    resource_name TEXT COLLATE "C" NOT NULL,
    resource_type TEXT COLLATE "C" NOT NULL,
    physical_id   TEXT COLLATE "C" NOT NULL,
    action        TEXT COLLATE "C" NOT NULL,
    status        TEXT COLLATE "C" NOT NULL,
    reason        TEXT COLLATE "C" NOT NULL,
    request_token TEXT COLLATE "C" NOT NULL,
    created_at    BIGINT NOT NULL,
    body          BYTEA NOT NULL,
    PRIMARY KEY (root_id, seq)
);
CREATE INDEX events_stack ON events (stack_id, seq);
CREATE INDEX events_resource ON events (stack_id, resource_name, seq);

-- Templates, environments and files, by a keyed hash of their content.
CREATE TABLE blobs (
    root_id TEXT COLLATE "C" NOT NULL,
    hash    TEXT COLLATE "C" NOT NULL,
    body    BYTEA NOT NULL,
    PRIMARY KEY (root_id, hash)
);

-- Software configs and deployments, snapshots, plans and metric samples.
CREATE TABLE records (
    project    TEXT COLLATE "C" NOT NULL,
    kind       TEXT COLLATE "C" NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    group_key  TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    body       BYTEA NOT NULL,
    PRIMARY KEY (project, kind, id)
);
CREATE INDEX records_group ON records (project, kind, substr(group_key, 1, 200), created_at);

-- A transaction is sent whole, so its checks must stop it from within.
-- +goose StatementBegin
CREATE FUNCTION fence(holds BOOLEAN) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    IF NOT holds THEN
        RAISE 'the write is fenced off' USING ERRCODE = 'KN001';
    END IF;
END $$;
-- +goose StatementEnd

-- A change of the active key takes this lock exclusively, and so waits for the writes that use the old one.
-- +goose StatementBegin
CREATE FUNCTION require_key(wanted TEXT) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared('keys'::regclass::oid::bigint);
    IF NOT EXISTS (SELECT FROM keys WHERE id = wanted AND active) THEN
        RAISE 'the key has been rotated' USING ERRCODE = 'KN002';
    END IF;
END $$;
-- +goose StatementEnd
