-- +goose Up

-- One side effect. What decides a claim changes only under its tenant's lock.
CREATE TABLE weir_actions (
    id          uuid PRIMARY KEY,
    created_at  timestamptz NOT NULL,
    -- When its status last changed.
    changed_at  timestamptz NOT NULL,
    -- The end of its lease, or the time of its retry, or of the next question to its reconciler.
    due_at      timestamptz,
    attempt     integer NOT NULL,
    -- Attempts that came to nothing, since it was first claimed or a person freed it.
    failures    integer NOT NULL,
    -- Questions put to its reconciler about the last attempt.
    asks        integer NOT NULL,
    escalated   boolean NOT NULL DEFAULT false,
    -- The last attempt's claim token, and what its holder has reported.
    token       uuid NOT NULL,
    reported    text NOT NULL,
    tenant_id   text COLLATE "C" NOT NULL,
    key         text COLLATE "C" NOT NULL,
    action      text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL,
    reason      text COLLATE "C" NOT NULL,
    -- An empty text is a value that the claim lacked.
    provider    text COLLATE "C" NOT NULL,
    event_id    text COLLATE "C" NOT NULL,
    target_key  text COLLATE "C" NOT NULL,
    version     numeric,
    owner       text NOT NULL,
    fingerprint bytea NOT NULL,
    history     jsonb NOT NULL,
    result      bytea,
    payload     bytea
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on);

CREATE UNIQUE INDEX weir_actions_once ON weir_actions (tenant_id, key);
CREATE INDEX weir_actions_leases ON weir_actions (due_at) WHERE status = 'processing';
CREATE INDEX weir_actions_asks ON weir_actions (action, due_at) WHERE status = 'unknown' AND due_at IS NOT NULL;
CREATE INDEX weir_actions_review ON weir_actions (escalated, changed_at) WHERE status = 'unknown' OR reason = 'attempts_spent';
CREATE INDEX weir_actions_finished ON weir_actions (changed_at) WHERE status NOT IN ('processing', 'unknown') AND reason <> 'attempts_spent';
CREATE INDEX weir_actions_events ON weir_actions (event_id) WHERE event_id <> '';
CREATE INDEX weir_actions_versions ON weir_actions (target_key, tenant_id, version)
    WHERE version IS NOT NULL AND status IN ('processing', 'unknown', 'succeeded');

-- Each retry moves full_at on by its share of a minute. The budget is spent while that is a minute ahead.
CREATE TABLE weir_retry_budgets (
    tenant_id text COLLATE "C" NOT NULL,
    provider  text COLLATE "C" NOT NULL,
    full_at   timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, provider)
);

CREATE TABLE weir_reconcilers (
    action       text COLLATE "C" PRIMARY KEY,
    url          text NOT NULL,
    header_names text[] NOT NULL,
    -- Its headers, encrypted, if it has any.
    sealed       bytea,
    delay        text NOT NULL,
    timeout      text NOT NULL,
    updated_at   timestamptz NOT NULL DEFAULT now()
);

-- What happened and left no other trace, such as a repeated webhook. Rows are only added, so writers never wait for each other.
CREATE TABLE weir_occurrences (
    at        timestamptz NOT NULL DEFAULT now(),
    count     integer NOT NULL,
    kind      text NOT NULL,
    tenant_id text COLLATE "C" NOT NULL
);
CREATE INDEX weir_occurrences_at ON weir_occurrences (at);

-- An upload stores its partitions in weir_events as it reads them. They get their states, and so become events, when it is sealed.
CREATE TABLE weir_batches (
    id          uuid PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT now(),
    sealed      boolean NOT NULL DEFAULT false,
    tenant_id   text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL,
    -- Its Idempotency-Key, and the hash of what was sent with it. Both are set when it is sealed.
    key         text COLLATE "C",
    fingerprint bytea,
    UNIQUE (tenant_id, key)
);

CREATE TABLE weir_batch_partitions (
    batch_id uuid NOT NULL REFERENCES weir_batches ON DELETE CASCADE,
    event_id uuid NOT NULL,
    number   integer NOT NULL,
    records  integer NOT NULL,
    PRIMARY KEY (batch_id, number)
);

CREATE TABLE weir_canaries (
    source    text COLLATE "C" PRIMARY KEY,
    -- The latest run, and its event until that has been judged.
    sent_at   timestamptz NOT NULL DEFAULT 'epoch',
    event_id  uuid,
    -- Why the last run that was judged failed, or empty. It is null until one has been.
    failure   text,
    -- The end and the length of the last run that passed. Until one has, the time of the first.
    passed_at timestamptz NOT NULL DEFAULT now(),
    seconds   float NOT NULL DEFAULT 0
);
