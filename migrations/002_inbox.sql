-- +goose Up

-- The version of the catalog: the sources, limits and controls below, of which each replica keeps a copy.
CREATE TABLE weir_catalog (
    one     boolean PRIMARY KEY DEFAULT true CHECK (one),
    version bigint NOT NULL DEFAULT 0
);
INSERT INTO weir_catalog DEFAULT VALUES;

CREATE TABLE weir_sources (
    name             text COLLATE "C" PRIMARY KEY,
    spec             jsonb  NOT NULL,
    -- Its secrets and target headers, encrypted.
    sealed           bytea  NOT NULL,
    -- Moves with anything that decides whether ingress takes an event.
    version          bigint NOT NULL,
    -- What its deliveries have shown.
    learned_project  text    NOT NULL DEFAULT '',
    learned_workflow text    NOT NULL DEFAULT '',
    unconfirmed      boolean NOT NULL DEFAULT false,
    learned_version  bigint  NOT NULL DEFAULT 0,
    -- The catalog's version when the row last changed.
    changed          bigint  GENERATED ALWAYS AS (greatest(version, learned_version)) STORED,
    created_at       timestamptz NOT NULL DEFAULT now(),
    updated_at       timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX weir_sources_changed ON weir_sources (changed);

-- Whose a name last was. A deleted source's closed events are still kept under it.
CREATE TABLE weir_deleted_sources (
    name      text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL
);

CREATE TABLE weir_dispatch_limits (
    scope_type text NOT NULL,
    scope_key  text NOT NULL,
    max_active integer,
    reserved   integer,
    PRIMARY KEY (scope_type, scope_key)
);

CREATE TABLE weir_dispatch_controls (
    scope_type text NOT NULL,
    scope_key  text NOT NULL,
    mode       text NOT NULL,
    reason     text NOT NULL,
    updated_by text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scope_type, scope_key)
);

