-- +goose Up

-- The sum of weir_tallies over all projects. Each writer has rows of its own, so none waits for another.
CREATE TABLE weir_day_totals (
    day         date   NOT NULL,
    writer      text   NOT NULL,
    runs        bigint NOT NULL,
    rejected    bigint NOT NULL,
    failed_open bigint NOT NULL,
    PRIMARY KEY (day, writer)
) WITH (fillfactor = 70);

-- Sessions that were signed out and sign-in links that were used, until they would have expired.
CREATE TABLE weir_spent_passes (
    id         text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- The review queue, newest first, however many events have closed since.
CREATE INDEX weir_event_states_review_ids ON weir_event_states (id) WHERE status IN ('failed', 'unknown', 'expired');
