# Weir with its stores. The profile n8n adds n8n in queue mode. See docs/compose.md.
name: weir

x-postgres: &postgres
  image: postgres:17-alpine
  restart: unless-stopped
  shm_size: 256mb
  stop_grace_period: 1m
  healthcheck:
    # Over TCP, since the temporary server of the first start answers on the socket.
    test: [CMD-SHELL, 'pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"']
    interval: 5s
    start_period: 1m

x-redis: &redis
  image: redis:7.4-alpine
  restart: unless-stopped
  healthcheck:
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    interval: 5s
    start_period: 1m

x-n8n: &n8n
  image: n8nio/n8n:2.41.1
  profiles: [n8n]
  restart: unless-stopped
  stop_grace_period: 1m
  networks: [default, n8n-stores]
  volumes:
    - n8n:/home/node/.n8n
    - ./scripts/hook/src:/opt/weir/hook:ro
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
    N8N_ENCRYPTION_KEY: ${N8N_ENCRYPTION_KEY:?see docs/compose.md}
    N8N_WEBHOOK_URL: ${N8N_WEBHOOK_URL:-http://localhost:${N8N_MAIN_PORT:-5678}/}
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
    build: .
    restart: unless-stopped
    stop_grace_period: 1m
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
      # A name without a value is passed on only if .env or the shell sets it.
      RATE_LIMIT_TIMEZONE:
      RATE_LIMIT_ENFORCEMENT_ENABLED:
      WEIR_FLUSH_INTERVAL:
      WEIR_DECISION_TIMEOUT:
      WEIR_EXEMPT_MODES:
      WEIR_ALERT_URL:
      WEIR_ALERT_SECRET:
      WEIR_OIDC_ISSUER:
      WEIR_OIDC_CLIENT_ID:
      WEIR_OIDC_CLIENT_SECRET:
      WEIR_ENCRYPTION_KEY:
      WEIR_PUBLIC_URL:
      WEIR_INGRESS_LISTEN:
      WEIR_API_URL: http://weir:8080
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
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:-}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/compose.md}

  n8n:
    <<: *n8n
    ports: ["127.0.0.1:${N8N_MAIN_PORT:-5678}:5678"]
    depends_on:
      n8n-postgres: {condition: service_healthy}
      n8n-redis: {condition: service_healthy}
      weir: {condition: service_started}

  n8n-webhook:
    <<: *n8n
    command: [webhook]
    ports: ["127.0.0.1:${N8N_WEBHOOK_PORT:-5679}:5678"]

  n8n-worker:
    <<: *n8n
    command: [worker]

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
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${N8N_REDIS_PASSWORD:-}"]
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
