-- +goose Up

-- Providers' budgets, which are part of the catalog. What has been taken from them is in Redis.
CREATE TABLE weir_budgets (
    provider   text COLLATE "C" NOT NULL,
    -- Empty for the budget of every tenant that has no row of its own.
    tenant_id  text COLLATE "C" NOT NULL,
    limits     jsonb  NOT NULL,
    -- The catalog's, when the row was written.
    version    bigint NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (provider, tenant_id)
);
