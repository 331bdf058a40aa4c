-- Stores a batch of events, each once per source and provider's id.
-- $1 to $12 are the batch's columns. $13 and $14 are its sources, with the versions that it was verified against.
-- Returns whether those versions still stand (if not, it stores nothing), and the ids that were stored.
WITH catalog AS (
    SELECT bool_and(coalesce((SELECT s.version = seen.version FROM weir_sources s WHERE s.name = seen.name), false)) AS current
    FROM unnest($13::text[], $14::bigint[]) seen (name, version)
), stored AS (
    INSERT INTO weir_events (id, receipt, size, source, source_event_id, type, order_key, version, headers, query, body)
    SELECT id, receipt, length(body), source, nullif(source_event_id, ''), nullif(type, ''), nullif(order_key, ''),
           CASE WHEN order_key <> '' THEN nullif(version, '')::numeric END, headers, query, body
    FROM (SELECT unnest($1::uuid[]), unnest($2::uuid[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), unnest($6::text[]),
                 unnest($7::text[]), unnest($10::bytea[]), unnest($11::bytea[]), unnest($12::bytea[])
         ) given (id, receipt, source, source_event_id, type, order_key, version, headers, query, body)
    WHERE (SELECT current FROM catalog)
    ON CONFLICT (source_event_id, source) WHERE source_event_id IS NOT NULL DO NOTHING
    RETURNING id, source, order_key, version
), queued AS (
    -- An event with a key waits until the dispatcher has looked at that key.
    INSERT INTO weir_event_states (id, received_at, queued_at, source, tenant_id, class, line, order_key, place, version)
    SELECT id, now(), clock_timestamp(), source, tenant_id, class, CASE WHEN order_key IS NULL THEN 'turn' ELSE 'order' END,
           order_key, CASE WHEN order_key IS NOT NULL THEN nextval('weir_event_places') END, version
    FROM stored JOIN unnest($1::uuid[], $8::text[], $9::text[]) lane (id, tenant_id, class) USING (id)
    ORDER BY id
), touched AS (
    INSERT INTO weir_touched_keys (source, order_key)
    SELECT DISTINCT source, order_key FROM stored WHERE order_key IS NOT NULL
)
SELECT current, ARRAY(SELECT id FROM stored) FROM catalog
