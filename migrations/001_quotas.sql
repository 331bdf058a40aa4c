-- +goose Up

-- These two may already exist, with rows, from an in-process limiter.
CREATE TABLE IF NOT EXISTS project_rate_limit (
    project_id         varchar(50) PRIMARY KEY,
    weekly_rate_limit  integer,
    yearly_rate_limit  integer,
    last_admin_comment text,
    stop_behavior      varchar(20) NOT NULL DEFAULT 'hard_stop' CHECK (stop_behavior IN ('hard_stop', 'soft_stop')),
    created_at         timestamptz NOT NULL DEFAULT now(),
    updated_at         timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE IF NOT EXISTS project_execution_usage (
    project_id  varchar(50) NOT NULL,
    period_type varchar(10) NOT NULL CHECK (period_type IN ('weekly', 'yearly')),
    period_key  varchar(10) NOT NULL,
    count       bigint      NOT NULL DEFAULT 0,
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT pk_project_execution_usage PRIMARY KEY (project_id, period_type, period_key)
) WITH (fillfactor = 70);

ALTER TABLE project_execution_usage ALTER COLUMN count TYPE bigint;

-- What one load of a project's Redis record counted on one local day.
CREATE TABLE weir_segments (
    project_id text COLLATE "C" NOT NULL,
    day        date   NOT NULL,
    epoch      bigint NOT NULL,
    n          bigint NOT NULL,
    -- How much the last write added to n. An upsert cannot return the old value.
    growth     bigint NOT NULL,
    PRIMARY KEY (project_id, day, epoch)
) WITH (fillfactor = 70);

-- Every known project.
CREATE TABLE weir_projects (
    project_id     text COLLATE "C" PRIMARY KEY,
    instance       text,
    name           text,
    type           text CHECK (type IN ('personal', 'team')),
    workflow_count integer NOT NULL DEFAULT 0,
    tenant_id      text,
    -- False once its instance's snapshot has dropped it.
    listed         boolean NOT NULL DEFAULT true,
    -- The transaction that last changed the columns above. Replicas follow it to keep their copy current.
    changed        xid8    NOT NULL DEFAULT pg_current_xact_id(),
    -- The limits that project_rate_limit has no column for, by period name.
    more_limits    jsonb   NOT NULL DEFAULT '{}',
    -- Orders the changes to the project's policy.
    version        bigint  NOT NULL DEFAULT 0
);
CREATE INDEX weir_projects_changed ON weir_projects (changed);

-- Projects whose changed policy may not have reached Redis yet.
CREATE TABLE weir_outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id text NOT NULL
);

CREATE TABLE weir_top_ups (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id text COLLATE "C" NOT NULL,
    period_key text   NOT NULL,
    -- The last day of any period that it raises. After that it is history.
    last_day   date   NOT NULL,
    runs       bigint NOT NULL,
    comment    text,
    created_by text   NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX weir_top_ups_project ON weir_top_ups (project_id, last_day);

-- The one row of rules that hold for all projects.
CREATE TABLE weir_rules (
    one       boolean PRIMARY KEY DEFAULT true CHECK (one),
    mode      text   NOT NULL DEFAULT 'enforce' CHECK (mode IN ('enforce', 'monitor', 'off')),
    protected text[] NOT NULL DEFAULT '{}',
    defaults  jsonb  NOT NULL DEFAULT '{}',
    -- Orders the changes to the defaults.
    version   bigint NOT NULL DEFAULT 0,
    -- Segments before this day have been pruned, so flushing one would count it again.
    horizon   date   NOT NULL DEFAULT '1970-01-01'
);
INSERT INTO weir_rules DEFAULT VALUES;

-- A version follows the clock, so that a change made after a restore outranks those that the restore undid.
CREATE FUNCTION weir_next_version(previous bigint) RETURNS bigint LANGUAGE sql VOLATILE
RETURN greatest(previous + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint);

CREATE TABLE weir_audit (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at     timestamptz NOT NULL DEFAULT now(),
    actor  text  NOT NULL,
    action text  NOT NULL,
    target text  NOT NULL,
    before jsonb NOT NULL,
    after  jsonb NOT NULL
);
CREATE INDEX weir_audit_target ON weir_audit (target, id);