CREATE TABLE weir_tokens (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name       text  NOT NULL,
    tenant_id  text  NOT NULL,
    hash       bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- What arrived. Only pruning changes a row, so a delivery never rewrites a body.
CREATE TABLE weir_events (
    id              uuid PRIMARY KEY,
    -- The secret part of the status URL.
    receipt         uuid NOT NULL,
    size            integer NOT NULL,
    source          text COLLATE "C" NOT NULL,
    source_event_id text COLLATE "C",
    type            text,
    order_key       text COLLATE "C",
    version         numeric,
    headers         bytea,
    query           bytea,
    body            bytea
);
-- Left uncompressed, a large body is stored sooner and can be read in slices.
ALTER TABLE weir_events ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX weir_events_once ON weir_events (source_event_id, source) WHERE source_event_id IS NOT NULL;
CREATE INDEX weir_events_versions ON weir_events (source, order_key, version) WHERE version IS NOT NULL;

CREATE SEQUENCE weir_event_places;

-- Where each event stands. Its status changes only under the dispatch lock.
CREATE TABLE weir_event_states (
    id          uuid PRIMARY KEY,
    received_at timestamptz NOT NULL,
    -- When it arrived or was last replayed: its place in its lane, and the start of its maxAge.
    queued_at   timestamptz NOT NULL,
    attempt     integer NOT NULL DEFAULT 0,
    -- How often it has run, or may have, without success since it arrived or was replayed.
    failures    integer NOT NULL DEFAULT 0,
    -- Whether the last attempt's outcome is still open, so that a late report may settle it.
    awaited     boolean NOT NULL DEFAULT false,
    -- Its execution sleeps in a Wait node, and takes no slot.
    parked      boolean NOT NULL DEFAULT false,
    escalated   boolean NOT NULL DEFAULT false,
    pruned      boolean NOT NULL DEFAULT false,
    source      text COLLATE "C" NOT NULL,
    tenant_id   text COLLATE "C" NOT NULL,
    class       text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL DEFAULT 'pending',
    -- 'turn': it may be claimed. 'retry': not before due_at. 'order': another event holds its key.
    line        text COLLATE "C" NOT NULL,
    reason      text,
    -- The time of its retry, or the end of its lease.
    due_at      timestamptz,
    started_at  timestamptz,
    ended_at    timestamptz,
    -- A secret that names the round which last claimed it.
    round       uuid,
    order_key   text COLLATE "C",
    -- Orders the events of one key.
    place       bigint,
    version     numeric,
    owner       text,
    note        text,
    -- JSON as it was given. The evidence is one object for each thing learned about an attempt.
    evidence    text[] NOT NULL DEFAULT '{}',
    result      bytea,
    cursor      bytea
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on);

-- An event without a key, on its first attempt, is in one of these at a time.
CREATE INDEX weir_event_states_pending ON weir_event_states (line, source, class, queued_at) WHERE status = 'pending';
CREATE INDEX weir_event_states_active ON weir_event_states (source, class) WHERE status = 'processing' AND NOT parked;
CREATE INDEX weir_event_states_retries ON weir_event_states (due_at) WHERE status = 'pending' AND line = 'retry';
CREATE INDEX weir_event_states_parked ON weir_event_states (due_at) WHERE status = 'processing' AND parked;
CREATE INDEX weir_event_states_review ON weir_event_states (escalated, ended_at) WHERE status IN ('failed', 'unknown', 'expired');
CREATE INDEX weir_event_states_closed ON weir_event_states (pruned, ended_at) WHERE status IN ('completed', 'superseded', 'discarded');
CREATE INDEX weir_event_states_keys ON weir_event_states (source, order_key, (line = 'order'), place)
    WHERE order_key IS NOT NULL AND status IN ('pending', 'processing', 'failed', 'unknown', 'expired');
CREATE INDEX weir_event_states_versions ON weir_event_states (source, order_key, version)
    WHERE version IS NOT NULL AND status = 'pending';

-- Keys that the dispatcher must look at, because one of their events arrived, came back or closed.
-- A row commits with its cause, so ingress needs no lock and no change is missed.
CREATE TABLE weir_touched_keys (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source    text COLLATE "C" NOT NULL,
    order_key text COLLATE "C" NOT NULL
) WITH (vacuum_index_cleanup = on);

-- +goose StatementBegin
CREATE FUNCTION weir_touch_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO weir_touched_keys (source, order_key) VALUES (NEW.source, NEW.order_key);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER weir_touch_key AFTER UPDATE OF status ON weir_event_states FOR EACH ROW
WHEN (NEW.order_key IS NOT NULL AND NEW.status <> OLD.status AND NEW.status IN ('pending', 'completed', 'discarded'))
EXECUTE FUNCTION weir_touch_key();

-- Takes up to `most` touched keys, and reports whether more may be left. Call it under the dispatch lock.
-- Afterwards each of them has no pending event below its highest version, and if it has open
-- events, exactly one of them is out of the line 'order': that one holds the key.
-- +goose StatementBegin
CREATE FUNCTION weir_advance_keys(most integer) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    sources text[] COLLATE "C";
    keys    text[] COLLATE "C";
    taken   bigint;
BEGIN
    WITH touched AS (
        DELETE FROM weir_touched_keys
        WHERE id = ANY (ARRAY(SELECT id FROM weir_touched_keys ORDER BY id LIMIT most))
        RETURNING source, order_key
    )
    SELECT array_agg(source), array_agg(order_key), sum(n) INTO sources, keys, taken
    FROM (SELECT source, order_key, count(*) AS n FROM touched GROUP BY 1, 2) k;
    IF taken IS NULL THEN
        RETURN false;
    END IF;

    UPDATE weir_event_states SET status = 'superseded', reason = 'newer_version', awaited = false, due_at = NULL, ended_at = clock_timestamp()
    WHERE id = ANY (ARRAY(
        SELECT older.id FROM unnest(sources, keys) k (source, order_key), LATERAL (
            SELECT s.id FROM weir_event_states s
            WHERE s.source = k.source AND s.order_key = k.order_key AND s.status = 'pending' AND s.version < (
                SELECT max(e.version) FROM weir_events e WHERE e.source = k.source AND e.order_key = k.order_key)
            ORDER BY s.version) older));

    UPDATE weir_event_states SET line = 'turn'
    WHERE id = ANY (ARRAY(
        SELECT head.id FROM unnest(sources, keys) k (source, order_key), LATERAL (
            SELECT s.id, s.line FROM weir_event_states s
            WHERE s.source = k.source AND s.order_key = k.order_key
              AND s.status IN ('pending', 'processing', 'failed', 'unknown', 'expired')
            ORDER BY s.line = 'order', s.place LIMIT 1) head
        WHERE head.line = 'order'));
    RETURN taken = most;
END $$;
-- +goose StatementEnd

-- Whose turn it is. A crash empties it, which costs one round of fairness.
CREATE UNLOGGED TABLE weir_shares (
    one    boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- The round that wrote it, so that its replica need not read it back.
    round  uuid  NOT NULL,
    shares bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE weir_shares ALTER COLUMN shares SET STORAGE EXTERNAL;

-- Targets that are unwell ('breaker', by URL) and sources that their target refuses ('repair', by name).
CREATE TABLE weir_gates (
    kind      text NOT NULL,
    key       text NOT NULL,
    reason    text NOT NULL,
    failures  integer NOT NULL,
    trips     integer NOT NULL,
    successes integer NOT NULL,
    credit    integer NOT NULL,
    since     timestamptz NOT NULL,
    probe_at  timestamptz NOT NULL,
    PRIMARY KEY (kind, key)
);
