-- +goose Up

-- What became of each workflow's runs on one local day. Limits never read it.
CREATE TABLE weir_tallies (
    project_id  text COLLATE "C" NOT NULL,
    day         date   NOT NULL,
    workflow_id text COLLATE "C" NOT NULL,
    runs        bigint NOT NULL,
    rejected    bigint NOT NULL,
    failed_open bigint NOT NULL,
    PRIMARY KEY (project_id, day, workflow_id)
) WITH (fillfactor = 70);
CREATE INDEX weir_tallies_day ON weir_tallies (day);
CREATE INDEX weir_segments_day ON weir_segments (day);

-- The last batch of tallies that each writer added, so that one sent again is not added twice.
CREATE TABLE weir_tally_writers (
    writer     text PRIMARY KEY,
    sequence   bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
);

-- What pruned days add to their weeks, months and years.
CREATE TABLE weir_pruned_totals (
    project_id  text COLLATE "C" NOT NULL,
    period_key  text COLLATE "C" NOT NULL,
    used        bigint NOT NULL,
    rejected    bigint NOT NULL,
    failed_open bigint NOT NULL,
    PRIMARY KEY (project_id, period_key)
);

-- A name outlives its workflow, since history still shows it.
CREATE TABLE weir_workflows (
    project_id  text COLLATE "C" NOT NULL,
    workflow_id text COLLATE "C" NOT NULL,
    name        text NOT NULL,
    PRIMARY KEY (project_id, workflow_id)
);

-- n8n's users, for sign-in.
CREATE TABLE weir_users (
    email       text COLLATE "C" NOT NULL,
    instance    text    NOT NULL,
    role        text    NOT NULL,
    disabled    boolean NOT NULL,
    project_ids text[]  NOT NULL,
    PRIMARY KEY (email, instance)
);

-- The last heartbeat of each n8n process.
CREATE TABLE weir_processes (
    process         text PRIMARY KEY,
    instance        text    NOT NULL,
    role            text    NOT NULL,
    host            text    NOT NULL,
    n8n_version     text    NOT NULL,
    hook_version    text    NOT NULL,
    durable_cursors boolean NOT NULL,
    enforcing       boolean NOT NULL,
    stopping        boolean NOT NULL,
    unchecked       bigint  NOT NULL,
    first_seen      timestamptz NOT NULL DEFAULT now(),
    last_seen       timestamptz NOT NULL DEFAULT now()
);

-- The replicas of Weir that are running.
CREATE TABLE weir_replicas (
    replica      text PRIMARY KEY,
    host         text NOT NULL,
    zone         text NOT NULL,
    -- The last heartbeat that it refused for its token.
    refused_from text NOT NULL,
    refused_at   timestamptz,
    expires_at   timestamptz NOT NULL
);

-- The highest threshold announced for a project's period, and what it was judged by.
CREATE TABLE weir_alert_marks (
    project_id    text COLLATE "C" NOT NULL,
    period_key    text COLLATE "C" NOT NULL,
    threshold     integer NOT NULL,
    used          bigint  NOT NULL,
    run_limit     bigint  NOT NULL,
    version       bigint  NOT NULL,
    rules_version bigint  NOT NULL,
    day           integer NOT NULL,
    -- Grows with each write. Of two replicas that judge at once, only one writes.
    revision      bigint  NOT NULL,
    last_day      date    NOT NULL,
    PRIMARY KEY (project_id, period_key)
) WITH (fillfactor = 70);

-- Alerts that the receiver has not taken yet.
CREATE TABLE weir_alerts (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    message_id uuid  NOT NULL DEFAULT gen_random_uuid(),
    type       text  NOT NULL DEFAULT 'quota.threshold',
    -- Alerts that share these two are sent in order. Other types put their subject and their type here.
    project_id text COLLATE "C" NOT NULL,
    period_key text COLLATE "C" NOT NULL,
    data       jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    due_at     timestamptz NOT NULL DEFAULT now(),
    attempts   integer NOT NULL DEFAULT 0,
    last_error text
);
CREATE INDEX weir_alerts_due ON weir_alerts (due_at);
CREATE INDEX weir_alerts_order ON weir_alerts (project_id, period_key, id);

-- The defaults that every project has been judged by. The row exists once a replica has had alerts on.
CREATE TABLE weir_alert_sweep (
    one           boolean PRIMARY KEY DEFAULT true CHECK (one),
    rules_version bigint NOT NULL,
    claimed_until timestamptz NOT NULL
);
