package inboxtest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Backlog describes events to store as ingress would, only faster.
type Backlog struct {
	// Sources is a LIKE pattern. The events are dealt out among its sources in turn.
	Sources string
	Events  int
	Body    []byte
	// Key, if set, is the order key of them all.
	Key string
}

// Fill stores a backlog. No dispatcher is woken.
func Fill(t testing.TB, pool *pgxpool.Pool, b Backlog) {
	t.Helper()
	_, err := pool.Exec(context.Background(), `
		WITH lanes AS (
			SELECT array_agg(name) AS names, array_agg(spec->>'tenantId') AS tenants, array_agg(spec->>'class') AS classes, count(*) AS n
			FROM weir_sources WHERE name LIKE $1
		), made AS (
			SELECT (lpad(to_hex((extract(epoch FROM now()) * 1000)::bigint), 12, '0') || '7000' || lpad(to_hex(i), 16, '0'))::uuid AS id,
			       names[1 + i % n] AS source, tenants[1 + i % n] AS tenant, classes[1 + i % n] AS class, nullif($4, '') AS key
			FROM lanes, generate_series(1, $2::integer) i
		), events AS (
			INSERT INTO weir_events (id, receipt, size, source, order_key, headers, query, body)
			SELECT id, id, length($3::bytea), source, key, convert_to(E'Content-Type:application/json\n', 'UTF8'), '', $3 FROM made
		), touched AS (
			INSERT INTO weir_touched_keys (source, order_key) SELECT DISTINCT source, key FROM made WHERE key IS NOT NULL
		)
		INSERT INTO weir_event_states (id, received_at, queued_at, source, tenant_id, class, line, order_key, place)
		SELECT id, now(), clock_timestamp(), source, tenant, class, CASE WHEN key IS NULL THEN 'turn' ELSE 'order' END,
		       key, CASE WHEN key IS NOT NULL THEN nextval('weir_event_places') END
		FROM made`, b.Sources, b.Events, append([]byte{}, b.Body...), b.Key)
	if err != nil {
		t.Fatalf("fill the inbox: %v", err)
	}
}
