# Weir with its stores. The profile n8n adds n8n in queue mode, behind a proxy. See docs/compose.md.
name: weir

x-service: &service
  restart: unless-stopped
  logging: {driver: local} # which rotates

x-postgres: &postgres
  <<: *service
  image: postgres:17-alpine
  # docs/compose.md says how the connections are spent.
  command: [postgres, -c, max_connections=100, -c, shared_buffers=256MB]
  mem_limit: 1g
  shm_size: 256mb
  stop_grace_period: 1m
  healthcheck:
    # Over TCP, since the temporary server of the first start answers on the socket.
    test: [CMD-SHELL, 'pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"']
    interval: 5s
    start_period: 1m

x-redis: &redis
  <<: *service
  image: redis:7.4-alpine
  # Twice its maxmemory, for the fork that rewrites its file.
  mem_limit: 512m
  stop_grace_period: 30s
  healthcheck:
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    interval: 5s
    start_period: 1m

x-n8n: &n8n
  <<: *service
  image: n8nio/n8n:2.41.1
  profiles: [n8n]
  # Longer than N8N_GRACEFUL_SHUTDOWN_TIMEOUT, so that n8n ends by itself.
  stop_grace_period: 2m
  mem_limit: 2g
  cpus: 1
  networks: [default, n8n-stores]
  volumes:
    - &hook ./scripts/hook/src:/opt/weir/hook:ro
  environment:
    EXTERNAL_HOOK_FILES: /opt/weir/hook/main.cjs
    WEIR_URL: http://weir:8080
    WEIR_HOOK_TOKEN: ${WEIR_HOOK_TOKEN:?see docs/compose.md}
    WEIR_INSTANCE:
    RATE_LIMIT_ENFORCEMENT_ENABLED:
    # Without all four, a polling trigger that is rejected loses its items.
    N8N_POLLER_DURABLE_CURSORS_ENABLED: "true"
    N8N_SCHEDULER_ENABLED: "true"
    N8N_SCHEDULER_POLL_TRIGGERS_ENABLED: "true"
    N8N_USE_WORKFLOW_PUBLICATION_SERVICE: "true"
    EXECUTIONS_MODE: queue
    OFFLOAD_MANUAL_EXECUTIONS_TO_WORKERS: "true"
    QUEUE_HEALTH_CHECK_ACTIVE: "true"
    QUEUE_BULL_REDIS_HOST: n8n-redis
    QUEUE_BULL_REDIS_PASSWORD: ${N8N_REDIS_PASSWORD:?see docs/compose.md}
    DB_TYPE: postgresdb
    DB_POSTGRESDB_HOST: n8n-postgres
    DB_POSTGRESDB_DATABASE: n8n
    DB_POSTGRESDB_USER: n8n
    DB_POSTGRESDB_PASSWORD: ${N8N_POSTGRES_PASSWORD:?see docs/compose.md}
    DB_POSTGRESDB_POOL_SIZE: "5"
    N8N_ENCRYPTION_KEY: ${N8N_ENCRYPTION_KEY:?see docs/compose.md}
    # A run may resume on another worker, so neither files nor community nodes can live on one's disk alone.
    N8N_DEFAULT_BINARY_DATA_MODE: database
    N8N_BINARY_DATA_DATABASE_MAX_FILE_SIZE: "128"
    N8N_REINSTALL_MISSING_PACKAGES: "true"
    EXECUTIONS_DATA_PRUNE: "true"
    EXECUTIONS_DATA_MAX_AGE: ${EXECUTIONS_DATA_MAX_AGE:-168}
    EXECUTIONS_DATA_PRUNE_MAX_COUNT: ${EXECUTIONS_DATA_PRUNE_MAX_COUNT:-50000}
    EXECUTIONS_DATA_SAVE_ON_SUCCESS: ${EXECUTIONS_DATA_SAVE_ON_SUCCESS:-all}
    N8N_GRACEFUL_SHUTDOWN_TIMEOUT: "90"
    N8N_WEBHOOK_URL: &n8n-url ${N8N_PUBLIC_URL:-http://localhost:${PROXY_PORT:-5678}/}
    N8N_EDITOR_BASE_URL: *n8n-url
    N8N_PROXY_HOPS: ${N8N_PROXY_HOPS:-1}
    N8N_DIAGNOSTICS_ENABLED: "false"
  healthcheck:
    # /healthz answers 200 while n8n is still migrating.
    test: [CMD, node, -e, "fetch('http://127.0.0.1:5678/healthz/readiness').then((r) => process.exit(r.ok ? 0 : 1))"]
    interval: 10s
    start_period: 5m
  # The main process migrates the database, so the others wait for it.
  depends_on:
    n8n: {condition: service_healthy}

services:
  weir:
    <<: *service
    build: .
    stop_grace_period: 1m
    mem_limit: 1g
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    networks: [default, stores]
    ports:
      - 127.0.0.1:${WEIR_PORT:-8080}:8080
      - 127.0.0.1:${WEIR_INGRESS_PORT:-8081}:8081
    environment:
      CUSTOM_DATABASE_URL: postgres://weir:${POSTGRES_PASSWORD:?see docs/compose.md}@postgres/weir?sslmode=disable
      REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/compose.md}@redis:6379
      WEIR_HOOK_TOKEN: ${WEIR_HOOK_TOKEN:?see docs/compose.md}
      WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:?see docs/compose.md}
      WEIR_API_URL: http://weir:8080
      WEIR_INGRESS_LISTEN: :8081
      GOMEMLIMIT: 800MiB
      # A name without a value is passed on only if .env or the shell sets it.
      WEIR_ENCRYPTION_KEY:
      RATE_LIMIT_TIMEZONE:
      RATE_LIMIT_ENFORCEMENT_ENABLED:
      WEIR_FLUSH_INTERVAL:
      WEIR_DECISION_TIMEOUT:
      WEIR_EXEMPT_MODES:
      WEIR_RETENTION_DAYS:
      WEIR_ALERT_URL:
      WEIR_ALERT_SECRET:
      WEIR_OIDC_ISSUER:
      WEIR_OIDC_CLIENT_ID:
      WEIR_OIDC_CLIENT_SECRET:
      WEIR_CONSOLE_URL:
      WEIR_PUBLIC_URL:
      WEIR_INGRESS_MEMORY_MIB:
      WEIR_DRAIN_TIMEOUT:
      WEIR_START_PAUSED:
      WEIR_KEEP_PAYLOADS:
      WEIR_KEEP_EVENTS:
      WEIR_CANARY_SOURCE:
      WEIR_CANARY_SCHEDULE:
      WEIR_CANARY_URL:
      WEIR_ACTION_ATTEMPTS:
      WEIR_ACTION_RETRIES_PER_MINUTE:
      WEIR_ACTION_ESCALATE_AFTER:
      WEIR_KEEP_ACTIONS:
    healthcheck:
      test: [CMD, weir, status, --ready]
      interval: 10s
      timeout: 5s
      start_period: 1m
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  postgres:
    <<: *postgres
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: weir
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/compose.md}

  redis:
    <<: *redis
    networks: [stores]
    volumes: ["redis:/data"]
    command: [redis-server, --appendonly, "yes", --maxmemory, 256mb, --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:-}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/compose.md}

  proxy:
    <<: *service
    image: caddy:2.11-alpine
    profiles: [n8n]
    stop_grace_period: 40s
    mem_limit: 512m
    read_only: true
    tmpfs: [/config, /data]
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE] # the image's program asks for it, whatever its port
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:${PROXY_PORT:-5678}:8000"]
    volumes: ["./deploy/compose/Caddyfile:/etc/caddy/Caddyfile:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8001/"]
      interval: 10s
    # It does not wait for n8n, since /in must be served while n8n is away.
    depends_on:
      weir: {condition: service_started}

  n8n:
    <<: *n8n
    volumes: [*hook, "n8n:/home/node/.n8n"]
    depends_on:
      n8n-postgres: {condition: service_healthy}
      n8n-redis: {condition: service_healthy}
      weir: {condition: service_started}

  n8n-webhook:
    <<: *n8n
    command: [webhook]
    mem_limit: 1g

  n8n-worker:
    <<: *n8n
    command: [worker, "--concurrency=${N8N_WORKER_CONCURRENCY:-16}"]
    scale: ${N8N_WORKERS:-2}

  # n8n has stores of its own, so that a workflow can neither reach nor edit its quota.
  n8n-postgres:
    <<: *postgres
    profiles: [n8n]
    networks: [n8n-stores]
    volumes: ["n8n-postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: n8n
      POSTGRES_PASSWORD: ${N8N_POSTGRES_PASSWORD:?see docs/compose.md}

  n8n-redis:
    <<: *redis
    profiles: [n8n]
    networks: [n8n-stores]
    volumes: ["n8n-redis:/data"]
    command: [redis-server, --appendonly, "yes", --maxmemory, 256mb, --maxmemory-policy, noeviction, --requirepass, "${N8N_REDIS_PASSWORD:-}"]
    environment:
      REDISCLI_AUTH: ${N8N_REDIS_PASSWORD:?see docs/compose.md}

networks:
  stores: {internal: true}
  n8n-stores: {internal: true}

volumes:
  postgres:
  redis:
  n8n:
  n8n-postgres:
  n8n-redis:
